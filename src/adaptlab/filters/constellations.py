"""Symbol alphabets, at unit mean power."""

import math
import re
from typing import Any

import numpy as np

from adaptlab.checks import Array
from adaptlab.compiled.lanes import Value
from adaptlab.compiled.primitives import abs2, where

_ALIASES = {"bpsk": "pam2", "binary": "pam2", "qpsk": "qam4"}
_MAX_POINTS = 1024


def constellation(name: str) -> Array:
    """The points of "bpsk", "qpsk", or of "pam4", "psk8", "qam16" and their like.

    Parameters
    ----------
    name : str
        "16-QAM" is read as "qam16". PAM is real; QAM must be square.

    Returns
    -------
    ndarray
        The points, at unit mean power.

    Examples
    --------
    >>> al.constellation("bpsk")
    array([-1.,  1.])
    """
    plain = re.sub(r"^(\d+)([a-z]+)$", r"\2\1", re.sub(r"[-_ ]", "", str(name).lower()))
    match = re.fullmatch(r"(pam|psk|qam)(\d+)", _ALIASES.get(plain, plain))
    family, order = (match[1], int(match[2])) if match else ("", 0)
    side = round(order**0.5) if family == "qam" else order
    if not 2 <= order <= _MAX_POINTS or (family == "qam" and side**2 != order):
        raise ValueError(
            f"unknown constellation {name!r}: use bpsk, qpsk, pamN, pskN or a square qamN, "
            f"with N up to {_MAX_POINTS}"
        )
    points: Array = np.linspace(1 - side, side - 1, side)
    if family == "qam":
        points = (points[:, None] + 1j * points).ravel()
    elif family == "psk" and order > 2:
        points = np.exp(2j * np.pi * np.arange(order) / order)
    normalised: Array = points / np.sqrt(np.mean(abs(points) ** 2))
    return normalised


def nearest(value: Value, symbols: Array) -> Value:
    chosen, least = 0 * value, math.inf
    for symbol in symbols:
        distance = abs2(value - symbol)
        chosen, least = where(distance < least, symbol, chosen), min(distance, least)
    return chosen


class Deciding:
    """For a filter with a `constellation`: left out, BPSK if the signal is real, or else QPSK."""

    constellation: str | None
    signal: Any

    def __post_init__(self) -> None:
        super().__post_init__()  # type: ignore[misc]
        constellation(self.constellation or "bpsk")

    @property
    def symbols(self) -> Array:
        usual = "qpsk" if np.dtype(self.signal.dtype).kind == "c" else "bpsk"
        return constellation(self.constellation or usual)

    @property
    def is_complex(self) -> bool:
        return np.iscomplexobj(constellation(self.constellation or "bpsk"))
