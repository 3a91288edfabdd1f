import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from matplotlib.figure import Figure
from simulation.cases import FIGURE_2, TWO_TAP_AR, independent

import adaptlab as al


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


@pytest.fixture
def ax():
    return Figure().add_subplot()


@pytest.mark.parametrize("metric", ["mse", "emse", "weight_error", "misalignment"])
def test_it_draws_both_curves_of_any_metric_on_the_given_axes(ax, metric):
    curve = al.learning_curve(*FIGURE_2, 100, rng=0)
    assert curve.plot(ax, metric=metric) is ax
    for line, each in zip(ax.lines, (curve, curve.true_mean), strict=True):
        np.testing.assert_array_equal(line.get_ydata(), getattr(each, f"{metric}_db"))
    assert legend(ax)[1:] == ["exact mean"]
    band = np.concatenate([path.vertices[:, 1] for path in ax.collections[0].get_paths()])
    assert band.max() == curve.band_db(metric).max()


def test_the_observed_curve_stays_in_view_when_the_true_mean_runs_off(ax):
    curve = al.learning_curve(*TWO_TAP_AR, 1000, rng=0)
    low, high = curve.plot(ax).get_ylim()
    assert low < curve.mse_db.min() < curve.mse_db.max() < high
    assert np.ptp(curve.mse_db) > (high - low) / 2
    assert legend(ax)[1] == "exact mean (rises to 630 dB)"


def test_several_filters_share_one_plot(ax):
    filters = [al.LMS(4, 0.02), al.NLMS(4)]
    al.learning_curves(filters, independent(4, 0.01), 100, 1000, rng=0).plot(ax, metric="emse")
    assert legend(ax) == list(map(str, filters))


def test_an_unknown_metric_is_refused(ax):
    with pytest.raises(ValueError, match="metric must be one of mse, emse"):
        al.theory.learning_curve(*FIGURE_2).plot(ax, metric="erle")


def test_a_long_curve_is_thinned_without_losing_its_bursts(ax):
    curve = al.learning_curve(al.LMS(4, 0.3), independent(4, 0.01), 50_000, 4, rng=0)
    drawn = curve.plot(ax).lines[0].get_ydata()
    assert len(drawn) < 5000
    assert (drawn.min(), drawn.max()) == (curve.mse_db.min(), curve.mse_db.max())


# Like Jupyter's backend, this one switches interactive mode on when it is first loaded.
BACKEND = """
import matplotlib
from matplotlib.backends.backend_agg import FigureCanvas
matplotlib.interactive(True)
"""
FIRST_PLOT = """
import matplotlib, adaptlab as al
font = matplotlib.rcParams["font.size"]
al.theory.learning_curve(al.LMS(1, 0.1), al.Scenario(al.White(), [1.0]), 10).plot()
assert matplotlib.is_interactive() and matplotlib.rcParams["font.size"] == font
"""


def test_a_first_plot_in_a_notebook_leaves_later_plots_showing(tmp_path):
    (tmp_path / "notebook_backend.py").write_text(BACKEND)
    environment = os.environ | {"MPLBACKEND": "module://notebook_backend"}
    subprocess.run([sys.executable, "-c", FIRST_PLOT], cwd=tmp_path, env=environment, check=True)


def test_results_print_as_text_and_as_html():
    curve = al.learning_curve(al.LMS(4, 0.05), independent(4, 0.01), 50, 1000, rng=0)
    assert "50 of 50 steps" in repr(curve)
    marked = replace(curve, verdict="e < 1 & <b>")._repr_html_()
    assert "e &lt; 1 &amp; &lt;b&gt;" in marked
