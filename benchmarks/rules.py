"""The manual's example of a user's rule, against the built-in filter that it copies."""

import re
from pathlib import Path

import numpy as np

import adaptlab as al
from benchmarks import curves, streams
from benchmarks.race import race, race_heading


def example() -> type[al.Filter]:
    page = (Path(__file__).parent.parent / "docs" / "rules.md").read_text(encoding="utf-8")
    names = {"__name__": "rules", "al": al}
    exec(re.search(r"from adaptlab.rules import.*?return error\n", page, re.DOTALL)[0], names)
    return names["MyNLMS"]


def run() -> None:
    mine = example()
    race_heading("A user's rule, per update")
    for taps in (16, 256):
        x, d = streams.system(taps, streams.LONG)
        twin = {"NLMS": streams.ours(al.NLMS(taps, 0.5, 1e-3), x, d)}
        race(f"Stream, {taps} taps", streams.ours(mine(taps), x, d), twin, streams.same_errors)
    twin = {"NLMS": curves.ours(filter=al.NLMS(curves.TAPS, 0.5, 1e-3))}
    race("Learning curve", curves.ours(filter=mine(curves.TAPS)), twin, np.testing.assert_allclose)
