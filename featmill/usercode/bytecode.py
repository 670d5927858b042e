"""What a function's code names, read from its bytecode, since a notebook's has no file."""

import dis
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from types import CodeType
from typing import NamedTuple

_GLOBAL = ("LOAD_GLOBAL", "LOAD_NAME", "LOAD_FROM_DICT_OR_GLOBALS")
_ATTRIBUTE = ("LOAD_ATTR", "LOAD_METHOD")
_FILLER = ("EXTENDED_ARG", "PRECALL", "PUSH_NULL", "NOP")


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


def nested(code: CodeType) -> Iterator[CodeType]:
    """This code, and that of the functions, classes and comprehensions in it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from nested(constant)


def _mentions(code: CodeType) -> Mentions:
    found = Mentions()
    for part in nested(code):
        found.names.update(part.co_names)
        steps = [step for step in dis.get_instructions(part) if step.opname not in _FILLER]
        module = ""
        for index, step in enumerate(steps[:-1]):
            before, after = _last(steps[index - 1]), steps[index + 1]
            bare = after.opname == "CALL" and after.arg == 0
            if step.opname in _GLOBAL:
                found.globals.add(step.argval)
            if step.opname in _ATTRIBUTE:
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


def _first(step: dis.Instruction) -> str:
    return str(step.argval[0] if isinstance(step.argval, tuple) and step.argval else step.argval)


def _last(step: dis.Instruction) -> str:
    """The name that an instruction loads. Since Python 3.13, one can handle two variables."""
    if "LOAD" not in step.opname or "CONST" in step.opname:
        return ""
    return str(step.argval[-1] if isinstance(step.argval, tuple) and step.argval else step.argval)
