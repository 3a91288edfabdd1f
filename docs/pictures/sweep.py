"""Draws docs/images/sweep.png."""

from pathlib import Path

import numpy as np

import adaptlab as al
from adaptlab.report import style

scenario = al.Scenario(al.White(), plant=np.ones(16) / 4, noise=0.01)
found = al.sweep(al.LMS(16), scenario, step=[0.002, 0.005, 0.01, 0.02, 0.04, 0.08], rng=0)
with style.figure(width=6.4, height=3.0) as drawing:
    found.plot(drawing.add_subplot())
    drawing.savefig(Path(__file__).parents[1] / "images" / "sweep.png", dpi=110)
