"""Every filter's algorithm in plain NumPy, with no guards, sharing no code with the package.

A statement takes the filter (for its parameters), the regressors as rows and the desired signal,
and yields the a priori errors. The input has unit power. `SETTINGS` moves each parameter off its
default, so that one which is ignored shows.
"""

import numpy as np
from scipy import fft, signal, special

SETTINGS = {
    "step": 0.02,
    "leak": 0.05,
    "regularization": 0.3,
    "forgetting": 0.99,
    "width": 0.4,
    "bound": 0.05,
    "rate": 0.004,
    "decay": 0.9,
    "least": 0.2,
    "proportion": 0.7,
    "memory": 30,
    "order": 3,
    "block": 2,
    "secondary": [0.0, 0.9, -0.3],
    "estimate": [0.1, 1.0],
    "constellation": "pam4",
}


def norm2(x):
    return np.vdot(x, x).real


def csign(z):
    return np.sign(z.real) + 1j * np.sign(z.imag)


def descent(change):
    """w ← (1 − step · leak) w + step · change(filter, e, x, w)"""

    def statement(f, rows, desired):
        w = np.zeros(rows.shape[1], complex)
        if f.blind:
            w[f.taps // 2 * (len(w) // f.taps)] = 1
        for x, d in zip(rows, desired, strict=True):
            yield (e := d - w @ x)
            w = (1 - f.step * f.leak) * w + f.step * change(f, e, x, w)

    return statement


def on_error(function):
    return descent(lambda f, e, x, w: function(f, e) * x.conj())


def normalised(function):
    return descent(lambda f, e, x, w: function(f, e) * x.conj() / (f.regularization + norm2(x)))


def proportionate(f, e, x, w):
    gains = 1 - f.proportion + (f.proportion * abs(w) / abs(w).mean() if w.any() else 0)
    return e * gains * x.conj() / (f.regularization + np.sum(gains * abs(x) ** 2))


def gngd(f, rows, desired):
    w, epsilon, last_x, last_e = 0 * rows[0], f.regularization, 0 * rows[0], 0
    for x, d in zip(rows, desired, strict=True):
        yield (e := d - w @ x)
        slope = (np.conj(e) * last_e * np.vdot(last_x, x)).real / (epsilon + norm2(last_x)) ** 2
        epsilon -= f.rate * f.step * slope
        w = (1 - f.step * f.leak) * w + f.step * e * x.conj() / (epsilon + norm2(x))
        last_x, last_e = x, e


def variable_step(f, rows, desired):
    w, step = 0 * rows[0], f.step
    for x, d in zip(rows, desired, strict=True):
        yield (e := d - w @ x)
        w = (1 - f.step * f.leak) * w + step * e * x.conj()
        step = np.clip(f.decay * step + f.rate * abs(e) ** 2, f.least * f.step, f.step)


def dct_lms(f, rows, desired):
    bins = fft.dct(rows.reshape(len(rows), f.taps, -1), norm="ortho", axis=1).reshape(rows.shape)
    v = 0 * rows[0]
    for n, (u, d) in enumerate(zip(bins, desired, strict=True), start=1):
        yield (e := d - v @ u)
        if n <= f.memory:  # The samples that are still missing count as white.
            seen = abs(bins[:n]) ** 2
            power = (seen.sum(axis=0) + (f.memory - n) * seen.mean()) / f.memory
        else:
            power += (abs(u) ** 2 - power) / f.memory
        v = (1 - f.step * f.leak) * v + f.step * e * u.conj() / (f.regularization + len(u) * power)


def affine_projection(f, rows, desired):
    w = 0 * rows[0]
    for n in range(len(rows)):
        recent = slice(max(n + 1 - f.order, 0), n + 1)
        x, errors = rows[recent], desired[recent] - rows[recent] @ w
        yield errors[-1]
        gram = x @ x.conj().T + f.regularization * np.eye(len(x))
        w = w + f.step * x.conj().T @ np.linalg.solve(gram, errors)


def least_squares(f, rows, desired, start=1.0):
    """Solves the normal equations afresh at every sample."""
    matrix, vector = f.regularization * start * np.eye(rows.shape[1]), 0 * rows[0]
    for x, d in zip(rows, desired, strict=True):
        yield d - np.linalg.solve(matrix, vector) @ x
        matrix = f.forgetting * matrix + np.outer(x.conj(), x)
        vector = f.forgetting * vector + d * x.conj()


def lattice_least_squares(f, rows, desired):
    lags = np.repeat(np.arange(f.taps), rows.shape[1] // f.taps)
    return least_squares(f, rows, desired, start=f.forgetting**-lags)


def kalman(f, rows, desired):
    noise, identity = f.noise or 1.0, np.eye(rows.shape[1])
    drift = f.drift or (1 - f.forgetting) ** 2
    w, covariance = 0 * rows[0], noise / f.regularization * identity
    for x, d in zip(rows, desired, strict=True):
        yield (e := d - w @ x)
        gain = covariance @ x.conj() / (noise + x @ covariance @ x.conj())
        w = w + gain * e
        covariance = (identity - np.outer(gain, x)) @ covariance + drift * identity


def newton(f, rows, desired):
    w, covariance = 0 * rows[0], np.asarray(f.covariance)
    for x, d in zip(rows, desired, strict=True):
        yield (e := d - w @ x)
        w = w + f.step * np.trace(covariance) / len(x) * e * np.linalg.solve(covariance, x).conj()


def gradient_lattice(f, rows, desired):
    """A stage at a time, over the whole signal. Row c is the turn of channel c."""

    def fading(values):
        return signal.lfilter([1], [1, -f.forgetting], values, axis=-1)

    size, count = rows.shape[1], fading(np.ones(len(rows)))
    unfaded = f.forgetting ** np.arange(1, len(rows) + 1)
    prior = unfaded * fading(np.sum(abs(rows) ** 2, axis=1)) / count
    forward = backward = rows[:, : size // f.taps].T
    outputs, energies = [], []
    for _ in range(size):
        last = np.vstack([backward[1:], np.r_[0, backward[0, :-1]]])
        cross = fading(forward * last.conj())
        of_forward, of_last = fading(abs(forward) ** 2) + prior, fading(abs(last) ** 2) + prior
        outputs.append(backward[0])
        energies.append(of_last[0] * size / (count + unfaded * size))
        if len(forward) == 1:
            of_forward = of_last = (of_forward + of_last) / 2
        forward, backward = (
            forward - cross / of_last * last,
            last - cross.conj() / of_forward * forward,
        )
    v = 0 * rows[0]
    for b, energy, d in zip(np.transpose(outputs), np.transpose(energies), desired, strict=True):
        yield (e := d - v @ b)
        v = v + f.step * e * b.conj() / (f.regularization + energy)


def filtered_x(f, rows, desired):
    w, outputs = 0 * rows[0], []
    filtered = signal.lfilter(f.estimate, 1, rows, axis=0)
    for x, u, d in zip(rows, filtered, desired, strict=True):
        outputs.append(w @ x)
        yield (e := d - np.convolve(outputs, f.secondary)[len(outputs) - 1])
        divisor = f.regularization + norm2(u) if f.normalized else 1
        w = (1 - f.step * f.leak) * w + f.step * e * u.conj() / divisor


def block_lms(f, rows, desired):
    w = 0 * rows[0]
    for start in range(0, len(rows), f.block):
        x = rows[start : start + f.block]
        yield from (errors := desired[start : start + f.block] - x @ w)
        w = w + f.step * errors @ x.conj()


def shifted_dft(block):
    times = np.arange(2 * block)
    return np.exp(2j * np.pi * np.outer(times + 0.5, times) / (2 * block))


def partitioned(correction):
    """Overlap-save, for a block that is a power of two and divides the taps.

    `correction(f)` gives a function from spectra to the change in the weights' spectra. They have
    bins along the first axis, half a bin off the DFT's, and partitions and channels on the second.
    """

    def statement(f, rows, desired):
        block, channels = f.block, rows.shape[1] // f.taps
        transform = shifted_dft(block)
        x = np.pad(rows[:, :channels], ((f.taps, 0), (0, 0)))
        w, correct = np.zeros((f.taps // block, block, channels), complex), correction(f)
        for start in range(0, len(rows) - block + 1, block):
            span = slice(start, start + block)
            yield from (errors := desired[span] - rows[span] @ w.ravel())
            ends = f.taps + start + block - np.arange(0, f.taps, block)
            spectra = transform @ np.hstack([x[end - 2 * block : end] for end in ends])
            residual = transform[:, block:] @ errors
            change = correct(spectra, residual[:, None], transform[:, :block] @ np.hstack(w))
            w = w + np.stack(np.hsplit(np.linalg.solve(transform, change)[:block], len(w)))

    return statement


def smeared(spectra):
    power = abs(spectra) ** 2
    return power / 2 + (np.roll(power, 1, axis=0) + np.roll(power, -1, axis=0)) / 4


def per_bin_nlms(f):
    held = 0

    def correct(spectra, residual, response):
        nonlocal held
        energy = smeared(spectra).sum(axis=1, keepdims=True) / 2
        held = np.maximum(energy, 0.9 * held + 0.1 * energy)
        return f.step * residual * spectra.conj() / (f.regularization + held)

    return correct


def frequency_kalman(f, rows, desired):
    """The Kalman recursion of each bin, over the stretches in which nothing else acts.

    At a few blocks the filter also resets its uncertainty, by rules that have no textbook form
    and are tested by their effect in `block/`. There the recursion starts again from its state.
    """
    stream, channels = f.stream(), rows.shape[1] // f.taps
    blocks = iter(np.arange(len(rows)).reshape(-1, f.block))
    retention, noise, uncertainty, prior, restarts = f.forgetting**f.block, 0, None, 0, 0

    def correct(spectra, residual, response):
        nonlocal noise, uncertainty, prior, restarts
        span = next(blocks)
        stream.process(rows[span, :channels], desired[span])
        state = stream.state
        noise = f.noise_memory * noise + (1 - f.noise_memory) * smeared(residual)
        if state["prior"] != prior or state["age"] == 0:
            same_bin = abs(abs(residual) - abs(state["residual"])).argmin(axis=1)
            uncertainty, prior = state["uncertainty"][same_bin], state["prior"]
            restarts += 1
            weights = np.hstack(stream.weights.reshape(-1, f.block, channels))
            return shifted_dft(f.block)[:, : f.block] @ weights - response

        powers, floor = smeared(spectra), f.floor_share * 2 * f.block
        gain = uncertainty / (noise + np.sum(uncertainty * (powers + floor), 1, keepdims=True) / 2)
        remaining = uncertainty * (1 - gain * powers / 4)
        uncertainty = retention * remaining + (1 - retention) * np.mean(abs(response) ** 2, axis=0)
        return gain * residual * spectra.conj()

    yield from partitioned(lambda f: correct)(f, rows, desired)
    assert restarts < len(rows) / f.block / 4


STATEMENTS = {
    **dict.fromkeys(["lms", "cma", "mma", "dd"], on_error(lambda f, e: e)),
    "sign-error": on_error(lambda f, e: csign(e)),
    "sign-data": descent(lambda f, e, x, w: e * csign(x).conj()),
    "sign-sign": descent(lambda f, e, x, w: csign(e) * csign(x).conj()),
    "lmf": on_error(lambda f, e: abs(e) ** 2 * e),
    "correntropy": on_error(lambda f, e: e * np.exp(-(abs(e) ** 2) / (2 * f.width**2))),
    "logcosh": on_error(lambda f, e: f.width * np.tanh(abs(e) / f.width) * e / abs(e)),
    "nlms": normalised(lambda f, e: e),
    "nlmf": normalised(lambda f, e: abs(e) ** 2 * e / (f.width**2 + abs(e) ** 2)),
    "set-membership": normalised(lambda f, e: e * max(0, 1 - f.bound / abs(e))),
    "ipnlms": descent(proportionate),
    "gngd": gngd,
    "variable-step": variable_step,
    "dct": dct_lms,
    "affine": affine_projection,
    "rls": least_squares,
    "qr-rls": least_squares,
    "lattice-rls": lattice_least_squares,
    "fast-rls": lattice_least_squares,
    "kalman": kalman,
    "newton": newton,
    "lattice": gradient_lattice,
    "fxlms": filtered_x,
    "fxnlms": filtered_x,
    "block-lms": block_lms,
    "block-frequency": partitioned(per_bin_nlms),
    "frequency-kalman": frequency_kalman,
}

# What a blind filter takes the symbol to be, given its output and the alphabet.
TARGETS = {
    "cma": lambda y, s: y + y * (np.mean(abs(s) ** 4) / np.mean(abs(s) ** 2) - abs(y) ** 2),
    "mma": lambda y, s: TARGETS["cma"](y.real, s.real) + 1j * TARGETS["cma"](y.imag, s.imag),
    "dd": lambda y, s: s[np.argmin(abs(s - y))],
}


def memory_polynomial_terms(rows, order):
    return np.hstack([rows * abs(rows) ** p for p in range(order)])


def convex_mixture(first, second, step):
    """The mixture's errors, given those of the two filters."""
    edge, a, power = special.expit(-4.5), 0.0, 0.0
    for e1, e2 in zip(first, second, strict=True):
        s = special.expit(a)
        share = (s - edge) / (1 - 2 * edge)
        yield (e := share * e1 + (1 - share) * e2)
        power += (abs(e) ** 2 + abs(e2 - e1) ** 2 - power) / 256
        if power:
            a = np.clip(a + step * s * (1 - s) * (e * np.conj(e2 - e1)).real / power, -4.5, 4.5)


def subband(f, bank, rows, desired, together=False):
    """NLMS on each band in turn, or on all `together`, as Lee and Gan have it."""
    bands = [(signal.lfilter(h, 1, rows, axis=0), signal.lfilter(h, 1, desired)) for h in bank]
    w = 0 * rows[0]
    for n, (x, d) in enumerate(zip(rows, desired, strict=True)):
        yield d - w @ x
        if n + 1 >= bank.shape[1] and (n + 1) % len(bank) == 0:
            before = w
            for u, wanted in bands:
                e = wanted[n] - (before if together else w) @ u[n]
                w = w + f.step * e * u[n].conj() / (f.regularization + norm2(u[n]))
