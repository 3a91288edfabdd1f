"""A study, such as a curve or a sweep, as a picture, a table, JSON or a page.

Matplotlib takes long to load, so only the methods that draw import it.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from adaptlab.files import check_outputs, fields_of, to_json, write_text
from adaptlab.files.atomic import FIGURE_SUFFIXES, PAGE_SUFFIXES, PathLike, write_csv
from adaptlab.results import Estimate, LearningCurve, Summary
from adaptlab.results.curve import Metric
from adaptlab.tuning import Sweep

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from adaptlab.report.page import Page

SUFFIXES = (*FIGURE_SUFFIXES, ".csv", ".json", *PAGE_SUFFIXES)
DRAWN_SUFFIXES = (*FIGURE_SUFFIXES, *PAGE_SUFFIXES)

Rows = Iterable[Sequence[object]]

_LEVELS = ("mse", "low", "high", "typical", "emse", "weight_error", "misalignment")
_READING = (
    "The solid line is what an average of many runs shows, in its 95% band. A dashed line is "
    "the true mean, which also counts bursts too rare for an experiment to meet."
)


@dataclass(frozen=True)
class Study:
    """A result, with the setup that gave it."""

    setup: Summary

    heading: ClassVar[str]
    caption: ClassVar[str] = _READING
    height: ClassVar[float] = 4.0

    def results(self) -> list[Summary]:
        raise NotImplementedError

    def draw(self, ax: Axes) -> None:
        raise NotImplementedError

    def table(self) -> Rows:
        """The heading and the rows of its CSV file."""
        yield "quantity", "value", "error", "method"
        for result in self.results():
            yield from estimates_of(result)

    def fields(self) -> dict[str, Any]:
        return fields_of(self.results()[0])

    def summaries(self) -> list[Summary]:
        return [self.setup, *self.results()]

    def json(self) -> str:
        return to_json(self.fields() | {"setup": self.setup.rows()})

    def figure(self) -> Figure:
        from adaptlab.report import style

        with style.figure(height=self.height) as drawing:
            self.draw(drawing.add_subplot())
        return drawing

    def page(self) -> Page:
        from adaptlab.report.page import Page

        page = Page(self.heading).figure(self.figure(), self.caption)
        self.explain(page)
        return page.summary(self.setup)

    def explain(self, page: Page) -> None:
        for result in self.results():
            page.summary(result)

    def save(self, path: PathLike) -> None:
        """Write the format that the extension names, whole or not at all."""
        check_outputs(path, suffixes=SUFFIXES)
        suffix = Path(path).suffix.lower()
        if suffix in FIGURE_SUFFIXES:
            from adaptlab.report.style import save_figure

            save_figure(self.figure(), path)
        elif suffix in PAGE_SUFFIXES:
            self.page().save(path)
        elif suffix == ".json":
            write_text(path, self.json() + "\n")
        else:
            write_csv(path, self.table())


def estimates_of(result: Summary) -> Rows:
    for name, value in fields_of(result).items():
        if isinstance(value, Estimate):
            yield name, value.value, value.error, value.method


@dataclass(frozen=True)
class CurveStudy(Study):
    curve: LearningCurve
    exact: LearningCurve | None
    metric: Metric = "mse"

    heading = "Learning curve"

    def results(self) -> list[Summary]:
        shown = self.curve.true_mean is self.exact  # Then the curve's own rows give it.
        return [self.curve, *([self.exact] if self.exact and not shown else [])]

    def draw(self, ax: Axes) -> None:
        self.curve.plot(ax, metric=self.metric, theory=self.exact)

    def fields(self) -> dict[str, Any]:
        return fields_of(self.curve) | {"steps": self.curve.steps} | self._columns()

    def table(self) -> Rows:
        columns = self._columns() | {"trusted": self.curve.trusted.astype(int)}
        yield "step", *columns
        yield from zip(range(self.curve.steps), *columns.values(), strict=True)

    def _columns(self) -> dict[str, Any]:
        columns: dict[str, Any] = {}
        for unit in ("", "_db"):
            columns |= {name + unit: getattr(self.curve, name + unit) for name in _LEVELS}
            mean = self.curve.true_mean
            columns |= {f"true_{name}{unit}": getattr(mean, name + unit) for name in _LEVELS[:3]}
            if self.exact:
                columns[f"exact_mse{unit}"] = getattr(self.exact, f"mse{unit}")
        return columns


@dataclass(frozen=True)
class SweepStudy(Study):
    sweep: Sweep

    heading = "Steady state"
    caption = "Points are simulated, with 95% bars. The dashed line is theory."

    def results(self) -> list[Summary]:
        return [self.sweep]

    def draw(self, ax: Axes) -> None:
        self.sweep.plot(ax)

    def fields(self) -> dict[str, Any]:
        return super().fields() | self._columns()

    def table(self) -> Rows:
        columns = self._columns() | {"settled": self.sweep.settled.astype(int)}
        yield self.sweep.parameter, *columns
        yield from zip(self.sweep.values, *columns.values(), strict=True)

    def _columns(self) -> dict[str, Any]:
        measures = "mse", "emse", "misadjustment"
        theory = (f"theory_{name}" for name in measures)
        names = *measures, "error", "floor", *theory, "emse_from_optimum"
        return {name: getattr(self.sweep, name) for name in names}
