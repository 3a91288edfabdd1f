"""Signals, and one instance of every filter, for the tests that no filter may miss."""

import numpy as np
import pytest
from scipy import signal

import adaptlab as al
from adaptlab.filters import FILTERS

PLANT = np.array([0.1, 0.2, 0.3, 0.4])


def every(condition=lambda rule: True, slow=()):
    """Run a test on each filter class that meets the condition. Those named in `slow` are so."""
    chosen = [
        pytest.param(rule, id=name, marks=[pytest.mark.slow] * (name in slow))
        for name, rule in sorted(FILTERS.items())
        if condition(rule)
    ]
    return pytest.mark.parametrize("rule", chosen)


def has(rule, parameter):
    return parameter in rule(1).parameters()


def needs_step(rule):
    return rule.needs_step and rule(1).parameters().get("step", 0) is None


def usual(rule, taps=4):
    """The filter with its defaults, and a step for unit-power input if it must have one."""
    return rule(taps, step=0.04 / taps) if needs_step(rule) else rule(taps)


STRUCTURES = {
    "volterra": al.Volterra(al.RLS(4)),
    "widely-linear": al.WidelyLinear(al.NLMS(4)),
    "features": al.RandomFeatures(al.NLMS(4), features=24),
    "pole-zero": al.PoleZero(al.RLS(4), poles=1),
    "feedback": al.DecisionFeedback(al.NLMS(4), feedback=2),
    "constrained": al.Constrained(al.NLMS(4), [[1, 1, 1, 1]], [PLANT.sum()]),
    "memory-polynomial": al.MemoryPolynomial(al.RLS(4), order=3),
    "combination": al.Combination(al.NLMS(4, 0.5), al.NLMS(4, 0.05)),
    "subband": al.Subband(al.NLMS(4), bands=2),
}


def every_filter(condition=lambda filter: True):
    """Run a test on one of each filter, and of each structure."""
    filters = {name: usual(rule) for name, rule in sorted(FILTERS.items())} | STRUCTURES
    chosen = {name: filter for name, filter in filters.items() if condition(filter)}
    return pytest.mark.parametrize("filter", chosen.values(), ids=list(chosen))


def white(rng, *shape, kind=float):
    if kind is complex:
        return (rng.normal(size=shape) + 1j * rng.normal(size=shape)) / np.sqrt(2)
    return rng.normal(size=shape)


def coloured(rng, *shape, pole=0.9, kind=float):
    """AR(1) of unit power."""
    return signal.lfilter([np.sqrt(1 - pole**2)], [1, -pole], white(rng, *shape, kind=kind), axis=0)


def regressors(x, taps):
    """One row per sample: the newest first, with channels interleaved."""
    line = np.pad(x.reshape(len(x), -1), ((taps - 1, 0), (0, 0)))
    return np.array([line[n : n + taps][::-1].ravel() for n in range(len(x))])


def through(plant, x):
    columns = zip(plant.reshape(len(plant), -1).T, x.reshape(len(x), -1).T, strict=True)
    return sum(signal.lfilter(response, 1, column) for response, column in columns)


def system(n, plant=PLANT, noise=0.01, pole=0.5, seed=0):
    """A reference and a desired signal, of the plant's type and with its channels.

    The reference opens at exactly unit power, so that a stream's estimate of that stays at 1.
    """
    rng, kind = np.random.default_rng(seed), complex if np.iscomplexobj(plant) else float
    x = coloured(rng, n, *plant.shape[1:], pole=pole, kind=kind)
    x[:24] /= abs(x[:24])
    return x, through(plant, x) + noise * white(rng, n, kind=kind)


def power_db(values):
    return 10 * np.log10(np.mean(abs(values) ** 2))


def talk(rng, n):
    """Made-up syllables, voiced or hissed through moving resonances, among pauses and tones."""
    parts, length = [], 0
    while length < n:
        kind, time = rng.random(), np.arange(rng.integers(500, 4000))
        if kind < 0.8:
            source = time % rng.integers(60, 200) == 0 if kind < 0.6 else white(rng, len(time))
            poles = rng.uniform(0.9, 0.99, 3) * np.exp(1j * rng.uniform(0.1, 1.5, 3))
            part = signal.lfilter([1], np.poly([*poles, *poles.conj()]), source)
            part *= np.hanning(len(time)) * 10 ** rng.uniform(-1, 0.3) / part.std()
        elif kind < 0.98:
            part = rng.choice([0, 1e-4]) * white(rng, 3 * len(time))
        else:
            part = np.sin(rng.uniform(0.05, 3) * np.arange(30 * len(time)))
        parts.append(part)
        length += len(part)
    return np.concatenate(parts)[:n]


def call(seed, n, taps):
    """Talk, and its echo with noise 40 dB down."""
    rng = np.random.default_rng(seed)
    x, plant = talk(rng, n), rng.normal(size=taps) * np.exp(-3 * np.arange(taps) / taps)
    return x, signal.oaconvolve(x, plant / np.linalg.norm(plant))[:n] + 0.01 * white(rng, n)
