"""The sampling rate that an instrument states above its data, or beside their first rows."""

import re
from collections.abc import Sequence
from itertools import pairwise

from adaptlab.files.axes import seconds_in
from adaptlab.files.tables.cells import EITHER_WAY, number
from adaptlab.files.timing import rounded

SETTING = re.compile(
    r"\b(?:(?P<rate>fs|sr|sampled\sat|sampl(?:e|ing)[\s_]?(?:rate|freq(?:uency)?))"
    r"|(?P<scope>delta_x|xincrement|^increment)|dt|sampl(?:e|ing)[\s_]?(?:interval|period|time))"
    r"(?:[\s_]*(?:in\s)?[(\[]?(?P<named>[a-zµμ/]+)[)\]]?)??[\s:=,;]+"
    r"(?P<value>\d+(?:[.,]\d+)?(?:e[-+]?\d+)?)(?![\d.,:]*\d)[\s,;]*(?P<unit>[a-zµμ/]*)",
    re.IGNORECASE,
)
_HERTZ = re.compile(r"([kKMGm]?)(?i:hz|sps|(?:s|sa|samples?)/s(?:ec(?:ond)?)?)")
_PREFIXES = {"": 1, "k": 1e3, "K": 1e3, "M": 1e6, "G": 1e9, "m": 1e-3}
_USUAL_RATES = [base * 2**k for base in (1, 25, 375, 11_025) for k in range(21)]


def stated_rate(rows: Sequence[Sequence[str]], mark: str | None) -> float | None:
    """The one rate that these rows state with its unit. A value follows its name, or is below."""
    texts = ["\t".join(row) for row in rows]
    texts += ["\t".join(pair) for two in pairwise(rows) for pair in zip(*two, strict=False)]
    in_seconds = any(text.startswith("Horizontal Units\ts") for text in texts)  # Tektronix
    settings = (found for text in texts for found in SETTING.finditer(text))
    rates = list(filter(None, (_rate(setting, mark, in_seconds) for setting in settings)))
    # A rate and an interval may both be stated, each with its own rounding.
    return rates[0] if rates and max(rates) < 1.001 * min(rates) else None


def _rate(setting: re.Match[str], mark: str | None, in_seconds: bool) -> float | None:
    if not re.fullmatch(EITHER_WAY, digits := setting["value"]):
        mark = "," if "," in digits else "."
    if not mark or not 0 < (value := number(digits, mark).real) < 1e30:
        return None
    unit = setting["named"] or setting["unit"]
    if hertz := _HERTZ.fullmatch(unit):
        return rounded(value * _PREFIXES[hertz[1]]) if setting["rate"] else None
    seconds = seconds_in(unit or ("s" if setting["scope"] or in_seconds else ""))
    if not seconds:
        return None
    rate = rounded(1 / (value * seconds))
    if setting["scope"] and re.fullmatch(r"0[.,]\d{6}", digits) and rate % 1:
        # LabVIEW rounds to six decimals, so that 1024 Hz becomes 0.000977.
        usual = min(_USUAL_RATES, key=lambda usual: abs(1 / usual - value))
        return usual if abs(1 / usual - value) <= 5e-7 else rounded(rate, 5e-7 / value)
    return rate
