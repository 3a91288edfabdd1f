"""Turns Numba's pages of errors, and Python's tracebacks, into a few lines that point at a rule."""

import linecache
import re
import traceback
from collections.abc import Iterable
from pathlib import Path
from types import FunctionType

_PACKAGE = Path(__file__).resolve().parent.parent
_LIBRARIES = {"numba", "numpy"}
_PLACE = re.compile(r'File "(.+?)", line (\d+)|During: .* at (.+?) \((\d+)\)')
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_NOISE = re.compile(r"Failed in |- Resolution failure|During: ")

FIXED = (
    "a rule cannot change its parameters, its globals or x. Work on a copy, "
    "or declare what changes as state in start()"
)
NOT_COMPLEX = "a complex value cannot go into a real array. Make the array with self.zeros()"
RESHAPED = "state must keep the shape that start() gave it"
SHARED = "two arrays of the state would share some of their elements. Assign a .copy()"

# What Numba says, and what it means in a rule. The first that matches is used.
_CAUSES = {
    r"TypingError: In a rule, (.*)": "{}",
    r"(?:setitem|_operand|add_\w+|mix|blend)\((?:readonly|measured)|(?i:modify read-?only)": FIXED,
    r"Unknown attribute '(\w+)' of type record|_assign\(record\w+, Literal\[str\]\((\w+)\)": (
        "{} is unknown. State must be declared in start(), and parameters must be numbers or arrays"
    ),
    r"setitem\(array\(float\d+, .*complex": NOT_COMPLEX,
    r"Use of unsupported NumPy function '([\w.]+)'|Unknown attribute '(\w+)' of type Module": (
        "Numba cannot compile the function {}"
    ),
    r"Untyped global name '(\w+)'": "Numba cannot compile {}",
    r"No implementation of function .*\n\s*\n\s*>>> _?(.*)": "Numba cannot compile {}",
}


class RuleError(TypeError):
    """A filter's rule could not be compiled, or failed as it ran.

    Attributes
    ----------
    place : str
        The file and line, or "" if they are not known.
    source : str
        The text of that line.
    """

    def __init__(self, summary: str, cause: str = "", path: str = "", line: int = 0) -> None:
        super().__init__(summary, cause, path, line)
        self.place = f"{path}, line {line}" if path else ""
        self.source = linecache.getline(path, line).strip()

    def __str__(self) -> str:
        summary, cause, *_ = self.args
        heading = f"{summary}: {self.place}" if self.place else summary
        return "\n".join(filter(None, [heading, self.source and f"    {self.source}", cause]))


def in_the_rule(places: Iterable[tuple[str, int]]) -> tuple[str, int]:
    """The first place that is in the user's own code."""
    for path, line in places:
        file = Path(path).resolve()
        if not (_LIBRARIES & set(file.parts) or _PACKAGE in file.parents):
            return path, line
    return "", 0


def explain(error: Exception) -> RuleError:
    """Why a rule did not compile."""
    text = _COLOUR.sub("", str(error))
    places = [(m[1] or m[3], int(m[2] or m[4])) for m in _PLACE.finditer(text)]
    lines = [line.strip() for line in text.splitlines()]
    cause = next((line for line in lines if line and not _NOISE.match(line)), repr(error))
    for pattern, meaning in _CAUSES.items():
        if match := re.search(pattern, text):
            cause = meaning.format(*filter(None, match.groups()))
            break
    return RuleError("the rule cannot be compiled", cause, *in_the_rule(places))


def no_return(function: FunctionType) -> RuleError:
    code, cause = function.__code__, f"{function.__name__} must return a value"
    return RuleError("the rule is incomplete", cause, code.co_filename, code.co_firstlineno)


def explain_failure(error: Exception, summary: str) -> RuleError:
    """What went wrong in a rule that ran as plain Python."""
    if isinstance(error, RuleError):
        return error
    frames = reversed(traceback.extract_tb(error.__traceback__))
    place = in_the_rule((frame.filename, frame.lineno or 0) for frame in frames)
    cause = FIXED if "read-only" in str(error) else f"{type(error).__name__}: {error}"
    return RuleError(summary, cause, *place)
