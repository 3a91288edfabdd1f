"""A filter for each bin of an STFT, against NumPy working across the bins."""

from functools import partial

import numpy as np

import adaptlab as al
from benchmarks.race import Entry, race, race_heading

BINS, FRAMES = 257, 1000
STEP, FORGETTING, REGULARIZATION = 0.5, 0.99, 1e-2


def regressors(x: np.ndarray, taps: int) -> list[np.ndarray]:
    line = np.concatenate([x[::-1], np.zeros((taps - 1, x.shape[1]))])
    return [line[n : n + taps] for n in reversed(range(len(x)))]


def numpy_nlms(x: np.ndarray, d: np.ndarray, taps: int) -> np.ndarray:
    weights, error = np.zeros((taps, x.shape[1]), complex), np.empty_like(d)
    for n, u in enumerate(regressors(x, taps)):
        error[n], conjugate = d[n] - (weights * u).sum(0), u.conj()
        weights += conjugate * (STEP * error[n] / (REGULARIZATION + (conjugate * u).sum(0).real))
    return error


def numpy_rls(x: np.ndarray, d: np.ndarray, taps: int) -> np.ndarray:
    weights, error = np.zeros((taps, x.shape[1]), complex), np.empty_like(d)
    inverse = np.eye(taps, dtype=complex)[..., None] / np.full(x.shape[1], REGULARIZATION)
    for n, u in enumerate(regressors(x, taps)):
        error[n], gain = d[n] - (weights * u).sum(0), (inverse * u).sum(1)
        scaled = gain.conj() * (1 / (FORGETTING + (u.conj() * gain).sum(0).real))
        weights += scaled * error[n]
        inverse -= gain[:, None] * scaled
        inverse *= 1 / FORGETTING
    return error


def whole(bank: al.Bank, x: np.ndarray, d: np.ndarray) -> np.ndarray:
    return bank.run(x, d).error


def by_frames(bank: al.Bank, x: np.ndarray, d: np.ndarray) -> np.ndarray:
    stream = bank.stream()
    return np.concatenate([stream.process(x[n : n + 1], d[n : n + 1]).error for n in range(len(x))])


def same(ours: np.ndarray, theirs: np.ndarray) -> None:
    np.testing.assert_allclose(ours, theirs, atol=1e-6)


def run() -> None:
    race_heading(f"A bank of {BINS} complex filters, per update")
    x, noise = np.random.default_rng(0).normal(size=(2, FRAMES, BINS, 2)).view(complex)[..., 0]
    d = 0.5 * x + 0.25j * np.roll(x, 1, axis=0) + 0.01 * noise
    for filter, peer in [
        (al.NLMS(8, STEP, REGULARIZATION), numpy_nlms),
        (al.RLS(4, FORGETTING, REGULARIZATION), numpy_rls),
    ]:
        peers = {"NumPy across the bins": Entry(partial(partial, peer, x, d, filter.taps), x.size)}
        for how, call in {"": whole, ", a frame at a time": by_frames}.items():
            ours = Entry(partial(partial, call, al.Bank(filter), x, d), x.size)
            race(f"{type(filter).__name__}, {filter.taps} taps{how}", ours, peers, same)
