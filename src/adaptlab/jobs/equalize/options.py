"""What the caller of `equalize` fixed."""

from dataclasses import dataclass

from adaptlab import checks
from adaptlab.jobs.equalize.band_edges import MAX_OVERSAMPLING, MIN_OVERSAMPLING
from adaptlab.jobs.request import Request

MAX_TAPS = 512


@dataclass(frozen=True)
class Options:
    """Anything that is None is the job's to choose."""

    request: Request
    feedback: int | None
    tracking_step: float | None
    oversampling: float | None

    def __post_init__(self) -> None:
        checks.count("taps", self.request.taps or 1, most=MAX_TAPS)
        if self.feedback is not None:
            checks.count("feedback", self.feedback, least=0, most=MAX_TAPS)
        if self.tracking_step is not None:
            checks.number("tracking_step", self.tracking_step, above=0)
        if self.oversampling is not None:
            checks.number("oversampling", self.oversampling, least=1, most=MAX_OVERSAMPLING)
            if 1 < self.oversampling < MIN_OVERSAMPLING:
                raise ValueError(
                    f"oversampling must be 1, or at least {MIN_OVERSAMPLING}: with fewer samples a "
                    "symbol, the signal cannot be read between its samples"
                )

    @property
    def feedbacks(self) -> tuple[int | None, ...]:
        """The feedback lengths to try, simplest first. None is as many as pay."""
        if self.feedback is not None:
            return (self.feedback,)
        return (0,) if self.request.names_filter else (0, None)

    @property
    def fixed(self) -> str:
        """The names of the given options that shape the equaliser."""
        given = vars(self.request) | {
            "feedback": self.feedback,
            "tracking step": self.tracking_step,
        }
        return " and ".join(name for name, value in given.items() if value is not None)
