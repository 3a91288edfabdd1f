"""What the caller fixed of a job's filter, and the filters that this leaves to be tried."""

from dataclasses import dataclass

from adaptlab import checks
from adaptlab.filters import FILTERS, Filter

STEP_SHARES = (1 / 300, 1 / 100, 1 / 30, 1 / 10, 1 / 3, 1.0)
"""Of the filter's safe step. Like the memories, the slowest comes first."""
MEMORIES_PER_WEIGHT = (500, 100, 25, 8)


@dataclass(frozen=True)
class Request:
    """What the caller fixed. Anything that is None is the job's to choose."""

    filter: Filter | str | None = None
    taps: int | None = None
    step: float | None = None
    forgetting: float | None = None

    def __post_init__(self) -> None:
        if isinstance(self.filter, str) and self.filter.lower() not in FILTERS:
            raise ValueError(f"there is no filter {self.filter!r}; use {', '.join(FILTERS)}")
        if not isinstance(self.filter, Filter | str | None):
            raise TypeError(f"filter must be a filter or its name, not {self.filter!r}")
        if self.taps is not None:
            checks.count("taps", self.taps, most=checks.MAX_TAPS)
        elif isinstance(self.filter, Filter):
            object.__setattr__(self, "taps", self.filter.taps)
        example = self._built("rls", self.taps if self.filter and self.taps else 32)
        if unknown := self._fixed.keys() - example.parameters().keys():
            raise ValueError(f"{type(example).__name__} has no {unknown.pop()} to set")
        example.replace(**self._fixed)

    @property
    def is_free(self) -> bool:
        return self.taps is None and not self.names_filter

    @property
    def names_filter(self) -> bool:
        """Whether anything but the length was fixed."""
        return self.filter is not None or bool(self._fixed)

    @property
    def _fixed(self) -> dict[str, float]:
        given = {"step": self.step, "forgetting": self.forgetting}
        return {name: value for name, value in given.items() if value is not None}

    def _built(self, default: str, taps: int) -> Filter:
        if isinstance(self.filter, Filter):
            return self.filter if taps == self.filter.taps else self.filter.replace(taps=taps)
        if self.filter:
            return FILTERS[self.filter.lower()](taps)
        if self.step is not None:
            return FILTERS["nlms"](taps)
        return FILTERS[default if self.forgetting is None else "rls"](taps)

    def candidates(self, default: str, taps: int, channels: int, samples: int) -> list[Filter]:
        """The filter asked for, or else `default`, at each speed that is worth a trial."""
        base = self._built(default, taps).replace(**self._fixed)
        speed, size = base.speed_parameter, taps * channels
        lacks_a_step = speed == "step" and base.parameters()[speed] is None
        if self._fixed or (isinstance(self.filter, Filter) and not lacks_a_step):
            return [base]
        if speed == "step":
            safe = base.safe_step(size)
            return [base.replace(step=float(f"{share * safe:.1g}")) for share in STEP_SHARES]
        if speed == "forgetting":
            memories = [float(f"{count * size:.1g}") for count in MEMORIES_PER_WEIGHT]
            factors = [round(1 - 1 / m, 10) for m in memories if 20 <= m < samples / 2]
            return [base.replace(forgetting=factor) for factor in (1.0, *factors)]
        return [base]


def affordable(size: int, samples: int) -> str:
    """RLS, unless its cost, which grows as the square of the weights, would be felt."""
    return "rls" if size <= 32 or (size <= 1024 and samples * size**2 <= 4e9) else "nlms"
