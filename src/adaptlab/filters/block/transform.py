"""A fast Fourier transform in plain loops, of all the columns of a matrix at once.

A column holds a polynomial, and its transform is its value at each root of zᴺ + 1. These lie
half a bin off the usual ones, which overlap-save does not mind and which saves work twice over:

- The roots of zᴺᐟ² − i are the conjugates of the others, so they say all there is to say of a real
  signal. Its second half becomes the imaginary part of its first, and nothing needs untangling.
- Each step splits a remainder by z²ᵐ − c into those by zᵐ ∓ √c, with one factor for all 2m rows.
  The inner loop is then one contiguous run, which vectorises however few columns there are.

Bins stay in the order in which the splitting leaves them.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np

from adaptlab.checks import Array
from adaptlab.compiled.binding import outlined
from adaptlab.compiled.butterflies import join, join_twice, split, split_twice
from adaptlab.compiled.views import window


@dataclass(frozen=True, eq=False)
class Plan:
    factors: Array  # √c for split number k, whose halves are numbers 2k and 2k + 1.
    frequencies: Array  # Of each row, in cycles a sample.
    below: Array  # The row of the next bin down in frequency.
    above: Array


@cache
def plan(bins: int, real: bool) -> Plan:
    """The tables for a power-of-two number of bins, which hold twice as many real samples."""
    turns = np.zeros(2 * bins)  # The angle of each c, and so at the leaves of each root.
    turns[1] = 1 / 4 if real else 1 / 2
    for node in range(1, bins):
        turns[2 * node : 2 * node + 2] = turns[node] / 2 + np.array([0, 1 / 2])
    frequencies = np.minimum(turns[bins:], 1 - turns[bins:]) if real else turns[bins:]
    rows = np.argsort(frequencies)
    ring = np.pad(rows, 1, "edge" if real else "wrap")
    rank = np.argsort(rows)
    return Plan(np.exp(1j * np.pi * turns[:bins]), frequencies, ring[rank], ring[rank + 2])


@outlined
def forward(cells: Array, factors: Array) -> None:
    """Transform in place a matrix with one row for each factor, given row after row."""
    splits, length = 1, len(cells)
    if has_odd_step(len(factors)):
        split(cells, factors, splits)
        splits, length = 2, length // 2
    while splits < len(factors):
        for k in range(splits):
            split_twice(window(cells, k * length, length), factors, splits + k)
        splits, length = 4 * splits, length // 4


@outlined
def backward(cells: Array, factors: Array) -> None:
    """Undo `forward`, but for leaving the matrix larger by the number of its rows."""
    splits, length = len(factors) // 4, 4 * len(cells) // len(factors)
    while splits:
        for k in range(splits):
            join_twice(window(cells, k * length, length), factors, splits + k)
        splits, length = splits // 4, 4 * length
    if has_odd_step(len(factors)):
        join(cells, factors, splits + 1)


def has_odd_step(rows: int) -> bool:
    """Whether a power of two is not one of four, which all leave 1 when divided by 3."""
    return rows % 3 == 2
