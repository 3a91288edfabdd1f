"""Draws docs/images/stability-map.png, one of the figures of `adaptlab reproduce`."""

from pathlib import Path

from adaptlab.report import style
from adaptlab.report.papers.beyond import stability_map

drawing = stability_map(rng=0).figure
with style.styled():
    drawing.savefig(Path(__file__).parents[1] / "images" / "stability-map.png", dpi=110)
