"""A small C program that checks the compiled filter against what `run` gave."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from adaptlab import checks
from adaptlab.checks import Array
from adaptlab.exporting.c import scalars
from adaptlab.exporting.c.listing import table_lines
from adaptlab.exporting.program import Program
from adaptlab.exporting.texts import TEMPLATES, credit
from adaptlab.filters import DivergenceError, Filter

SAMPLES = 400  # A few kilobytes of flash.
_NUDGE = 16  # Units of rounding by which the signals are moved, to see what rounding can do.
_MARGIN = 8


@dataclass(frozen=True)
class Vectors:
    reference: Array
    desired: Array
    error: Array
    tolerance: float  # Zero in fixed point.

    @classmethod
    def of(
        cls,
        program: Program,
        filter: Filter,
        weights: Array | None,
        pair: tuple[ArrayLike, ArrayLike] | None,
    ) -> "Vectors":
        """Run the filter on the start of the pair, or on signals that are made up to suit it."""
        if pair is not None:
            return cls._run(program, filter, weights, *_opening(program, *pair))
        for level in _levels(program, filter):
            with suppress(DivergenceError):
                vectors = cls._run(program, filter, weights, *_made_up(program, level))
                if (
                    filter.blind
                    or abs(vectors.error / 4).max() < abs(vectors.desired).max()
                    or weights is not None
                ):
                    return vectors
        raise ValueError(
            f"{filter} bursts on made-up signals: give self_test a reference and a desired signal"
        )

    @classmethod
    def _run(
        cls, program: Program, filter: Filter, weights: Array | None, x: Array, d: Array
    ) -> "Vectors":
        x, d = program.as_samples(x), program.as_samples(d)
        if x.dtype.kind == "i":
            return cls(x, d, filter.run(x, d, weights=weights).error, 0.0)
        wide = np.result_type(x, float)
        error = filter.run(x.astype(wide), d.astype(wide), weights=weights).error
        rng, nudge = np.random.default_rng(0), _NUDGE * float(np.finfo(x.dtype).eps)
        spread = nudge * float(abs(d).max())
        for _ in range(4):
            nudged = (each * (1 + nudge * rng.uniform(-1, 1, each.shape)) for each in (x, d))
            spread = max(spread, abs(filter.run(*nudged, weights=weights).error - error).max())
        return cls(x, d, error, float(f"{_MARGIN * spread:.1g}"))


def _opening(program: Program, reference: ArrayLike, desired: ArrayLike) -> tuple[Array, Array]:
    """The first samples from where the reference becomes loud, since silence would test nothing."""
    x, d = np.asarray(reference), np.asarray(desired)
    for name, signal, columns in (
        ("reference", x, program.signals.channels),
        ("desired", d, program.signals.outputs),
    ):
        if checks.samples(name, signal, (1, 2)).size != len(x) * columns or not len(x):
            raise ValueError(
                f"the self-test's {name} must have shape ({len(x) or 'n'}, {columns}), "
                f"not {signal.shape}"
            )
    sizes = abs(x.reshape(len(x), -1).astype(complex)).max(axis=1)
    start = max(min(int(np.argmax(sizes >= np.sqrt(np.mean(sizes**2)))), len(x) - SAMPLES), 0)
    return x[start:][:SAMPLES], d[start:][:SAMPLES]


def _levels(program: Program, filter: Filter) -> list[float]:
    """Levels to try, from the highest at which the step is safe. Then the weights move visibly."""
    levels = [program.full_scale / 2**k for k in range(1, 80)]
    step = filter.parameters().get("step")
    if filter.normalized or filter.speed_parameter != "step" or not step:
        return [level for level in levels if level <= min(program.full_scale / 4, 1)][:8]
    prepared = filter.prepared(program.signal)
    return [each for each in levels if step <= prepared.safe_step(prepared.size * each**2)][:8]


def _made_up(program: Program, level: float) -> tuple[Array, Array]:
    """Noise through a short plant, with a rise in level that brings the guards into play."""
    rng, signals = np.random.default_rng(0), program.signals
    x, noise = (
        rng.uniform(-1, 1, (SAMPLES, n, 2)) @ [1, 1j] for n in (signals.channels, signals.outputs)
    )
    x = level * x * np.where(np.arange(SAMPLES) < SAMPLES // 4, 1 / 32, 1)[:, None]
    d = (x / 2 - np.pad(x, ((1, 0), (0, 0)))[:-1] / 4).mean(
        axis=1, keepdims=True
    ) + level / 64 * noise
    return (x, d) if signals.type.kind == scalars.Kind.COMPLEX else (x.real, d.real)


def self_test_text(program: Program, vectors: Vectors, stem: str) -> str:
    tables = {"REFERENCE": vectors.reference, "DESIRED": vectors.desired, "EXPECTED": vectors.error}
    is_complex = program.signals.type.kind == scalars.Kind.COMPLEX
    single = np.result_type(vectors.reference.real, np.float32) == np.float32
    return TEMPLATES.get_template("test.c.jinja").render(
        credit=credit(),
        stem=stem,
        name=program.name,
        NAME=program.name.upper(),
        sample=program.sample_type,
        samples=len(vectors.reference),
        tables=[
            "\n".join(table_lines(name, values, program.sample_type, single))
            for name, values in tables.items()
        ],
        is_complex=is_complex,
        tolerance=vectors.tolerance
        and scalars.spelled(scalars.scalar(vectors.tolerance).text, single),
        size=("cabs" if is_complex else "fabs") + "f" * single,
    )
