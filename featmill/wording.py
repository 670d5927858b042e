"""A module's code without what only people read: comments, docstrings, messages and help."""

import ast
import re

# These only word and parse. An option's value is in a cache key by itself.
_WORDING_MODULES = [f"featmill.{name}" for name in ("errors", "messages", "options")]
_TAKES_A_MESSAGE = r"\w*Error|BadFile|FeaturizerFailed|say|switch"


def without_wording(source: bytes) -> str:
    return ast.unparse(_Stripper().visit(ast.parse(source)))


class _Stripper(ast.NodeTransformer):
    def visit_Expr(self, node: ast.Expr) -> ast.AST | None:
        return None if isinstance(node.value, ast.Constant) else self.generic_visit(node)

    def visit_If(self, node: ast.If) -> ast.AST | None:
        return None if ast.unparse(node.test) == "TYPE_CHECKING" else self.generic_visit(node)

    def visit_ImportFrom(self, node: ast.ImportFrom) -> ast.AST | None:
        return None if node.module in _WORDING_MODULES else node

    def visit_Call(self, node: ast.Call) -> ast.AST:
        name = node.func.id if isinstance(node.func, ast.Name) else ""
        if re.fullmatch(_TAKES_A_MESSAGE, name):
            node.args = []
        elif name == "option":
            del node.args[2:]  # its metavar and its help
        return self.generic_visit(node)

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        """Text in a variable that nothing reads any more was a part of a message."""
        self.generic_visit(node)
        names = [each for each in ast.walk(node) if isinstance(each, ast.Name)]
        read = {name.id for name in names if isinstance(name.ctx, ast.Load)}
        for each in ast.walk(node):
            match each:
                case ast.Assign([ast.Name(name)], ast.JoinedStr() | ast.Constant(str())):
                    each.value = each.value if name in read else ast.Constant("")
        return node
