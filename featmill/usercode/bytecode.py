"""What a function's code names, read from its bytecode, since a notebook's has no file."""

import dis
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from types import CodeType
from typing import Any, NamedTuple

_GLOBAL = ("LOAD_GLOBAL", "LOAD_NAME", "LOAD_FROM_DICT_OR_GLOBALS")
_FILLER = ("EXTENDED_ARG", "PUSH_NULL", "NOP")


class Import(NamedTuple):
    module: str  # with a dot in front for each level of a relative import
    names: tuple[str, ...]


class Use(NamedTuple):
    """`owner.name`, where the owner is the variable, attribute or module just before the dot."""

    owner: str
    name: str
    called_bare: bool  # with no arguments


@dataclass
class Mentions:
    globals: set[str] = field(default_factory=set)
    names: set[str] = field(default_factory=set)  # globals, attributes and imported names
    imports: set[Import] = field(default_factory=set)
    uses: set[Use] = field(default_factory=set)  # a variable alone has the owner ""
    aliases: dict[str, str] = field(default_factory=dict)  # what an import stored in a variable
    stored: set[str] = field(default_factory=set)  # the globals that a module's code binds
    texts: list[str] = field(default_factory=list)  # its strings, in the order they are written
    makes_set: bool = False  # other than to look something up in it


def nested(code: CodeType) -> Iterator[CodeType]:
    """This code, and that of the functions, classes and comprehensions in it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from nested(constant)


def of_code(code: CodeType) -> tuple[Any, ...]:
    """All but the file and the line numbers."""
    counts = code.co_argcount, code.co_posonlyargcount, code.co_kwonlyargcount, code.co_flags
    names = code.co_names, code.co_varnames, code.co_freevars, code.co_cellvars
    return code.co_name, counts, names, code.co_code, code.co_exceptiontable, code.co_consts


def _mentions(code: CodeType) -> Mentions:
    found = Mentions()
    for part in nested(code):
        found.names.update(part.co_names)
        steps = [step for step in dis.get_instructions(part) if step.opname not in _FILLER]
        module = ""
        for index, step in enumerate(steps[:-1]):
            before, after = _last(steps[index - 1]), steps[index + 1]
            bare = after.opname == "CALL" and after.arg == 0
            found.makes_set |= _makes_set(step, steps[index + 1 : index + 6])
            if step.opname in _GLOBAL:
                found.globals.add(step.argval)
            elif step.opname == "LOAD_CONST":
                values = step.argval if isinstance(step.argval, tuple) else [step.argval]
                found.texts += [value for value in values if isinstance(value, str)]
            elif part is code and step.opname == "STORE_NAME":
                found.stored.add(step.argval)
            if step.opname == "LOAD_ATTR":
                found.uses.add(Use(before or "?", step.argval, bare))
            elif step.opname in _GLOBAL or step.opname.startswith(("LOAD_FAST", "LOAD_DEREF")):
                found.uses.add(Use("", _last(step), bare))
            elif step.opname == "IMPORT_NAME":
                level, names = steps[index - 2].argval, steps[index - 1].argval
                module = step.argval
                found.imports.add(Import("." * level + module, names or ()))
                if after.opname.startswith("STORE"):
                    found.aliases[_first(after)] = module.partition(".")[0]
            elif step.opname == "IMPORT_FROM":
                found.aliases[_first(after)] = f"{module}.{step.argval}"
    return found


mentions: Callable[[CodeType], Mentions] = lru_cache(maxsize=4096)(_mentions)


def _makes_set(step: dis.Instruction, following: list[dis.Instruction]) -> bool:
    if step.opname == "LOAD_ATTR" and step.argval == "keys":  # as in a.keys() & b.keys()
        return any(each.opname == "BINARY_OP" and each.argrepr in "&|^-" for each in following)
    named = step.opname in _GLOBAL and step.argval in ("set", "frozenset")
    literal = step.opname == "BUILD_SET" or isinstance(step.argval, frozenset)
    return named or (literal and following[0].opname != "CONTAINS_OP")


def _first(step: dis.Instruction) -> str:
    return str(step.argval[0] if isinstance(step.argval, tuple) and step.argval else step.argval)


def _last(step: dis.Instruction) -> str:
    """The name that an instruction loads. One can handle two variables."""
    if "LOAD" not in step.opname or "CONST" in step.opname:
        return ""
    return str(step.argval[-1] if isinstance(step.argval, tuple) and step.argval else step.argval)
