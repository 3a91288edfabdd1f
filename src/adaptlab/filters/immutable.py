"""Objects that compare by value and never change, and the checks of their parameters."""

import dataclasses
from collections.abc import Callable
from typing import Any, ClassVar, Self, dataclass_transform

import numpy as np

from adaptlab import checks

# Each of these names has one meaning in every filter, and so one check.
_CHECKS: dict[str, Callable[[str, Any], Any]] = {
    "taps": lambda name, value: checks.count(name, value, most=checks.MAX_TAPS),
    "order": lambda name, value: checks.count(name, value, most=1024),
    "block": lambda name, value: checks.count(name, value, most=checks.MAX_TAPS),
    "step": lambda name, value: checks.number(name, value, above=0),
    "forgetting": lambda name, value: checks.number(name, value, above=0, most=1),
    "regularization": lambda name, value: checks.number(name, value, least=0),
    "leak": lambda name, value: checks.number(name, value, least=0),
}


@dataclass_transform(frozen_default=True, field_specifiers=(dataclasses.field,))
class Immutable:
    """Makes each subclass a frozen dataclass that compares by value, arrays included."""

    __dataclass_fields__: ClassVar[dict[str, Any]]
    _argument_names: ClassVar[tuple[str, ...]]

    def __init_subclass__(cls) -> None:
        dataclasses.dataclass(frozen=True, eq=False)(cls)
        cls._argument_names = tuple(field.name for field in dataclasses.fields(cls) if field.init)

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            value = getattr(self, field.name)
            if field.name in _CHECKS and not (value is None and field.default is None):
                vars(self)[field.name] = _CHECKS[field.name](field.name, value)

    def parameters(self) -> dict[str, Any]:
        """Each parameter's value, by name."""
        return self._arguments()

    def replace(self, **changes: Any) -> Self:
        """The same filter with some parameters changed."""
        return dataclasses.replace(self, **changes)

    def _arguments(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self._argument_names}

    def _key(self) -> tuple[Any, ...]:
        values = [getattr(self, name) for name in self._argument_names]
        arrays = np.ndarray
        return type(self), *[(v.shape, v.tobytes()) if isinstance(v, arrays) else v for v in values]

    def __copy__(self) -> Self:
        twin = object.__new__(type(self))
        vars(twin).update(self.__getstate__())  # type: ignore[call-overload]
        return twin

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Immutable) and self._key() == other._key()

    def __hash__(self) -> int:
        return hash(self._key())

    def _always_shown(self) -> str | None:
        return None

    def __str__(self) -> str:
        shown = []
        for name, value in self._arguments().items():
            if isinstance(value, Immutable):
                shown.append(str(value))
            elif np.isscalar(value) and (
                name == self._always_shown() or value != self.__dataclass_fields__[name].default
            ):
                shown.append(
                    f"{name}={value:.7g}" if isinstance(value, float) else f"{name}={value!s}"
                )
        return f"{type(self).__name__}({', '.join(shown)})"
