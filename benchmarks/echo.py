"""Prints the echo tables of docs/live.md and docs/cancel.md.

FOLDER holds pairs of NAME_lpb.wav, the loudspeaker's signal, and NAME_mic.wav, as Microsoft's AEC
Challenge names them. The peers need the system's libspeexdsp and PyPI's livekit, which has AEC3.
"""

import argparse
import ctypes
import ctypes.util
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import soundfile
from scipy import signal

import adaptlab as al
from adaptlab.checks import Array

SPEEX_SET_SAMPLING_RATE = 24
AEC3_LATENCY = {16_000: 128, 48_000: 430}  # Samples, measured with a silent reference.
FLOOR = 1e-4  # Noise at -80 dB, under which muting earns nothing more.
LOWEST_HERTZ = 200  # The peers have high-pass filters, which must earn and cost them nothing.
EVENT_SECONDS = 10

Process = Callable[[Array, Array], Array]


@dataclass(frozen=True)
class Call:
    name: str
    far: Array  # With a column for each channel.
    mic: Array
    rate: int
    scored: slice


def ours(call: Call, suppress: bool) -> tuple[Process, int]:
    canceller = al.Canceller(call.rate, call.far.shape[1], suppress)
    return canceller.process, canceller.latency


def speex(call: Call) -> tuple[Process, int]:
    library = ctypes.CDLL(ctypes.util.find_library("speexdsp"))
    library.speex_echo_state_init_mc.restype = ctypes.c_void_p
    sizes = call.rate // 100, call.rate // 4, 1, call.far.shape[1]
    state = ctypes.c_void_p(library.speex_echo_state_init_mc(*sizes))
    library.speex_echo_ctl(state, SPEEX_SET_SAMPLING_RATE, ctypes.byref(ctypes.c_int(call.rate)))

    def process(far: Array, mic: Array) -> Array:
        cleaned = np.empty_like(mic)
        pointers = (ctypes.c_void_p(each.ctypes.data) for each in (mic, far, cleaned))
        library.speex_echo_cancellation(state, *pointers)
        return cleaned

    return process, 0


def aec3(call: Call) -> tuple[Process, int]:
    from livekit import rtc

    module = rtc.AudioProcessingModule(echo_cancellation=True)

    def process(far: Array, mic: Array) -> Array:
        module.process_reverse_stream(rtc.AudioFrame(far.tobytes(), call.rate, *far.shape[::-1]))
        frame = rtc.AudioFrame(mic.tobytes(), call.rate, 1, len(mic))
        module.set_stream_delay_ms(0)
        module.process_stream(frame)
        return np.frombuffer(frame.data, np.int16)

    return process, AEC3_LATENCY[call.rate]


