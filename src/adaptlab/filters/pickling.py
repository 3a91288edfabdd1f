"""Pickles that only the version which wrote them will read."""

from typing import Any, NoReturn


class ForOneVersion:
    """Its state has no stable format, so another version would go on from it wrongly."""

    def __reduce__(self) -> tuple[Any, ...]:
        return _vetted, (type(self), _version()), vars(self)

    def __setstate__(self, saved: dict[str, Any]) -> None:
        if not vars(self).pop("_vetted", False):
            _refuse("an earlier version")
        vars(self).update(saved)


def _version() -> str:
    from importlib.metadata import version  # Slow to import.

    return version("adaptlab")


def _vetted(kind: type, version: str) -> Any:
    """Runs before the rest of a pickle is read, which another version might not understand."""
    if version != _version():
        _refuse(f"version {version}")
    blank: Any = object.__new__(kind)
    vars(blank)["_vetted"] = True
    return blank


def _refuse(which: str) -> NoReturn:
    raise ValueError(
        f"this stream was pickled by {which} of adaptlab, and this is {_version()}. Load it "
        "there, save its weights, and go on here with filter.stream(weights)"
    )
