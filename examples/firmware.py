"""From recordings of a noisy duct to a noise controller that runs on a Cortex-M4.

It writes build/duct.c, its header and its self-test. If Debian's gcc-arm-none-eabi,
libnewlib-arm-none-eabi and qemu-system-arm are installed, it runs that test on an emulated board.
"""

import shutil
import subprocess
from pathlib import Path

import numpy as np
from scipy.signal import butter, lfilter

import adaptlab as al

RATE, TAPS = 2000, 32
rng = np.random.default_rng(0)

# The duct, which stands in for your hardware. Sound takes longer from the fan to the microphone
# than from the loudspeaker, which leaves the controller time to act.
from_fan = np.r_[np.zeros(12), 0.7, 0.3, -0.2, 0.1]
from_loudspeaker = np.r_[np.zeros(4), 0.8, 0.4, 0.1]


def microphone(sound, path):
    return lfilter(path, 1, sound) + rng.normal(0, 1e-3, len(sound))


# Two recordings: the loudspeaker playing noise, and then the fan with the loudspeaker silent.
probe = rng.normal(0, 0.1, 2 * RATE)
probe_heard = microphone(probe, from_loudspeaker)
fan = lfilter(*butter(1, 400, fs=RATE), rng.normal(0, 0.1, 10 * RATE))
fan_heard = microphone(fan, from_fan)

secondary = al.identify(probe, probe_heard, taps=8).weights
scenario = al.Scenario.fitted(fan, fan_heard, TAPS, secondary=secondary)
design = al.design(al.FilteredXNLMS(TAPS, secondary=secondary), scenario)
words = al.word_length(design.filter, scenario, loss_db=0.5, bits=16, rng=0)
written = al.export(words.filter, "build/duct", delay=scenario.delay, self_test=(fan, fan_heard))
print(design, words, written, sep="\n")

left = words.filter.run(fan, fan_heard).error[-RATE:]
print(f"{20 * np.log10(fan_heard.std() / left.std()):.0f} dB quieter")

if shutil.which("arm-none-eabi-gcc") and shutil.which("qemu-system-arm"):
    build = "arm-none-eabi-gcc -O3 -mcpu=cortex-m4 -mfloat-abi=hard -mfpu=fpv4-sp-d16"
    link = "--specs=rdimon.specs -Wl,--section-start=.vectors=0 -o build/duct.elf"
    run = "qemu-system-arm -M mps2-an386 -nographic -semihosting -kernel build/duct.elf"
    sources = Path(__file__).with_name("board.c"), written.source, written.test
    subprocess.run([*build.split(), *sources, *link.split()], check=True)
    subprocess.run(run.split(), stdin=subprocess.DEVNULL, check=True)