def delayed_for_speex(call: Call) -> Array:
    """SpeexDSP does not look for the delay, so it is given the first one, less 8 ms."""
    start = slice(EVENT_SECONDS * call.rate)
    correlation = signal.correlate(call.mic[start], call.far[start, 0], method="fft")
    lag = abs(correlation[len(correlation) // 2 :][: call.rate]).argmax()
    return np.pad(call.far, ((max(lag - call.rate // 125, 0), 0), (0, 0)))[: len(call.far)]


def live(
    make: Callable[[Call], tuple[Process, int]], call: Call, mic: Array
) -> tuple[Array, Array]:
    """The output for 10 ms frames of 16-bit samples, and the CPU seconds that each took."""
    process, latency = make(call)
    far = delayed_for_speex(call) if make is speex else call.far
    count = len(mic) // (call.rate // 100)
    frames = (np.split(np.rint(32767 * each).astype(np.int16), count) for each in (far, mic))
    outputs, costs = [], []
    for pair in zip(*frames, strict=True):
        start = time.process_time()
        outputs.append(process(*pair))
        costs.append(time.process_time() - start)
    return np.pad(np.concatenate(outputs)[latency:], (0, latency)) / 32767, np.array(costs)


def offline(call: Call, mic: Array) -> tuple[Array, None]:
    return al.cancel(call.far, mic, rate=call.rate).cleaned, None


SYSTEMS = {
    "Live: Canceller": partial(live, partial(ours, suppress=False)),
    "Live: SpeexDSP": partial(live, speex),
    "Live: suppress": partial(live, partial(ours, suppress=True)),
    "Live: AEC3": partial(live, aec3),
    "Offline: cancel": offline,
}


def recordings(folder: Path) -> Iterator[Call]:
    for path in sorted(folder.glob("*_lpb.wav")):
        name = path.name.removesuffix("_lpb.wav")
        far, rate = soundfile.read(path, always_2d=True)
        mic, mic_rate = soundfile.read(path.with_name(f"{name}_mic.wav"))
        if rate != mic_rate or rate not in AEC3_LATENCY or mic.ndim != 1:
            raise SystemExit(f"{name}: both files must be at 16 or 48 kHz, and the microphone mono")
        length = min(len(far), len(mic)) // (rate // 100) * (rate // 100)
        yield Call(name, far[:length], mic[:length], rate, slice(None))


def events(calls: list[Call], seed: int) -> Iterator[Call]:
    """The loudspeakers' signals through made-up rooms, scored from 2 to 6 s after an event."""
    rng, rate = np.random.default_rng(seed), 16_000
    voices = [signal.resample_poly(call.far[:, 0], rate, call.rate) for call in calls]
    loudest = max(voice.std() for voice in voices)
    far = np.concatenate([voice / voice.std() for voice in voices if voice.std() > loudest / 30])
    far = np.resize(np.roll(far, rng.integers(len(far))), 2 * EVENT_SECONDS * rate)
    far *= 0.7 / abs(far).max()
    tails = rng.normal(size=(2, rate // 4)) * np.logspace(0, -3, rate // 4)
    rooms = [0.28 * np.r_[1, tail / np.linalg.norm(tail)] for tail in tails]

    def echo(source: Array, room: int, delay: float) -> Array:
        response = np.pad(rooms[room], (round(delay * rate), 0))
        return signal.fftconvolve(source, response)[: len(source)]

    usual, other, limit = echo(far, 0, 0.1), np.roll(far, 7 * rate), np.quantile(abs(far), 0.95)
    after = np.arange(len(far)) >= EVENT_SECONDS * rate
    for name, played, mic in (
        ("The room changes", far, np.where(after, echo(far, 1, 0.1), usual)),
        ("The delay falls by 40 ms", far, np.where(after, echo(far, 0, 0.06), usual)),
        ("The delay jumps by 250 ms", far, np.where(after, echo(far, 0, 0.35), usual)),
        ("Two loudspeakers, 100 ms apart", np.c_[far, other], usual + echo(other, 1, 0.2)),
        ("The loudspeaker clips", far, echo(far.clip(-limit, limit), 0, 0.1)),
    ):
        scored = slice((EVENT_SECONDS + 2) * rate, (EVENT_SECONDS + 6) * rate)
        noisy = mic + rng.normal(0, FLOOR, len(mic))
        yield Call(name, played.reshape(len(far), -1), noisy, rate, scored)


def magnitudes(samples: Array, rate: int) -> Array:
    frequencies, _, spectra = signal.stft(samples, rate, nperseg=rate * 32 // 1000)
    return abs(spectra[frequencies > LOWEST_HERTZ])


def decibels(above: Array, below: Array) -> float:
    return float(10 * np.log10(np.sum(above**2) / np.sum(below**2)))


def scores(system: Callable, call: Call, talker: Array) -> tuple[float, float, Array | None]:
    """The echo removed; the fidelity of a talker as loud, in the middle half; the frames' costs."""
    middle, rate = slice(len(call.mic) // 4, len(call.mic) * 3 // 4), call.rate
    near = np.zeros_like(call.mic)
    near[middle] = np.resize(talker, middle.stop - middle.start)
    near *= call.mic.std() / near[middle].std()
    gain = min(1.0, 0.9 / max(abs(call.mic).max(), abs(call.mic + near).max()))
    mic, near = gain * call.mic, gain * near

    alone, costs = system(call, mic)
    alone = alone + np.random.default_rng(0).normal(0, FLOOR, len(mic))
    echo = decibels(magnitudes(mic[call.scored], rate), magnitudes(alone[call.scored], rate))
    wanted, got = (magnitudes(each[middle], rate) for each in (near, system(call, mic + near)[0]))
    return echo, decibels(wanted, got - wanted), costs


def leads(call: Call) -> tuple[float, float]:
    """dB over SpeexDSP from 1 to 3 s; and over AEC3 from 1 to 4 s or after, whichever is less."""
    rate, floor = call.rate, np.random.default_rng(0).normal(0, FLOOR, len(call.mic))
    linear, speex, suppress, aec3 = (
        system(call, call.mic)[0] + floor for system in list(SYSTEMS.values())[:4]
    )

    def lead(ours: Array, theirs: Array, start: int, stop: int | None) -> float:
        span = slice(start * rate, stop and stop * rate)
        return decibels(magnitudes(theirs[span], rate), magnitudes(ours[span], rate))

    return lead(linear, speex, 1, 3), min(lead(suppress, aec3, *s) for s in ((1, 4), (4, None)))


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.echo", description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--talker", type=Path, required=True, help="speech for the double talk")
    parser.add_argument("--seed", type=int, default=0, help="of the made-up rooms")
    parser.add_argument("--leads", action="store_true", help="only the median and worst call")
    arguments = parser.parse_args()
    if not (calls := list(recordings(arguments.folder))):
        parser.error(f"{arguments.folder} holds no NAME_lpb.wav")
    speech, speech_rate = soundfile.read(arguments.talker, always_2d=True)

    def row(*cells: str) -> None:
        print("|", " | ".join(cells), "|", flush=True)

    if arguments.leads:
        row("dB ahead of", "Median call", "Worst call")
        row(*["---"] * 3)
        ahead = np.transpose([leads(call) for call in calls])
        for peer, values in zip(("SpeexDSP", "AEC3"), ahead, strict=True):
            row(peer, f"{np.median(values):.1f}", f"{values.min():.1f}")
        return
    row("Echo / double talk, dB", *SYSTEMS)
    row(*["---"] * (1 + len(SYSTEMS)))
    timings: dict[str, list[Array]] = {name: [] for name in SYSTEMS}
    for call in [*calls, *events(calls, arguments.seed)]:
        talker, cells = signal.resample_poly(speech[:, 0], call.rate, speech_rate), []
        for name, system in SYSTEMS.items():
            echo, talk, costs = scores(system, call, talker)
            cells.append(f"{echo:.1f} / {talk:.1f}")
            if costs is not None and call.rate == 16_000 and call.far.shape[1] == 1:
                timings[name].append(1e6 * costs)
        row(call.name, *cells)
    for label, summary in ("mean", np.mean), ("99th percentile", partial(np.percentile, q=99)):
        cells = [
            f"{summary(np.concatenate(each)):.0f}" if each else "" for each in timings.values()
        ]
        row(f"µs a mono frame at 16 kHz, {label}", *cells)


if __name__ == "__main__":
    main()
