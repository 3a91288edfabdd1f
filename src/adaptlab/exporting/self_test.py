"""A small C program that checks the compiled filter against what `run` gave."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from adaptlab import checks
from adaptlab.checks import Array
from adaptlab.exporting.bulk_delay import delayed
from adaptlab.exporting.c.listing import table_lines
from adaptlab.exporting.c.scalars import Kind, scalar, spelled
from adaptlab.exporting.program import Program
from adaptlab.exporting.texts import TEMPLATES, credit
from adaptlab.filters import DivergenceError, Filter

Pair = tuple[ArrayLike, ArrayLike]

_FEWEST, _MOST = 400, 8192  # Samples. The fewest take a few kilobytes of flash.
_NUDGE = 16  # Units of rounding by which the signals are moved, to see what rounding can do.
_MARGIN = 8


@dataclass(frozen=True)
class Vectors:
    reference: Array
    desired: Array
    error: Array
    tolerance: float  # Zero in fixed point.

    @property
    def bursts(self) -> bool:
        return bool(abs(self.error / 4).max() > abs(self.desired).max())


def vectors_for(
    program: Program, filter: Filter, weights: Array | None, pair: Pair | None
) -> Vectors:
    """Run the filter on a part of the pair, or on signals that are made up to suit it."""
    count = min(max(2 * filter.taps, _FEWEST), _MOST) + abs(program.delay)
    if pair is not None:
        return _run(program, filter, weights, *_opening(program, pair, count))
    for level in _levels(program, filter):
        with suppress(DivergenceError):
            vectors = _run(program, filter, weights, *_made_up(program, level, count))
            if not vectors.bursts or program.runs_blind or weights is not None:
                return vectors
    raise ValueError(f"{filter} bursts on made-up signals: give self_test a pair of your own")


def _run(program: Program, filter: Filter, weights: Array | None, x: Array, d: Array) -> Vectors:
    def error(reference: Array, desired: Array) -> Array:
        return filter.run(*delayed(reference, desired, program.delay), weights=weights).error

    x, d = program.as_samples(x), program.as_samples(d)
    if x.dtype.kind == "i":
        return Vectors(x, d, error(x, d), 0.0)
    wide = [each.astype(np.result_type(each, float)) for each in (x, d)]
    rng, nudge = np.random.default_rng(0), _NUDGE * float(np.finfo(x.dtype).eps)
    expected, spread = error(*wide), nudge * float(abs(d).max())
    for _ in range(4):
        nudged = (each * (1 + nudge * rng.uniform(-1, 1, each.shape)) for each in wide)
        spread = max(spread, abs(error(*nudged) - expected).max())
    return Vectors(x, d, expected, float(f"{_MARGIN * spread:.1g}"))


def _opening(program: Program, pair: Pair, count: int) -> tuple[Array, Array]:
    """The samples from where the reference becomes loud, since silence would test nothing."""
    (x, d), signals = map(np.asarray, pair), program.signals
    for name, values, columns in (
        ("reference", x, signals.channels),
        ("desired", d, signals.outputs),
    ):
        if checks.samples(name, values, (1, 2)).size != len(x) * columns or not len(x):
            shape = f"({len(x) or 'n'}, {columns})"
            raise ValueError(f"the self-test's {name} must have shape {shape}, not {values.shape}")
    sizes = abs(x.reshape(len(x), -1).astype(complex)).max(axis=1)
    loud = int(np.argmax(sizes >= np.sqrt(np.mean(sizes**2))))
    start = max(min(loud, len(x) - count), 0)
    return x[start : start + count], d[start : start + count]


def _levels(program: Program, filter: Filter) -> list[float]:
    """A few to try, from the highest at which the step is safe. Then the weights move visibly."""
    levels = [program.full_scale / 2**k for k in range(1, 80)]
    step = filter.parameters().get("step")
    if filter.normalized or filter.speed_parameter != "step" or not step:
        return [level for level in levels if level <= min(program.full_scale / 4, 1)][:8]
    prepared = filter.prepared(program.signal)
    return [level for level in levels if step <= prepared.safe_step(prepared.size * level**2)][:8]


def _made_up(program: Program, level: float, count: int) -> tuple[Array, Array]:
    """Noise through a short plant, with a rise in level that brings the guards into play."""
    rng, signals = np.random.default_rng(0), program.signals

    def noise(columns: int) -> Array:
        real, imag = rng.uniform(-level, level, (2, count, columns))
        return np.asarray(real + 1j * imag if signals.type.kind == Kind.COMPLEX else real)

    x = noise(signals.channels)
    x[: count // 4] /= 32
    mixed = np.roll(x.mean(axis=1, keepdims=True), program.delay, axis=0)
    return x, mixed / 2 - np.pad(mixed, ((1, 0), (0, 0)))[:-1] / 4 + noise(signals.outputs) / 64


def self_test_text(program: Program, vectors: Vectors, stem: str) -> str:
    signals = {
        "REFERENCE": vectors.reference,
        "DESIRED": vectors.desired,
        "EXPECTED": vectors.error,
    }
    sample, is_complex = program.sample_type, program.signals.type.kind == Kind.COMPLEX
    single = sample.startswith("float")
    return TEMPLATES.get_template("test.c.jinja").render(
        credit=credit(),
        stem=stem,
        name=program.name,
        NAME=program.name.upper(),
        sample=sample,
        samples=len(vectors.reference),
        tables=["\n".join(table_lines(*each, sample, single)) for each in signals.items()],
        is_complex=is_complex,
        tolerance=vectors.tolerance and spelled(scalar(vectors.tolerance).text, single),
        size=("cabs" if is_complex else "fabs") + "f" * single,
    )
