"""Messages name options as the command line does. This spells them as Python does."""

import re
from contextvars import ContextVar

IN_SHELL = ContextVar("in the shell", default=False)

SWITCHES = (
    "brightness compare-sklearn confusions deltas demo dry-run force pixels skip-bad standardize"
)
# Within a sentence, these are values. So is a number, a path, or whatever comes before a stop.
_WORDS = (
    "all classification comma cpu file folds mean median minmax no none npz official point random "
    "regression rgb segments source speaker standard testing yes"
)
_BARE = r"[^\s`'\"(),;:]*[^\s`'\"(),;:.]"
_VALUE = (
    rf"""'[^'\n]*'|"[^"\n]*"|(?:{_WORDS.replace(" ", "|")})(?![\w-])|(?=[\dA-Z]|\S*\w[./=]\w|/)"""
    rf"(?:[A-Z]:(?=\\))?{_BARE}(?:,{_BARE})*|(?!-){_BARE}(?:,{_BARE})*(?=[.,;:)`](?:\s|$)|$)"
)
_OPTION = (
    rf"(?<![^\s(])(?:--(?P<off>no-)?(?P<switch>{SWITCHES.replace(' ', '|')})(?![\w-])"
    rf"|(?:--(?P<name>[a-z][a-z-]*[a-z]|k)|-o)(?![\w=-])(?: (?P<value>{_VALUE}))?)"
)
_COMMAND = r"`(?:featmill |(?=knn ))(?P<command>[a-z]+)(?P<words>[^`]*)`"
_OTHERS = {" or --json lists": " or the error's `problems` lists", "--json": "to_dict()"}


def as_typed(message: str) -> str:
    """In the words of whichever the user is calling from."""
    return message if IN_SHELL.get() else in_python(message)


def in_python(message: str) -> str:
    """`--scale minmax` as `scale='minmax'`, and `featmill fetch pima` as the call."""
    for words, replacement in _OTHERS.items():
        message = message.replace(words, replacement)
    message = re.sub(_OPTION, _keyword, re.sub(_COMMAND, _call, message))
    return re.sub(r"(?<!\S)SOURCE\b", "`source`", message)


def _call(match: re.Match[str]) -> str:
    name = "table.export" if match["command"] == "export" else f"featmill.{match['command']}"
    if not (words := match["words"].strip()):
        return f"`{name}`"
    given = re.findall(r"""'[^']*'|"[^"]*"|\S+""", re.sub(_OPTION, "", words)) or ["TABLE"]
    arguments = [*map(_value, given), *map(_keyword, re.finditer(_OPTION, words))]
    return f"`{name}({', '.join(arguments)})`"


def _keyword(match: re.Match[str]) -> str:
    if match["switch"]:
        return f"{match['switch'].replace('-', '_')}={not match['off']}"
    name = (match["name"] or "output").replace("-", "_")
    return f"{name}={_value(match['value']) if match['value'] else ''}"


def _value(word: str) -> str:
    """A number, or a placeholder such as FIELD, stays as it is."""
    if re.fullmatch(r"(0|[1-9]\d*)(\.\d+)?|[A-Z]+", word):
        return word
    return repr(word[1:-1] if word[0] in "'\"" else word)
