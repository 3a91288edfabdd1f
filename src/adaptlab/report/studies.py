"""A curve, sweep, design, comparison or set of limits, as a picture, a table, JSON or a page."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from adaptlab.files import check_outputs, fields_of, to_json, write_text
from adaptlab.files.atomic import FIGURE_SUFFIXES, PAGE_SUFFIXES, PathLike, write_csv
from adaptlab.report import style
from adaptlab.report.page import Page
from adaptlab.report.plots import plot_comparison, plot_curve, plot_sweep
from adaptlab.results import Estimate, LearningCurve, Summary
from adaptlab.results.curve import Metric
from adaptlab.simulation import Growth
from adaptlab.tuning import Comparison, Contender, Design, StepLimits, Sweep

SUFFIXES = (*FIGURE_SUFFIXES, ".csv", ".json", *PAGE_SUFFIXES)
DRAWN_SUFFIXES = (*FIGURE_SUFFIXES, *PAGE_SUFFIXES)

Rows = Iterable[Sequence[object]]

_LEVELS = ("mse", "low", "high", "typical", "emse", "weight_error", "misalignment")
_READING = (
    "The solid line is what an average of many runs shows, in its 95% band. The dashed line is "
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
            yield from _estimates(result)

    def fields(self) -> dict[str, Any]:
        return fields_of(self.results()[0])

    def summaries(self) -> list[Summary]:
        return [self.setup, *self.results()]

    def json(self) -> str:
        return to_json(self.fields() | {"setup": self.setup.rows()})

    def figure(self) -> Figure:
        with style.figure(height=self.height) as drawing:
            self.draw(drawing.add_subplot())
        return drawing

    def page(self) -> Page:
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
            style.save_figure(self.figure(), path)
        elif suffix in PAGE_SUFFIXES:
            self.page().save(path)
        elif suffix == ".json":
            write_text(path, self.json() + "\n")
        else:
            write_csv(path, self.table())


def _estimates(result: Summary) -> Rows:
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
        plot_curve(self.curve, ax, metric=self.metric, theory=self.exact)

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
    caption = "Points are simulated, with 95% bars. The dashed line is the usual formula."

    def results(self) -> list[Summary]:
        return [self.sweep]

    def draw(self, ax: Axes) -> None:
        plot_sweep(self.sweep, ax)

    def fields(self) -> dict[str, Any]:
        return super().fields() | self._columns()

    def table(self) -> Rows:
        columns = self._columns() | {"settled": self.sweep.settled.astype(int)}
        yield self.sweep.parameter, *columns
        yield from zip(self.sweep.values, *columns.values(), strict=True)

    def _columns(self) -> dict[str, Any]:
        measures = "mse", "emse", "misadjustment"
        names = *measures, "error", "floor", *(f"theory_{name}" for name in measures)
        return {name: getattr(self.sweep, name) for name in names}


@dataclass(frozen=True)
class DesignStudy(Study):
    """The curves are needed only to draw it. `textbook` is that of the textbook's answer."""

    design: Design
    curve: LearningCurve | None = None
    textbook: LearningCurve | None = None

    heading = "Design"

    def results(self) -> list[Summary]:
        return [self.design]

    def fields(self) -> dict[str, Any]:
        name = self.design.parameter
        return {name: self.design.filter.parameters()[name]} | super().fields()

    def table(self) -> Rows:
        heading, *rows = super().table()
        name, reason = self.design.parameter, f"bound by {self.design.bound_by}"
        return [heading, (name, self.fields()[name], 0.0, reason), *rows]

    def draw(self, ax: Axes) -> None:
        if self.curve:
            plot_curve(self.curve, ax, label=f"designed: {self.curve.label}")
        if self.textbook:
            plot_curve(self.textbook, ax, label=f"textbook: {self.textbook.label}", details=False)

    def explain(self, page: Page) -> None:
        page.summary(self.design)
        if self.curve:
            page.summary(self.curve)


