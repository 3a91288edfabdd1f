"""What is loud at the microphone and is no echo must change nothing."""

import numpy as np
import pytest
from jobs.live.calls import ECHO, FAR, NEAR, RATE, echo_of, fed, hiss, removed, room
from scipy import signal

from adaptlab.jobs.live import Canceller

SAMPLES = np.arange(len(FAR))
RUMBLE = signal.sosfilt(signal.butter(6, 0.004, output="sos"), hiss()[::-1])
NUISANCES = {
    "drift": 30 * np.exp(-SAMPLES / 30_000),
    "step": 100.0 * (SAMPLES > 9000),
    "spike": 3000.0 * (SAMPLES == 9000),
    "tone": 14 * np.sin(0.9 * SAMPLES),
    "rumble": 10 * RUMBLE / RUMBLE.std(),
}


@pytest.mark.parametrize("name", NUISANCES)
def test_an_echo_is_removed_from_under_one(name):
    wanted = ECHO.std() * NUISANCES[name] + hiss()
    assert removed(ECHO, fed(Canceller(RATE), FAR, ECHO + wanted, 1000) - wanted, 4) > 18


@pytest.mark.parametrize("name", [*NUISANCES, "glitch", "dropout"])
def test_so_is_the_interference_on_a_sensor(name):
    x, noise = np.random.default_rng(0).normal(size=(2, 16_000))
    interference = echo_of(x, 1, [3, 2, -1])
    wanted = 0.2 * noise + 4 * NUISANCES.get(name, 0 * FAR)[: len(x)]
    x[9000] += 100 * (name == "glitch")
    mic = interference + wanted
    mic[6000:9500] *= name != "dropout"
    # The noise is 25 dB down, and least squares leaves about 24 / 5000 of it.
    assert removed(interference, Canceller(250).process(x, mic) - wanted, 9700, rate=1) > 30


def looped(near, response):
    """The output goes to the loudspeaker 20 ms later, at 9 dB past the gain that howls."""
    response, late = np.r_[np.zeros(50), response], RATE // 50
    response *= 10 ** (9 / 20) / abs(np.fft.rfft(response, 8192)).max()
    canceller, played, mic = Canceller(RATE), np.zeros(len(near) + late), np.r_[near, hiss(600)]
    for n in range(0, len(near), late):
        frame = slice(n, n + late)
        mic[n : n + late + len(response) - 1] += np.convolve(played[frame], response)
        played[n + late : n + 2 * late] = canceller.process(played[frame], mic[frame]).clip(-1, 1)
    return played[late:]


def test_it_holds_a_loop_that_would_howl():
    assert removed(NEAR, looped(NEAR, room(0, 0.05)) - NEAR, 4) > 0  # Howling gives -25.


@pytest.mark.parametrize("seed", [0, 1])
def test_no_offset_circles_in_a_loop(seed):
    near = 0.01 * signal.lfilter([1], [1, -0.9], np.random.default_rng(seed).normal(size=len(FAR)))
    output = looped(near, room(seed, 0.05))
    offsets = (output - near)[4 * RATE :].reshape(4, -1).mean(axis=1)
    assert abs(offsets).max() < 0.5 * near.std()  # Over 1.2 if the filter never sees it.
