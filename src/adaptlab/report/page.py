"""HTML pages that are one file, work offline and run no script."""

import base64
import io
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Self

import jinja2
import numpy as np
import soundfile
from matplotlib.figure import Figure

from adaptlab.checks import Array
from adaptlab.files import Signal
from adaptlab.files.atomic import PAGE_SUFFIXES, PathLike, check_outputs, write_text
from adaptlab.files.frames import Frames
from adaptlab.report.style import styled
from adaptlab.results import Summary

PLAYER_SECONDS = 30
PLAYABLE_RATES = (3000, 192_000)


class Page:
    """Parts appear in the order in which they are added. All text is escaped."""

    def __init__(self, title: str, subtitle: str = "") -> None:
        self._title, self._subtitle = title, subtitle
        self._parts: list[dict[str, Any]] = []

    def heading(self, text: str) -> Self:
        return self._add("heading", text=text)

    def paragraph(self, text: str) -> Self:
        return self._add("paragraph", text=text)

    def summary(self, result: Summary) -> Self:
        caption = "" if result.title() == self._title else result.title()
        return self._add("summary", caption=caption, rows=result.rows())

    def table(
        self, columns: Sequence[str], rows: Iterable[Sequence[object]], caption: str = ""
    ) -> Self:
        return self._add("table", columns=columns, rows=list(rows), caption=caption)

    def figure(self, drawing: Figure, caption: str = "") -> Self:
        image = io.BytesIO()
        with styled():
            drawing.savefig(image, format="png", dpi=170)
        return self._add("figure", data=_base64(image), caption=caption)

    def audio(self, sounds: Mapping[str, Array | Frames], rate: float) -> Self:
        """A player for the start of each sound. They share one gain, so loudness compares."""
        if not PLAYABLE_RATES[0] <= rate <= PLAYABLE_RATES[1]:
            return self.paragraph(f"Browsers do not play sound sampled at {rate:g} Hz.")
        frames = round(PLAYER_SECONDS * rate)
        clips = {label: np.asarray(sound[:frames]) for label, sound in sounds.items()}
        clips = {label: clip.reshape(len(clip), -1)[:, :2] for label, clip in clips.items()}
        clips = {label: clip - clip.mean(axis=0) for label, clip in clips.items()}
        peak = max(abs(clip).max() for clip in clips.values()) or 1.0
        players = {}
        for label, clip in clips.items():
            sound = io.BytesIO()
            soundfile.write(sound, 0.9 * clip / peak, round(rate), "PCM_16", format="WAV")
            players[label] = _base64(sound)
        cut = any(len(sound) > frames for sound in sounds.values())
        caption = f"The first {PLAYER_SECONDS} seconds. " * cut + "All players share one gain."
        return self._add("audio", players=players, caption=caption)

    def html(self) -> str:
        templates = jinja2.Environment(
            loader=jinja2.PackageLoader("adaptlab.report"),
            autoescape=True,
            trim_blocks=True,
            undefined=jinja2.StrictUndefined,
        )
        template = templates.get_template("page.html")
        return template.render(title=self._title, subtitle=self._subtitle, parts=self._parts)

    def save(self, path: PathLike) -> None:
        check_outputs(path, suffixes=PAGE_SUFFIXES)
        write_text(path, self.html())

    def _add(self, kind: str, **content: object) -> Self:
        self._parts.append({"kind": kind, **content})
        return self


def label(signal: Signal[Any]) -> str:
    """The file and the columns that a signal came from."""
    names = ", ".join(signal.names) if len(signal.names) <= 8 else f"{len(signal.names)} channels"
    return signal.path.name if names == signal.path.stem else f"{signal.path.name} ({names})"


def with_players(page: Page, source: Signal[Any], sounds: Mapping[str, Array | Frames]) -> Page:
    """The page with a player for each of `sounds`, if `source` is a sound file."""
    if source.is_sound and source.rate and not any(map(np.iscomplexobj, sounds.values())):
        page.heading("Listen").audio(sounds, source.rate)
    return page


def _base64(content: io.BytesIO) -> str:
    return base64.b64encode(content.getvalue()).decode()
