import csv
import json
import subprocess
import sys
from dataclasses import dataclass

import numpy as np
import openpyxl
import pytest
import soundfile

from adaptlab import files

X = np.random.default_rng(0).uniform(-0.9, 0.9, (300, 2))
SUFFIXES = ["wav", "flac", "aiff", "w64", "csv", "tsv", "dat", "xlsx", "npy", "npz", "mat"]


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_blocks_come_back(tmp_path, suffix):
    path = tmp_path / f"a.{suffix}"
    with files.signal_writer(path, rate=44_100, names=["a", "b"]) as write:
        for block in np.split(X, [0, 1, 200]):
            write(block)
        assert not path.exists()
    choice = ":a,b" if suffix in ("csv", "tsv", "dat", "xlsx") else ""
    signal = files.read_signal(f"{path}{choice}", channels="many")
    np.testing.assert_allclose(signal.samples, X, atol=2e-7, rtol=0)
    assert signal.rate == (None if suffix == "npy" else 44_100)
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("source", ["a.wav", "a.csv:2,3", "a.npy", "a.mat", "a.cf32"])
def test_complex_signals_come_back(tmp_path, source):
    signal = X[:, 0] + 1j * X[:, 1]
    files.write_signal(tmp_path / source.split(":")[0], signal, rate=8000)
    back = files.read_signal(tmp_path / source, channels="iq").samples
    np.testing.assert_allclose(back, signal, atol=1e-7)


def test_a_loud_wav_is_not_clipped(tmp_path, capsys):
    files.write_signal(tmp_path / "loud.wav", 1000 * X, rate=8000)
    np.testing.assert_allclose(soundfile.read(tmp_path / "loud.wav")[0], 1000 * X, rtol=1e-7)
    assert "players clip" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("name", "samples", "rate", "message"),
    [
        ("a.flac", 2 * X, 8000, "would clip"),
        ("a.flac", 1e-7 * X, 8000, "round most"),
        ("a.wav", 1e9 + X, 8000, "round most"),
        ("a.wav", X, None, "needs a sampling rate"),
        ("a.wav", X, 12.5, "12.5 Hz"),
        ("a.csv", X * np.nan, None, "nan"),
        ("a.docx", X, None, "end its name with"),
    ],
)
def test_a_refusal_keeps_the_old_file(tmp_path, name, samples, rate, message):
    (path := tmp_path / name).write_text("old")
    with pytest.raises(ValueError, match=message):
        files.write_signal(path, samples, rate=rate)
    assert path.read_text() == "old"
    assert list(tmp_path.iterdir()) == [path]


def test_an_interrupt_leaves_nothing(tmp_path):
    with pytest.raises(KeyboardInterrupt), files.signal_writer(tmp_path / "a.csv"):
        raise KeyboardInterrupt
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("link", ["symlink_to", "hardlink_to", None])
def test_never_over_an_input(tmp_path, link):
    (source := tmp_path / "in.csv").write_text("1\n2\n")
    target = tmp_path / "out.csv" if link else source
    if link:
        getattr(target, link)(source)
    with pytest.raises(ValueError, match="also an input"):
        files.write_signal(target, X, inputs=[files.read_signal(f"{source}:1")])
    assert source.read_text() == "1\n2\n"


def test_replacing_keeps_the_link_and_the_mode(tmp_path):
    (private := tmp_path / "private.txt").touch(0o600)
    (link := tmp_path / "link.txt").symlink_to(private)
    files.write_text(link, "new")
    assert (link.is_symlink(), private.read_text()) == (True, "new")
    assert private.stat().st_mode & 0o777 == 0o600


def test_places_that_cannot_be_written(tmp_path):
    with pytest.raises(ValueError, match="two outputs"):
        files.check_outputs(tmp_path / "a", None, tmp_path / "." / "a")
    with pytest.raises(OSError, match="no folder"):
        files.check_outputs(tmp_path / "missing" / "a")
    with pytest.raises(OSError, match="not an ordinary file"):
        files.check_outputs(tmp_path)


def test_names_stay_text_in_spreadsheets(tmp_path):
    for name in ("a.csv", "a.xlsx"):
        files.write_signal(tmp_path / name, X, names=["=1+1", "\t@a;=b"])
    heading = (tmp_path / "a.csv").read_text().splitlines()[0]
    assert next(csv.reader([heading])) == ["'=1+1", "'@a;=b"]
    assert [c.data_type for c in openpyxl.load_workbook(tmp_path / "a.xlsx").active[1]] == ["s"] * 2
    assert np.array_equal(files.read_signal(tmp_path / "a.csv:=1+1").samples, X[:, 0])


def test_json_is_strict():
    @dataclass
    class Part:
        gain: object

    text = files.to_json({"a": np.array([1, np.nan, -np.inf]), "b": Part(np.array([1 + 2j]))})
    part = {"type": "Part", "gain": {"real": [1], "imag": [2]}}
    assert json.loads(text, parse_constant=pytest.fail) == {"a": [1, None, None], "b": part}


@pytest.mark.parametrize(
    ("name", "rate", "shape", "message"),
    [
        ("a.ogg", 250_000, {}, "at 250000 Hz"),
        ("a.flac", 2_000_000, {}, "at 2e"),
        ("a.mp3", 96_000, {}, "at 96000 Hz"),
        ("a.ogg", 8000, {"channels": 300}, "at most 255 channels"),
        ("a.mp3", 8000, {"channels": 3}, "at most 2 channels"),
        ("a.flac", 8000, {"channels": 5, "is_complex": True}, "at most 8 channels"),
        ("a.mat", None, {"length": 2**29}, "2 GiB"),
        ("a.aiff", 8000, {"length": 2**30}, "4 GiB"),
        ("a.xlsx", None, {"length": 2**20}, "rows"),
        ("a.f32", None, {"is_complex": True}, "complex"),
    ],
)
def test_a_formats_limits_are_refused_before_the_work(tmp_path, name, rate, shape, message):
    with pytest.raises(ValueError, match=message):
        files.check_job_outputs(tmp_path / name, None, rate, [], **shape)
    names = ["x"] * shape.get("channels", 1)
    others = {key: value for key, value in shape.items() if key != "channels"}
    with (
        pytest.raises(ValueError, match=message),
        files.signal_writer(tmp_path / name, rate=rate, names=names, **others),
    ):
        pytest.fail("the work began")


FULL_DISK = """
import os, resource, sys
import numpy as np
from adaptlab import files

def write(path, seed):
    files.write_signal(path, np.random.default_rng(seed).uniform(-0.5, 0.5, 3000), rate=16_000)

unlimited = resource.getrlimit(resource.RLIMIT_FSIZE)
for path in sys.argv[1:]:
    write(path, 1)
    size = os.path.getsize(path)
    write(path, 0)
    old = open(path, "rb").read()
    for room in (size - 100, size // 2, 0):
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, unlimited[1]))
        try:
            write(path, 1)
        except OSError as error:
            assert open(path, "rb").read() == old, path
        else:
            sys.exit(f"{path} was written in {room} of {size} bytes")
        resource.setrlimit(resource.RLIMIT_FSIZE, unlimited)
"""


def test_a_full_disk_keeps_the_old_file(tmp_path):
    pytest.importorskip("resource")
    names = [f"a.{suffix}" for suffix in (*SUFFIXES, "f32", "f64", "ogg", "mp3", "caf")]
    command = [sys.executable, "-B", "-c", FULL_DISK, *names]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "Traceback" not in done.stderr
    assert {path.name for path in tmp_path.iterdir()} == set(names)
