"""Symbol alphabets: deciding on them, and telling which one is in use."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy.special

from adaptlab.checks import Array
from adaptlab.dsp.level import power
from adaptlab.filters import constellation

REAL = ("bpsk", "pam4", "pam8")
COMPLEX = ("qpsk", "psk8", "qam16", "qam64")
"""What a blind equaliser tells apart. Training symbols can show the rarer ones too."""
RARE = ("psk16", "pam16", "qam256", "qam1024")


@dataclass(frozen=True)
class Alphabet:
    """A constellation at unit power. The user's symbols are `offset + gain * points`."""

    name: str
    gain: complex = 1.0
    offset: complex = 0.0

    @cached_property
    def points(self) -> Array:
        return constellation(self.name)

    @property
    def is_real(self) -> bool:
        return not np.iscomplexobj(self.points)

    @cached_property
    def spacing(self) -> float:
        return float(abs(self.points[1:] - self.points[0]).min())

    @property
    def symmetry(self) -> int:
        """How many rotations map it onto itself. That power of the symbols has a mean."""
        orders = range(2, len(self.points) + 1)
        return next(m for m in orders if abs(np.mean(self.points**m)) > 1e-6)

    def decide(self, values: Array) -> Array:
        """The nearest points."""
        count = len(self.points)
        side = count if self.is_real else round(count**0.5)

        def level(part: Array) -> Array:
            steps = np.clip(part / self.spacing + side / 2, 0, side - 1)
            return np.asarray(steps.astype(int))

        if self.is_real:
            nearest = level(values.real)
        elif np.isclose(self.points[0], 1):  # Only PSK starts there.
            nearest = np.rint(np.angle(values) * count / (2 * np.pi)).astype(int)
        else:
            nearest = side * level(values.real) + level(values.imag)
        return np.asarray(self.points[nearest])

    def error_rate(self, mse: Array) -> Array:
        """The share of wrong decisions, from their mean squared distance to the output.

        It assumes Gaussian noise. Wrong decisions look nearer than the true symbols are, which is
        allowed for, but pure noise still gives only 10 to 30%.
        """
        gaps = abs(self.points[:, None] - self.points)
        neighbours = np.isclose(gaps, self.spacing).sum() / len(self.points)
        margins = np.geomspace(10, 1, 200)  # Half the spacing, in standard deviations.
        deviations, tails = self.spacing / 2 / margins, scipy.special.ndtr(-margins)
        overshoots = np.exp(-(margins**2) / 2) / np.sqrt(2 * np.pi) - margins * tails
        hidden = 2 * neighbours * self.spacing * deviations * overshoots
        apparent = np.maximum.accumulate((1 if self.is_real else 2) * deviations**2 - hidden)
        # An equaliser of least mean square error shrinks its output, and the noise with it.
        noise = mse / np.maximum(1 - mse, 0.1)
        return np.asarray(np.exp(np.interp(noise, apparent, np.log(neighbours * tails))))

    def likelihood(self, values: Array) -> float:
        """The mean log density of the points in Gaussian noise of the best-fitting variance."""
        distances = abs(values[:, None] - self.points) ** 2
        dimensions = 1 if self.is_real else 2
        least = max(distances.min(axis=1).mean(), 1e-12) / dimensions
        variances = least * np.array([1, 1.3, 1.8])
        mixtures = scipy.special.logsumexp(-distances / (2 * variances[:, None, None]), axis=2)
        densities = mixtures.mean(axis=1) - dimensions / 2 * np.log(variances)
        return float(densities.max() - np.log(len(self.points)))

    def to_user(self, values: Array) -> Array:
        return np.asarray(self.offset + self.gain * values)

    def from_user(self, values: Array) -> Array:
        standard = (values - self.offset) / self.gain
        return np.asarray(standard.real if self.is_real else standard)


def recognize(symbols: Array, name: str | None) -> Alphabet:
    """The alphabet of known symbols, in whatever scale, rotation or offset they are written."""
    distinct = np.unique(symbols[:4096])
    middle = (distinct.real.min() + distinct.real.max()) / 2
    if np.iscomplexobj(distinct):
        middle += 1j * (distinct.imag.min() + distinct.imag.max()) / 2
    for candidate in [name] if name else (*REAL[:2], *COMPLEX, *REAL[2:], *RARE):
        points = constellation(candidate)
        if np.iscomplexobj(points) and not np.iscomplexobj(symbols):
            continue
        for offset in (0.0, middle):
            centred = distinct - offset
            level = power(symbols - offset) ** 0.5
            gains = centred[abs(centred).argmax()] / points[points != 0]
            gains = gains[abs(abs(gains) / level - 1) < 0.25]
            if name and 2 * len(distinct) <= len(points):
                # A few points fit at many angles: QPSK lies on the middle ring of 16-QAM too.
                gains = gains[abs(np.sin(4 * np.angle(gains))) < 0.05]
            for gain in gains[np.argsort(abs(np.angle(gains)), kind="stable")]:
                alphabet = Alphabet(
                    candidate, np.real_if_close(gain).item(), np.array(offset).item()
                )
                standard = centred / gain
                if abs(standard - alphabet.decide(standard)).max() < 0.05 * alphabet.spacing:
                    return alphabet
    if name is None:
        raise ValueError("the training symbols are no constellation that is known; name one")
    return Alphabet(name, power(symbols) ** 0.5)  # A preamble with an alphabet of its own.
