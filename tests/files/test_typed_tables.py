"""Parquet and array files are read as the same table is in text."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest
import scipy.io
import soundfile

from adaptlab.files import read_signal

V = np.random.default_rng(0).normal(size=40).round(4)
DAYS = pd.date_range("2024-01-20", periods=40)


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(
    "index",
    [
        pd.RangeIndex(0, 160, 4, name="time_ms"),
        pd.Index(np.arange(40) / 8, name="t"),
        pd.RangeIndex(40),
        pd.CategoricalIndex(DAYS.strftime("%d %b %Y"), name="when"),
        pd.Index(DAYS.strftime("%Y%m%d").astype(int), name="date"),
        pd.Index(DAYS.date, name="when"),
        *(
            pd.period_range("2019-12-30", periods=40, freq=f, name="when")
            for f in ("M", "Q", "D", "h", "min", "s")
        ),
    ],
    ids=lambda index: f"{index.dtype}-{index.name}",
)
def test_parquet_is_read_as_csv_is(tmp_path, index, order):
    frame = pd.DataFrame({"v": V}, index)[::order]
    frame.to_parquet(tmp_path / "a.parquet")
    frame.rename_axis(index.name or "index").to_csv(tmp_path / "a.csv")
    typed, text = read_signal(tmp_path / "a.parquet"), read_signal(tmp_path / "a.csv")
    assert typed.samples.tolist() == text.samples.tolist() == V.tolist()
    assert typed.rate == text.rate
    assert index.name is None or typed.time.values.tolist() == text.time.values.tolist()


@pytest.mark.filterwarnings("ignore::FutureWarning")  # Of business days.
@pytest.mark.parametrize("frequency", ["Y", "W", "B", "ms"])
def test_periods_start_when_pandas_says(tmp_path, frequency):
    periods = pd.period_range("1999-12-30", periods=40, freq=frequency)
    pd.DataFrame({"v": V}, periods)[::-1].to_parquet(tmp_path / "a.parquet")
    starts = [period.start_time.timestamp() for period in periods]
    assert read_signal(tmp_path / "a.parquet").time.values == pytest.approx(starts, abs=1e-6)


def test_periods_are_known_before_pandas_is_loaded(tmp_path):
    periods = pd.period_range("2020-01-01", periods=40, freq="D")
    pd.DataFrame({"v": V}, periods).to_parquet(path := tmp_path / "a.parquet")
    program = f"from adaptlab.files import read_signal as r; print(1 / r({str(path)!r}).rate)"
    printed = subprocess.run([sys.executable, "-c", program], capture_output=True, check=True)
    assert float(printed.stdout) == pytest.approx(86_400)


@pytest.mark.parametrize("source", ["time_ms", "t", "Time (us)", "t:time=min"])
def test_a_duration_has_its_own_unit_whatever_its_name(tmp_path, source):
    name, _, hint = source.partition(":")
    times = pd.to_timedelta(4 * np.arange(40), "ms")
    pd.DataFrame({name: times, "v": V}).to_parquet(path := tmp_path / "a.parquet")
    assert read_signal(f"{path}:{hint}").rate == pytest.approx(250)


def test_text_in_parquet_is_read_as_in_a_text_file(tmp_path):
    dates = pa.array(list(DAYS.strftime("%d/%m/%Y")[::-1]))
    if int(pa.__version__.split(".")[0]) > 20:  # Earlier versions cannot write the type.
        dates = dates.cast(pa.string_view())
    numbers = [str(value).replace(".", ",") for value in V[::-1]]
    table = pa.table({"when": dates, "v": numbers, "more": [[1]] * 40, "raw": [b"\xff"] * 40})
    pyarrow.parquet.write_table(table, path := tmp_path / "a.parquet")
    assert np.array_equal(read_signal(path).samples, V)
    pyarrow.parquet.write_table(pa.table({"sensor": ["a", "b"] * 20, "v": V}), path)
    with pytest.raises(ValueError, match="long-format"):
        read_signal(path)


@pytest.mark.parametrize("times", [DAYS.to_numpy(), np.arange(40).astype("m8[D]")])
def test_the_dates_of_numpy(tmp_path, times):
    np.savez(path := tmp_path / "a.npz", when=times[::-1], v=V[::-1])
    signal = read_signal(f"{path}:1")
    assert (signal.samples.tolist(), signal.rate) == (V.tolist(), pytest.approx(1 / 86_400))


SAVERS = {
    "csv": np.savetxt,
    "npy": np.save,
    "mat": lambda path, values: scipy.io.savemat(path, {"v": values}),
    "parquet": lambda path, values: pd.DataFrame({"v": values}).to_parquet(path),
}


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("suffix", SAVERS)
def test_every_table_has_the_same_marks_for_no_value(tmp_path, suffix, dtype):
    SAVERS[suffix](path := tmp_path / f"a.{suffix}", np.r_[V, -999.9, 0.3].astype(dtype))
    for hint, gaps in {"": [40], "missing=0.3": [41], "missing=none": []}.items():
        samples = read_signal(f"{path}:{hint}", gaps=True).samples
        assert np.flatnonzero(np.isnan(samples)).tolist() == gaps
    with pytest.raises(ValueError, match=r"row 41, column 1 holds -999\.9, a mark for no value"):
        read_signal(path)


@pytest.mark.parametrize(
    "source", ["a.npy:header=2", "a.wav:missing=0", "a.wav:time=ms", "a.csv:time=ms"]
)
def test_a_hint_that_cannot_be_obeyed_is_refused(tmp_path, source):
    np.save(tmp_path / "a.npy", V)
    soundfile.write(tmp_path / "a.wav", V / 9, 8000)
    pd.DataFrame({"v": V}, DAYS).to_csv(tmp_path / "a.csv")
    with pytest.raises(ValueError, match="does not apply"):
        read_signal(tmp_path / source)
