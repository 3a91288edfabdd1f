"""A Hermitian matrix of which half is kept, and the one pass over it that least squares needs.

The rows lie end to end, each as far as its diagonal. Unless the matrix is small, they are padded
with zeros to whole tiles of 8 × 8, so that a stream can sweep it in aligned vectors.
"""

from collections.abc import Iterator
from typing import Any

import numba
import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, overload

from adaptlab.checks import Array
from adaptlab.compiled.binding import OPTIONS, native
from adaptlab.compiled.blocks import sums_of
from adaptlab.compiled.fragments import INLINED
from adaptlab.compiled.lanes import Value
from adaptlab.compiled.loops import Operand, signed, swap_parts
from adaptlab.compiled.vectors import F64, I1, I64, Vector, vector_of

TILE = 8
SMALL = 5  # Up to this size, a tile would be mostly padding.


def padded(size: int) -> int:
    """The length of the vectors that `sweep` fills."""
    return size if size <= SMALL else -(-size // TILE) * TILE


def row_lengths(size: int) -> Array:
    tile = 1 if size <= SMALL else TILE
    return (np.arange(padded(size)) // tile + 1) * tile


def unpacked(half: Array, size: int) -> Array:
    """The whole matrix."""
    lower = np.zeros((padded(size),) * 2, half.dtype)
    lower[np.arange(len(lower)) < row_lengths(size)[:, None]] = half
    return np.asarray(lower + np.tril(lower, -1).conj().T)[:size, :size]


def sweep_rows(
    half: Array, share: Value, loading: Value, column: Array, spare: Array, x: Array
) -> None:
    """M ← M − share · column columnᴴ + loading · I, and then column ← M x.

    `spare` is left with share · column in every form of this, as the trial of a rule compares it.
    """
    start, ragged = 0, 0 if len(x) <= SMALL else TILE - 1
    for i in range(len(x)):
        own, sample = column[i], x[i]
        spare[i] = share * own
        diagonal = half[start + i].real + loading - (own * spare[i].conjugate()).real
        half[start + i], total = diagonal, diagonal * sample
        for k in range(i):
            entry = half[start + k] - own * spare[k].conjugate()
            half[start + k] = entry
            total += entry * x[k]
            column[k] += entry.conjugate() * sample
        column[i] = total
        start += (i | ragged) + 1


@native
def sweep(half: Array, share: Value, loading: Value, column: Array, spare: Array, x: Array) -> None:
    """`sweep_rows`, as quickly as it can be done."""
    sweep_rows(half, share, loading, column, spare, x)


class _Panel:
    """Emits the sweep of as many rows as a register has items, a square tile at a time."""

    def __init__(self, arrays: list[Operand], share: Any, first: Any) -> None:
        self.half, self.column, self.spare, self.x = arrays
        self.builder = builder = self.half.builder
        self.first, self.items, self.parts = first, self.half.register_items, self.half.parts
        self.width = self.items * self.parts

        stride = builder.add(builder.or_(first, I64(TILE - 1)), I64(1))
        above = builder.sub(builder.shl(first, I64(1)), builder.and_(first, I64(-TILE)))
        start = builder.mul(builder.lshr(stride, I64(1)), above)
        self.rows = [builder.add(start, builder.mul(stride, I64(r))) for r in range(self.items)]

        places = [builder.add(first, I64(r)) for r in range(self.items)]
        self.owns = [self._parts_of(self.column.load(place, 1)) for place in places]
        self.scaled = self.column.load(first, self.items) * Vector.splat(builder, share, self.width)
        self.spare.store(first, self.scaled)
        # The rows past the end are zero, so any sample will do for them.
        last = builder.sub(self.x.length, I64(1))
        places = [builder.select(builder.icmp_signed("<", p, last), p, last) for p in places]
        self.samples = [self._parts_of(self.x.load(place, 1)) for place in places]
        zero = vector_of(F64, self.width)(None)
        self.totals = [
            [cgutils.alloca_once_value(builder, zero) for _ in range(self.parts)] for _ in self.rows
        ]

    def _parts_of(self, number: Vector) -> list[Vector]:
        return [number.shuffle([k] * self.width) for k in range(self.parts)]

    def _mask(self, lanes: range) -> Vector:
        bits = [lane in lanes for lane in range(self.width)]
        return Vector(self.builder, vector_of(I1, self.width)(bits))

    def _forms(self, chunk: Vector) -> list[Vector]:
        """What a number's parts must multiply, to make that number times conj(chunk)."""
        return [signed(chunk, 1.0, -1.0), swap_parts(chunk)] if self.parts == 2 else [chunk]

    def _updated_rows(self, index: Any, scaled: Vector) -> Iterator[tuple[int, Vector]]:
        forms = self._forms(scaled)
        # All loads come first, since they would wait for stores that lie 4096 bytes away.
        entries = [self.half.load(self.builder.add(row, index), self.items) for row in self.rows]
        for r, entry in enumerate(entries):
            for own, form in zip(self.owns[r], forms, strict=True):
                entry = entry - own * form
            yield r, entry

    def _keep(self, r: int, index: Any, entry: Vector, x: Vector) -> None:
        self.half.store(self.builder.add(self.rows[r], index), entry)
        for total, factor in zip(self.totals[r], (x, swap_parts(x)), strict=False):
            added = entry * factor + Vector(self.builder, self.builder.load(total))
            self.builder.store(added.value, total)

    def _mirrored(self, entries: list[Vector]) -> Vector:
        """Σ conj(entries[r]) · sample r: what the half that is not kept adds to the product."""
        sums = []
        for part in range(self.parts):
            terms = [e * s[part] for e, s in zip(entries, self.samples, strict=True)]
            sums.append(sum(terms[2::2], terms[0]) + sum(terms[3::2], terms[1]))  # Two short waits.
        return signed(sums[0], 1.0, -1.0) + swap_parts(sums[1]) if self.parts == 2 else sums[0]

    def below_diagonal(self, index: Any) -> None:
        x, entries = self.x.load(index, self.items), []
        for r, entry in self._updated_rows(index, self.spare.load(index, self.items)):
            self._keep(r, index, entry, x)
            entries.append(entry)
        self.column.store(index, self._mirrored(entries) + self.column.load(index, self.items))

    def on_diagonal(self, loading: Any) -> None:
        builder, entries = self.builder, []
        x = self.samples[0][0]
        for lane in range(1, self.width):
            sample = self.samples[lane // self.parts][lane % self.parts]
            x = self._mask(range(lane, lane + 1)).select(sample, x)
        for r, entry in self._updated_rows(self.first, self.scaled):
            inside = builder.icmp_signed("<", builder.add(self.first, I64(r)), self.x.length)
            added = Vector.splat(builder, builder.select(inside, loading, F64(0)), self.width)
            corner = r * self.parts
            entries.append(self._mask(range(corner)).select(entry, 0.0))
            whole = self._mask(range(corner, corner + 1)).select(entry + added, entries[-1])
            self._keep(r, self.first, whole, x)
        totals = [Vector(builder, builder.load(total)) for row in self.totals for total in row]
        if self.parts == 2:
            totals[::2] = [signed(total, 1.0, -1.0) for total in totals[::2]]
        self.column.store(self.first, sums_of(totals) + self._mirrored(entries))


@intrinsic
def _sweep_tiles(
    _: Any, half: Any, share: Any, loading: Any, column: Any, spare: Any, x: Any
) -> Any:
    def lower(context: Any, builder: Any, chosen: Any, values: Any) -> Any:
        arrays = [Operand(context, builder, chosen.args[k], values[k]) for k in (0, 3, 4, 5)]
        items = I64(arrays[0].register_items)
        with cgutils.for_range_slice(builder, I64(0), arrays[-1].length, items) as (first, _):
            panel = _Panel(arrays, values[1], first)
            with cgutils.for_range_slice(builder, I64(0), first, items) as (index, _):
                panel.below_diagonal(index)
            panel.on_diagonal(values[2])
        return context.get_dummy_value()

    return types.none(half, types.float64, types.float64, column, spare, x), lower


_by_rows = numba.njit(**INLINED, **OPTIONS, no_cpython_wrapper=True)(sweep_rows)


@overload(sweep, strict=False, jit_options=INLINED | {"_nrt": False})
def _sweep(half: Any, share: Any, loading: Any, column: Any, spare: Any, x: Any) -> Any:
    def either(half, share, loading, column, spare, x):  # type: ignore[no-untyped-def]
        if len(x) <= SMALL:
            _by_rows(half, share, loading, column, spare, x)
        else:
            _sweep_tiles(half, share, loading, column, spare, x)

    def by_rows(half, share, loading, column, spare, x):  # type: ignore[no-untyped-def]
        _by_rows(half, share, loading, column, spare, x)

    is_double = half.dtype in (types.float64, types.complex128)
    return either if is_double and x.dtype == half.dtype and x.layout == "C" else by_rows
