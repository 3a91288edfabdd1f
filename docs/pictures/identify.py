"""Draws docs/images/identify.png."""

from pathlib import Path

import numpy as np
from scipy.signal import lfilter

import adaptlab as al
from adaptlab.report import style

rng = np.random.default_rng(0)
power, plant = np.repeat(rng.uniform(0, 100, 30), 20), ([0, 0, 0, 0.012], [1, -0.98])
temperature = 21 + lfilter(*plant, power) + rng.normal(0, 0.3, 600)
model = al.identify(power, temperature)

with style.figure(width=8.4, height=3.0) as drawing:
    panels = drawing.subplot_mosaic("oos;oos;iis")
    log, drive, step = panels["o"], panels["i"], panels["s"]
    log.plot(temperature, color=style.GREY, label="measured")
    log.plot(model.fitted, linewidth=1, label="model")
    log.axvspan(600 - model.held_out, 600, color=style.SKY, alpha=0.15, lw=0, label="held out")
    log.set(title="The log", ylabel="Temperature (°C)", xlim=(0, 600), xticklabels=[])
    log.legend(loc="lower center", ncols=3)
    drive.plot(power, color=style.VERMILION)
    drive.set(xlabel="Time (s)", ylabel="Power (%)", xlim=(0, 600))
    step.plot(lfilter(*plant, np.ones(300)), color=style.GREY, linewidth=3, label="true")
    step.plot(model.weights[:300].cumsum(), linewidth=1, label="model")
    step.set(title="Step response", xlabel="Time (s)", ylabel="°C for 1% of power")
    step.legend()
    drawing.savefig(Path(__file__).parents[1] / "images" / "identify.png", dpi=110)
