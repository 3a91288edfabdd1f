"""Whole commands in new processes, with the compiled code cached and without."""

import os
import subprocess
import sys
import tempfile
import time
from functools import partial

import numpy as np
import soundfile
from scipy import signal

from benchmarks.race import best_times, figure, heading, row

RATE, SECONDS = 16_000, 10
ADAPTLAB = "-m", "adaptlab"
CURVE = "import adaptlab as a; a.learning_curve(a.LMS(16, 0.01), a.Scenario({}, [1, 0.5], 0.01))"
RULE = """
import numpy as np, adaptlab as al
class Textbook(al.Filter):
    def start(self):
        return {"P": 100 * np.eye(self.size)}
    def update(self, state, x, desired):
        error = desired - x @ state.weights
        gain = state.P @ x / (0.99 + x @ state.P @ x)
        state.weights += gain * error
        state.P = (state.P - np.outer(gain, x @ state.P)) / 0.99
        return error
Textbook(8).run(*np.random.default_rng(0).normal(size=(2, 1000)))
"""
COMMANDS = {
    "`adaptlab cancel`, 10 s of echo": (
        *ADAPTLAB,
        *["cancel", "far.wav", "mic.wav", "-o", "clean.wav"],
    ),
    "`adaptlab curve`, 10,000 runs of 16 taps": (
        *ADAPTLAB,
        *["curve", "--filter", "lms", "--taps", "16", "--step", "0.01", "-o", "curve.csv"],
    ),
    "The same from Python": ("-c", CURVE.format("a.White()")),
    "The same on AR(0.9), which needs a search": ("-c", CURVE.format("a.AR([0.9])")),
    "RLS typed as a NumPy rule, on 1000 samples": ("-c", RULE),
}


def record_echo(folder: str) -> None:
    rng, samples = np.random.default_rng(0), RATE * SECONDS
    syllables = np.repeat(rng.random(samples // 4000) ** 2, 4000)
    far = 0.03 * syllables * signal.lfilter([1], [1, -0.9], rng.normal(size=samples))
    room = np.r_[np.zeros(1000), 0.05 * rng.normal(size=2000) * 0.997 ** np.arange(2000)]
    mic = signal.fftconvolve(far, room)[:samples] + rng.normal(0, 1e-4, samples)
    for name, sound in (("far", far), ("mic", mic)):
        soundfile.write(f"{folder}/{name}.wav", sound, RATE)


def run() -> None:
    heading("Commands, in seconds", "Command", "First time", "Over the import", "Afterwards")
    with tempfile.TemporaryDirectory() as folder:
        record_echo(folder)

        def python(*arguments: str, cache: str = "") -> None:
            environment = os.environ | {"NUMBA_CACHE_DIR": f"{folder}/cache-{cache}"}
            command = [sys.executable, *arguments]
            subprocess.run(command, cwd=folder, env=environment, check=True, capture_output=True)

        imports = best_times({0: partial(python, "-c", "import numba, scipy.signal")})[0]
        for index, (work, arguments) in enumerate(COMMANDS.items()):
            call, start = partial(python, *arguments, cache=str(index)), time.perf_counter()
            call()
            first = time.perf_counter() - start
            row(work, figure(first), figure(first / imports), figure(best_times({0: call})[0]))
        row("`import numba, scipy.signal`, for scale", "", "", figure(imports))
