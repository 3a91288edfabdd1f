"""The closed set of moment equations of LMS on a delay line of independent samples.

With regressor (a_0, ..., a_{M-1}), newest first, the weight error moves by

    v_i ← v_i - step · conj(a_i) · (Σ a_k v_k + noise) + drift_i.

Only a_0 is independent of v. So the update of E[m · v_i conj(v_j)], where m is a monomial in
a_1 ... a_{M-1}, calls for further moments of the same kind. Each sample leaves the line after M
steps, which bounds the exponents: the set closes, and one step is a sparse linear map on it.

A moment is one integer: three bits each for j and i, then a byte per sample. The byte holds the
exponent of a real sample, or those of a complex one and of its conjugate in four bits each.
Multiplying monomials is then adding integers, and a whole frontier is expanded at once.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy.sparse import csr_array, eye_array, vstack

from adaptlab.checks import Array
from adaptlab.scenarios import distribution

_INDEX_BITS = 6
_LOW_NIBBLES = 0x0F0F0F0F0F0F0F
_LOW_BITS = 0x01010101010101
_CHUNK = 8192  # Moments expanded at once; each has (taps + 1)² terms.


@dataclass(frozen=True, eq=False)
class Closure:
    """The equations for unit-power input. Moments are real parts, which close on their own."""

    change: tuple[csr_array, ...]  # moments ← moments + Σ step^p · change[p] @ moments
    rows: Array  # The i of each moment.
    columns: Array  # Its j.
    lift: Array  # E[m]: a weight error independent of the input has moments lift · v_i conj(v_j).
    noise: Array  # What noise of unit power adds to each moment, over step².
    outputs: Array  # Two rows, which read off the excess MSE and the squared weight error.


def has_constant_modulus(name: str) -> bool:
    return abs(distribution(name).kurtosis - 1) < 1e-12


class _Monomials:
    """Arithmetic on packed monomials in independent samples of one distribution."""

    def __init__(self, name: str, taps: int) -> None:
        samples = distribution(name)
        self.taps, self.is_complex = taps, samples.is_complex
        self.constant_modulus = has_constant_modulus(name)
        self.plain = 1 << 8 * np.arange(taps)
        self.conjugated = self.plain * (16 if samples.is_complex else 1)
        powers = [(b % 16, b // 16) if samples.is_complex else (b, 0) for b in range(256)]
        self.moments = np.array([samples.moment(p, q).real if p < 64 else 0.0 for p, q in powers])
        halves = [min((p + q) // 2, 15) for p, q in powers]
        self.sizes = np.array([samples.moment(half, half).real for half in halves])

    def mean(self, monomials: Array) -> Array:
        return self._over_samples(self.moments, monomials)

    def size(self, monomials: Array) -> Array:
        """E|m|, with odd degrees rounded down."""
        return self._over_samples(self.sizes, monomials)

    def _over_samples(self, table: Array, monomials: Array) -> Array:
        factors = [table[(monomials >> 8 * k) & 255] for k in range(self.taps)]
        return np.asarray(np.prod(factors, axis=0))

    def key(self, monomials: Array, i: Array, j: Array) -> Array:
        """One name for a moment and its conjugate, whose real parts are equal."""
        if self.constant_modulus:
            monomials = self._cancel_moduli(monomials)
        mirror = monomials
        if self.is_complex:
            mirror = (monomials & _LOW_NIBBLES) << 4 | (monomials >> 4) & _LOW_NIBBLES
        key: Array = np.minimum(
            monomials << _INDEX_BITS | i << 3 | j, mirror << _INDEX_BITS | j << 3 | i
        )
        return key

    def _cancel_moduli(self, monomials: Array) -> Array:
        """Use |a|² = 1, which leaves far fewer equations."""
        if not self.is_complex:
            return monomials & _LOW_BITS
        exponents = np.ascontiguousarray(monomials).view(np.uint8)
        common = np.minimum(exponents & 15, exponents >> 4)
        return np.asarray(exponents - 0x11 * common).view(np.int64)


@dataclass(frozen=True, eq=False)
class _Terms:
    """The right-hand sides of some equations, as one flat list of terms."""

    counts: Array  # How many terms each equation has.
    keys: Array
    coefficients: Array
    orders: Array  # The power of the step.


def _expand(algebra: _Monomials, keys: Array) -> _Terms:
    """Write each moment after an update in terms of moments before it."""
    taps = algebra.taps
    monomial, i, j = (
        part[:, None, None] for part in (keys >> _INDEX_BITS, keys >> 3 & 7, keys & 7)
    )
    # Each factor of v_i conj(v_j) either stays (choice -1) or becomes a term of the correction.
    left, right = np.arange(-1, taps)[:, None], np.arange(-1, taps)[None, :]
    product = (
        monomial
        + np.where(left < 0, 0, algebra.conjugated[i] + algebra.plain[left])
        + np.where(right < 0, 0, algebra.plain[j] + algebra.conjugated[right])
    )
    newest = algebra.moments[product & 255]
    kept = newest != 0
    orders, new_i, new_j = (
        np.broadcast_to(part, kept.shape)[kept]
        for part in (
            (left >= 0).astype(np.int8) + (right >= 0),
            np.where(left < 0, i, left),
            np.where(right < 0, j, right),
        )
    )
    return _Terms(
        counts=kept.sum(axis=(1, 2)),
        keys=algebra.key(product[kept] >> 8, new_i, new_j),
        coefficients=np.where(orders == 1, -newest[kept], newest[kept]),
        orders=orders,
    )


def _chunks(keys: Array) -> list[Array]:
    return np.array_split(keys, -(-len(keys) // _CHUNK))


def _distinct(keys: Array) -> Array:
    ordered = np.sort(keys)  # Several times faster here than np.unique, which hashes.
    return np.compress(np.diff(ordered, prepend=-1) != 0, ordered)


def _reachable(algebra: _Monomials, seeds: Array) -> Array:
    """The sorted keys of every moment on which the seeds depend."""
    known = frontier = _distinct(seeds)
    while len(frontier):
        found = [_distinct(_expand(algebra, chunk).keys) for chunk in _chunks(frontier)]
        frontier = np.setdiff1d(_distinct(np.concatenate(found)), known, assume_unique=True)
        known = np.sort(np.concatenate([known, frontier]))
    return known


def _change(algebra: _Monomials, keys: Array, scale: Array) -> tuple[csr_array, ...]:
    size = len(keys)
    blocks: list[list[csr_array]] = [[], [], []]
    for chunk in _chunks(keys):
        terms = _expand(algebra, chunk)
        rows = np.repeat(np.arange(len(chunk), dtype=np.int32), terms.counts)
        columns = np.searchsorted(keys, terms.keys).astype(np.int32)
        values = terms.coefficients * scale[columns] / scale[np.searchsorted(keys, chunk)][rows]
        for order, block in enumerate(blocks):
            chosen = terms.orders == order
            entries = values[chosen], (rows[chosen], columns[chosen])
            block.append(csr_array(entries, shape=(len(chunk), size)))
    constant, linear, quadratic = (csr_array(vstack(block)) for block in blocks)
    # The identity is taken out exactly, so that small steps lose no digits to it.
    return csr_array(constant - eye_array(size)), linear, quadratic


@lru_cache(maxsize=8)
def close(name: str, taps: int) -> Closure:
    """The moment equations for `taps` (at most 7) samples of the named distribution."""
    algebra = _Monomials(name, taps)
    tap = np.arange(taps)
    squares = algebra.key(np.zeros_like(tap), tap, tap)
    keys = _reachable(algebra, squares)
    monomials, rows, columns = keys >> _INDEX_BITS, keys >> 3 & 7, keys & 7

    # Moments of high order are huge. Measuring each in units of its monomial's size balances them.
    scale = algebra.size(monomials)

    i, j = (index.ravel() for index in np.indices((taps, taps)))
    products = algebra.plain[i] + algebra.conjugated[j]  # |e|² = Σ a_i conj(a_j) v_i conj(v_j)
    newest = algebra.moments[products & 255]
    excess = algebra.key(products >> 8, i, j)[newest != 0]
    outputs = np.zeros((2, len(keys)))
    np.add.at(outputs[0], np.searchsorted(keys, excess), newest[newest != 0])
    outputs[1, np.searchsorted(keys, squares)] = 1

    return Closure(
        change=_change(algebra, keys, scale),
        rows=rows,
        columns=columns,
        lift=algebra.mean(monomials) / scale,
        noise=algebra.mean(monomials + algebra.conjugated[rows] + algebra.plain[columns]) / scale,
        outputs=outputs * scale,
    )
