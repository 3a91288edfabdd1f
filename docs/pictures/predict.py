"""Draws docs/images/predict.png."""

from pathlib import Path

import numpy as np

import adaptlab as al
from adaptlab.report import style

rng = np.random.default_rng(0)
months = np.arange(84)
sales = np.tile(rng.uniform(50, 150, 12), 7) + 0.8 * months + 6 * rng.normal(size=84)
outlook = al.predict(sales[:72], ahead=12)

with style.figure(width=8.4, height=2.8) as drawing:
    axes, red = drawing.subplots(), style.VERMILION
    axes.plot(months[:72], sales[:72], label="known")
    axes.plot(months[72:], outlook.forecast, color=red, label="forecast")
    band = outlook.lower, outlook.upper
    axes.fill_between(months[72:], *band, color=red, alpha=0.2, lw=0, label="95% interval")
    axes.plot(months[72:], sales[72:], ".", color=style.INK, label="what came")
    axes.set(xlabel="Month", ylabel="Sales")
    axes.legend(ncols=4)
    drawing.savefig(Path(__file__).parents[1] / "images" / "predict.png", dpi=110)
