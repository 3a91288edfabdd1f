"""Draws docs/images/two-curves.png: one filter at a safe step and at a treacherous one."""

from pathlib import Path

import adaptlab as al
from adaptlab.report import style

scenario = al.Scenario(al.AR([0.9]), plant=[1, 0.5], noise=1e-3)
titles = {0.02: "Step 0.02: the two agree", 0.03: "Step 0.03: rare bursts lift the true mean"}

with style.figure(width=8.4, height=3.2) as drawing:
    for ax, (step, title) in zip(drawing.subplots(1, 2, sharey=True), titles.items(), strict=True):
        curve = al.learning_curve(al.LMS(2, step), scenario, steps=300, rng=0)
        al.plot_curve(curve, ax, label="what experiments show", details=False)
        al.plot_curve(curve.true_mean, ax, label="true mean", color=style.VERMILION)
        ax.set_title(title)
        ax.label_outer()
    drawing.savefig(Path(__file__).parents[1] / "images" / "two-curves.png", dpi=120)
