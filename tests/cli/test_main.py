import signal
import subprocess
import sys
import time

import numpy as np
import pytest
import soundfile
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


def test_two_clocks_are_aligned_and_the_output_keeps_its_own(capsys):
    times = 100 + np.arange(400) / 50
    for name, rows in {"u.csv": np.c_[times, U], "y.csv": np.c_[times, Y][7:]}.items():
        np.savetxt(name, rows, "%.9g", ",", header="Time (s),v", comments="")
    assert main(["identify", "u.csv", "y.csv", "--taps", "4", "-o", "response.csv"]) == 0
    assert "aligned by time" in capsys.readouterr().err
    assert files.read_signal("response.csv").samples[:3] == pytest.approx([1, 2, 3], abs=1e-3)
    assert main(["predict", "y.csv", "--taps", "2", "-o", "next.csv"]) == 0
    assert files.read_signal("next.csv").time.values == pytest.approx(times[7:], abs=1e-9)


def test_an_end_of_file_is_not_taken_for_ctrl_c(monkeypatch, capsys):
    def fail(*arguments, **options):
        raise EOFError("ran out of input")

    monkeypatch.setattr(files, "read_signal", fail)
    assert main(["predict", "a.csv:2"]) == 1
    assert capsys.readouterr().err == "adaptlab: ran out of input\n"


def test_a_ctrl_c_inside_a_finaliser_is_not_lost(monkeypatch):
    class Interrupted:
        def __del__(self):
            raise KeyboardInterrupt

    def work(*arguments, **options):
        Interrupted()
        for _ in range(2000):
            time.sleep(0.01)

    monkeypatch.setattr(files, "read_signal", work)
    usual = signal.signal(signal.SIGINT, signal.default_int_handler)
    assert main(["predict", "a.csv:2"]) == 130
    signal.signal(signal.SIGINT, usual)


def sounds(repeats):
    soundfile.write("x.wav", np.tile(U, repeats) / 20, 8000)
    soundfile.write("d.wav", np.tile(Y, repeats) / 20, 8000)


CANCEL = ["cancel", "x.wav", "d.wav", "-o", "out.wav", "--filter", "rls", "--taps"]


def test_sound_loads_no_other_formats_library():
    sounds(10)
    others = {"av", "edfio", "h5py", "jinja2", "matplotlib", "openpyxl"}
    others |= {"distributed", "pandas", "pyarrow", "scipy.io", "sigmf"}
    program = (
        f"import sys; from adaptlab.cli import main; assert not main({[*CANCEL, '8']});"
        f"loaded = {others} & set(sys.modules); assert not loaded, loaded"
    )
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_leaves_the_old_output_and_no_scratch_file(folder, number):
    sounds(2000)
    (folder / "out.wav").write_text("old")
    before = set(folder.iterdir())
    program = (  # A shell starts background jobs, such as a test run, with Ctrl-C ignored.
        "import signal, sys; from adaptlab.cli import main;"
        "signal.signal(signal.SIGINT, signal.default_int_handler); sys.exit(main())"
    )
    command = [sys.executable, "-c", program, *CANCEL, "512"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        while set(folder.iterdir()) == before and process.poll() is None:
            time.sleep(0.02)
        time.sleep(2)  # Into the compiled loop, which has minutes to go.
        process.send_signal(number)
        try:
            said = process.communicate(timeout=60)[1]
        finally:
            process.kill()
    assert process.returncode == 128 + number, said
    assert "Traceback" not in said
    assert (set(folder.iterdir()), (folder / "out.wav").read_text()) == (before, "old")


def test_a_full_disk_is_one_line_and_keeps_the_old_output(folder):
    resource = pytest.importorskip("resource")
    arguments = ["predict", "a.csv:3", "--taps", "2", "-o", "out.npy"]
    assert main(arguments) == 0
    old = (folder / "out.npy").read_bytes()
    done = subprocess.run(
        [sys.executable, "-B", "-m", "adaptlab", *arguments],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (len(old) - 100,) * 2),
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stderr) == (1, "adaptlab: out.npy: File too large\n")
    assert (folder / "out.npy").read_bytes() == old
    assert {path.name for path in folder.iterdir()} == {"a.csv", "out.npy"}
