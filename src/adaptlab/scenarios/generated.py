"""Scenarios whose signals come from the user's own NumPy function."""

import math
from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple, NoReturn, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from adaptlab import checks
from adaptlab.checks import Array
from adaptlab.scenarios.scenario import MAX_LENGTH, Scenario

Draw = Callable[[np.random.Generator, int], tuple[Any, ...]]

MAX_STEPS = 2**20  # Each run's signals are held whole.
_PILOT_SAMPLES, _PILOT_RUNS = 2**17, 64


class Run(NamedTuple):
    reference: Array
    desired: Array
    weights: Array | None


class Generated(Scenario):
    """Its powers and covariance are approximations, from a few runs that are always the same."""

    draw: Draw
    steps: int  # Of those few runs.

    def __init__(self, draw: Draw, steps: int = 1000) -> None:
        if not callable(draw):
            raise TypeError(f"draw must be a function of (rng, steps), not {draw!r}")
        vars(self).update(draw=draw, steps=steps, input=None, plant=None)

    def __repr__(self) -> str:
        return f"Scenario.generated({getattr(self.draw, '__name__', self.draw)})"

    def run(self, rng: np.random.Generator, steps: int) -> Run:
        """One run's signals, checked."""
        drawn = self.draw(rng, checks.count("steps in a generated scenario", steps, most=MAX_STEPS))
        if not isinstance(drawn, tuple | list) or len(drawn) not in (2, 3):
            raise TypeError(
                "draw must return the reference, the desired signal, and perhaps the true weights"
            )
        x, d = (
            checks.samples(f"the drawn {n}", v, (1, 2))
            for n, v in zip(Run._fields, drawn[:2], strict=False)
        )
        if not len(x) == len(d) == steps:
            raise ValueError(
                f"draw was asked for {steps} steps, and returned {len(x)} and {len(d)}"
            )
        weights = drawn[2] if len(drawn) == 3 else None
        return Run(
            x,
            d,
            None if weights is None else checks.samples("the true weights", weights, (1, 2, 3, 4)),
        )

    @cached_property
    def pilot(self) -> list[Run]:
        rng, count = np.random.default_rng(0), np.clip(_PILOT_SAMPLES // self.steps, 1, _PILOT_RUNS)
        runs = [self.run(rng, self.steps) for _ in range(count)]
        if not any(run.reference.any() for run in runs):
            raise ValueError("the drawn reference is silent")
        return runs

    def lasting(self, steps: int) -> Self:
        return self if steps == self.steps else type(self)(self.draw, steps)

    def steady(self) -> Self:
        return self

    @property
    def channels(self) -> int:
        return math.prod(self.pilot[0].reference.shape[1:])

    @property
    def outputs(self) -> int:
        return math.prod(self.pilot[0].desired.shape[1:])

    @cached_property
    def is_complex(self) -> bool:
        return any(
            each is not None and each.dtype.kind == "c" for run in self.pilot for each in run
        )

    @property
    def has_white_noise(self) -> bool:
        return False

    @property
    def noise_power(self) -> float:
        """It is not known."""
        return math.nan

    @cached_property
    def desired_power(self) -> float:
        return float(np.mean([abs(run.desired) ** 2 for run in self.pilot]))

    @cached_property
    def desired_peak(self) -> float:
        return float(max(abs(run.desired).max() for run in self.pilot))

    def fits(self, taps: int) -> bool:
        return False

    def span(self, taps: int) -> int:
        return checks.count("taps in a scenario", taps, most=MAX_LENGTH)

    def reference_power(self, taps: int) -> float:
        return float(np.mean([abs(run.reference) ** 2 for run in self.pilot]))

    def covariance(self, taps: int) -> Array:
        size = checks.count("taps × channels", taps * self.channels, most=MAX_LENGTH)
        lines = [
            np.pad(run.reference[::-1].ravel(), (0, size - self.channels)) for run in self.pilot
        ]
        rows = [
            sliding_window_view(line, size)[:: self.channels][:_PILOT_SAMPLES] for line in lines
        ]
        return np.asarray(np.mean([each.T @ each.conj() / len(each) for each in rows], axis=0))

    def wiener(self, taps: int) -> NoReturn:
        raise ValueError("a generated scenario has no known Wiener filter")

    minimum_mse = wiener
