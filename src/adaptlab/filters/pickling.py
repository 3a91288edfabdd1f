"""Pickles that only the version which wrote them will read."""

import copy
from typing import Any, ClassVar, NoReturn, Self


class ForOneVersion:
    """Its state has no stable format, so another version would go on from it wrongly.

    Even a shallow copy is independent: two objects that shared a state would spoil it.
    """

    #: What it is, and how to bring what it has learned to another version.
    _refusal: ClassVar[tuple[str, str]] = (
        "stream",
        "Load it there, save its weights, and go on here with filter.stream(weights)",
    )

    def __copy__(self) -> Self:
        return copy.deepcopy(self)

    def __reduce__(self) -> tuple[Any, ...]:
        return _vetted, (type(self), _version()), self.__getstate__()

    def __setstate__(self, saved: dict[str, Any]) -> None:
        if not vars(self).pop("_vetted", False):
            _refuse(type(self), "an earlier version")
        vars(self).update(saved)


def _version() -> str:
    from importlib.metadata import version  # Slow to import.

    return version("adaptlab")


def _vetted(kind: type[ForOneVersion], version: str) -> Any:
    """Runs before the rest of a pickle is read, which another version might not understand."""
    if version != _version():
        _refuse(kind, f"version {version}")
    blank = object.__new__(kind)
    vars(blank)["_vetted"] = True
    return blank


def _refuse(kind: type[ForOneVersion], which: str) -> NoReturn:
    name, advice = kind._refusal
    raise ValueError(
        f"this {name} was pickled by {which} of adaptlab, and this is {_version()}. {advice}"
    )
