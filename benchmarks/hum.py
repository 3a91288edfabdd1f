"""Prints the table of docs/hum.md: how much louder any band gets when hum is removed."""

import numpy as np
from scipy import signal

import adaptlab as al

SEEDS = range(9000, 9030)
RATES, SIZES = (250, 360, 1000, 500, 256), (0.2, 2, 20)
SECONDS, LOCKING = 24, 4
FAMILIES = {
    "steady": "Steady",
    "breathing": "Its level swings by 50% at 0.2 to 0.4 Hz",
    "shaking": "Its level swings by 40% at 1 to 2 Hz",
    "switched": "It is switched on and off",
    "stepping": "Its level steps",
    "wandering": "Its frequency wanders by 0.08 Hz",
    "tone": "Beside a tone ten times its size",
}


def ecg(rng, rate):
    """Sharp beats at uneven intervals, on a wandering baseline."""
    length = SECONDS * rate
    beats = np.zeros(2 * length)
    beats[(np.cumsum(rng.uniform(0.7, 1.0, 2 * SECONDS - 1)) * rate).astype(int)] = 1
    shape = signal.windows.gaussian(rate // 10 | 1, 0.01 * rate)
    low_pass = signal.butter(4, 0.3, fs=rate, output="sos")
    baseline = signal.sosfilt(low_pass, rng.normal(size=2 * length))[length:]
    noise = rng.normal(0, 0.005, length)
    return np.convolve(beats[:length], shape, "same") + 0.2 * baseline / baseline.std() + noise


def recording(family, seed):
    """The rate, the wanted signal and the hum. Any 30 seeds in a row give every combination."""
    rng, rate, size = np.random.default_rng(seed), RATES[seed % 5], SIZES[seed % 3]
    t = np.arange(SECONDS * rate) / rate
    level, phase = 1, 2 * np.pi * (rng.choice([50, 60]) + rng.uniform(-0.1, 0.1)) * t
    if seed % 2:
        wanted = ecg(rng, rate)
    else:
        wanted = signal.lfilter([0.01], [1, -0.8], rng.normal(size=len(t)))
    match family:
        case "breathing":
            level = 1 + 0.5 * np.sin(2 * np.pi * rng.uniform(0.2, 0.4) * t)
        case "shaking":
            level = 1 + 0.4 * np.sin(2 * np.pi * rng.uniform(1, 2) * t)
        case "switched":
            level = abs(t - rng.uniform(8, 12)) < rng.uniform(1, 5)
        case "stepping":
            level = rng.uniform(0.3, 1.5, SECONDS // 4)[(t // 4).astype(int)]
        case "wandering":
            phase += 2 * np.pi * np.cumsum(0.08 * np.sin(t / 2)) / rate
        case "tone":
            wanted += 10 * size * np.sin(2 * np.pi * rng.choice([55, 66, 104]) * t)
    return rate, wanted, size * level * (np.sin(phase) + 0.2 * np.sin(3 * phase + 1))


def bands(samples, rate):
    """Power in each three bins, through a window whose sidelobes hide nothing beside loud hum."""
    power = signal.welch(samples, rate, ("kaiser", 13.5), 2 * rate, 3 * rate // 2)[1]
    return np.convolve(power, np.ones(3), "valid")


def rise(rate, wanted, hum, causal):
    """Decibels by which the band that rose most is louder than it was."""
    given, start = wanted + hum, LOCKING * rate if causal else 0
    cleaned = al.cancel_hum(given, rate=rate, causal=causal).cleaned
    return 10 * np.log10(np.max(bands(cleaned[start:], rate) / bands(given[start:], rate)))


def cell(family, causal):
    rises = [rise(*recording(family, seed), causal) for seed in SEEDS]
    return f"{np.median(rises):.0f}, at worst {max(rises):.0f}"


if __name__ == "__main__":
    print("| Hum | `cancel_hum` | Live |\n|---|---|---|")
    for family, title in FAMILIES.items():
        print(f"| {title} | {cell(family, causal=False)} | {cell(family, causal=True)} |")
