import subprocess
import sys

import numpy as np
import pytest
from scipy.signal import lfilter

from adaptlab import files
from adaptlab.cli import main

U = np.random.default_rng(0).normal(size=400)
Y = lfilter([1, 2, 3], 1, U)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    heading = "time,<script>$\\bad$,[red]y[/red]"
    np.savetxt("a.csv", np.c_[np.arange(400) / 50, U, Y], "%.9g", ",", header=heading, comments="")
    return tmp_path


def test_help_and_version_load_no_numerical_library():
    program = (
        "import sys; from adaptlab.cli import main; main(['--version']); main([]);"
        "sys.exit(len({'numpy', 'numba', 'scipy', 'matplotlib'} & set(sys.modules)))"
    )
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert done.stdout.startswith("adaptlab ")
    assert all(name in done.stdout for name in ("identify", "predict", "equalize"))


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("identfy", "No such command"),
        ("identify a.csv:2", "Missing argument"),
        ("predict a.csv:2 --taps many", "'--taps'"),
        ("predict a.csv:2 --taps 0", "at least 1"),
        ("predict a.csv:2 --rate nan", "finite"),
        ("predict missing.wav", "no file missing.wav"),
        ("predict .", "not an ordinary file"),
        ("predict a.csv", "3 ([red]y[/red])"),
        ("predict a.csv:2 -o a.csv", "also an input"),
        ("predict a.csv:2 -o b.csv --report b.pdf", "end its name with .html"),
        ("predict a.csv:2 -o b.csv --filter lms --taps 20 --step 5", "diverged"),
    ],
)
def test_a_refusal_is_one_line_and_writes_nothing(capsys, folder, line, words):
    assert main(line.split()) in (1, 2)
    printed = capsys.readouterr()
    (message,) = (line for line in printed.err.splitlines() if "compiling" not in line)
    assert words in message
    assert not printed.out
    assert [path.name for path in folder.iterdir()] == ["a.csv"]


def test_an_interrupt_exits_130(monkeypatch):
    def interrupt(*arguments, **options):
        raise KeyboardInterrupt

    monkeypatch.setattr(files, "read_signal", interrupt)
    assert main(["predict", "a.csv:2"]) == 130