@dataclass(frozen=True)
class ComparisonStudy(Study):
    comparison: Comparison

    heading = "Comparison"
    height = 5.4
    caption = "What experiments show, with each filter tuned to the same misadjustment."

    def results(self) -> list[Summary]:
        return [self.comparison]

    def draw(self, ax: Axes) -> None:
        plot_comparison(self.comparison, ax)

    def fields(self) -> dict[str, Any]:
        found = self.comparison
        return super().fields() | {
            "rankings_differ": found.rankings_differ,
            "verdict": found.verdict,
        }

    def table(self) -> Rows:
        names = "misadjustment", "learning_time", "settling_time"
        yield "rank", "filter", *(name + part for name in names for part in ("", "_error"))
        for rank, each in self._ranked():
            estimates = [getattr(each, name) for name in names]
            yield rank, str(each.filter), *(x for e in estimates for x in (e.value, e.error))

    def explain(self, page: Page) -> None:
        columns = "Rank", "Filter", "Misadjustment", "Learning time", "Settling time"
        rows = [
            (rank, each.filter, *map(with_error, measures))
            for rank, each in self._ranked()
            for measures in [(each.misadjustment, each.learning_time, each.settling_time)]
        ]
        page.table(columns, rows, self.comparison.title())
        page.paragraph(
            "The learning time is the area under the transient, over its height. The settling time "
            "is the number of steps until the excess error is within 3 dB of its steady level. "
            "The ideal is LMS/Newton, which is given the input's covariance. "
            f"Least squares needs {self.comparison.least_squares}. {self.comparison.verdict}"
        )
        verdicts = [(each.filter, each.curve.verdict) for _, each in self._ranked()]
        page.table(("Filter", "Verdict"), verdicts, "How far each curve can be trusted")

    def _ranked(self) -> list[tuple[str, Contender]]:
        ranking, ideal = self.comparison.ranking, self.comparison.newton
        ranked = [(str(n) if each.matched else "none", each) for n, each in enumerate(ranking, 1)]
        return ranked + ([("ideal", ideal)] if ideal and ideal not in ranking else [])


def with_error(estimate: Estimate) -> str:
    """The value to the place of its error's second digit, or of its own fourth."""
    value, error = estimate.value, estimate.error
    if not math.isfinite(value):
        return estimate.method
    if not 0 < error < math.inf:
        return f"{'over ' * (estimate.bound == 'lower')}{value:,.6g}"
    places = max(1 - math.floor(math.log10(max(error, abs(value) / 100))), 0)
    return f"{value:,.{places}f} ± {error:,.{places}f}"


@dataclass(frozen=True)
class LimitsStudy(Study):
    limits: StepLimits
    step: float | None = None
    growth: Growth | None = None

    heading = "Step limits"
    caption = "Each bar spans the steps at which the weights converge in that sense."
    height = 2.4

    def results(self) -> list[Summary]:
        return [self.limits, *([self.growth] if self.growth else [])]

    def fields(self) -> dict[str, Any]:
        growth = self.growth and fields_of(self.growth) | {"regime": self.growth.regime}
        return super().fields() | {"step": self.step, "growth": growth}

    def table(self) -> Rows:
        heading, *_ = super().table()
        rates = _estimates(self.growth) if self.growth else []
        return [heading, *_estimates(self.limits), *((f"growth_{n}", *r) for n, *r in rates)]

    def draw(self, ax: Axes) -> None:
        names = "averaging", "mean_square", "almost_sure", "mean"
        limits: list[Estimate] = [getattr(self.limits, name) for name in names]
        bars = ax.barh(
            [name.replace("_", " ") for name in names],
            np.nan_to_num([limit.value for limit in limits], posinf=0),
            color=[style.GREEN, style.SKY, style.ORANGE, style.GREY],
            height=0.65,
        )
        ax.bar_label(bars, [with_error(limit) for limit in limits], padding=4)
        if self.step:
            ax.axvline(self.step, color=style.INK, linewidth=1, label=f"step {self.step:g}")
            ax.legend(loc="upper right")
        ax.set(xlabel="Step", title=style.literal(self.limits.title()), xmargin=0.2)
        ax.yaxis.set_inverted(True)
        ax.grid(False, axis="y")
