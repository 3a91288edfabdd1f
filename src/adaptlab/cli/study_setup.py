"""Turns a study's options into filters and a scenario, and records each choice that it makes."""

import ast
import math
from dataclasses import asdict, dataclass, field, fields, replace
from pathlib import Path
from typing import Any

import numpy as np

from adaptlab import checks, files
from adaptlab.checks import Array
from adaptlab.cli.study_options import FilterOptions, InputOptions, PlantOptions
from adaptlab.dsp.level import decibels
from adaptlab.dsp.level import power as mean_square
from adaptlab.filters import FILTERS, NLMS, Filter
from adaptlab.results import Summary
from adaptlab.scenarios import AR, Fitted, Independent, Process, Recorded, Scenario, Tones, White
from adaptlab.scenarios.scenario import MAX_LENGTH

DEFAULT_TAPS = 16
TRIED_TAPS = [16, 32, 64, 128, 256]  # On recordings. With more, RLS would take minutes to tune.
DEFAULT_SNR_DB = 30.0
TONE_NOISE = 0.01  # The share of a tones model's power that is white, so that R is invertible.
MODELS = "white", "ar", "tones", "independent"


@dataclass(repr=False, eq=False)
class Setup(Summary):
    """`choices` says in words what was given or chosen, and `signals` are the files read."""

    filters: list[Filter] = field(default_factory=list)
    given: list[dict[str, Any]] = field(default_factory=list)  # The parameters of each filter.
    choices: dict[str, str] = field(default_factory=dict)
    signals: list[files.Signal[Array]] = field(default_factory=list)
    pair: tuple[Array, Array] | None = None  # The reference and the desired signal, as recorded.
    scenario: Scenario = field(init=False)

    def rows(self) -> dict[str, str]:
        return self.choices


def set_up(
    specs: list[str],
    parameters: FilterOptions,
    source: InputOptions,
    options: PlantOptions | None,
    secondary: str | None = None,
) -> Setup:
    """With no `options`, the plant and the noise do not matter, and are not reported."""
    setup = Setup()
    plant = (
        read_response(setup, "plant", options.plant)
        if options and options.plant is not None
        else None
    )
    requests = [_parse_filter(spec) for spec in specs]
    if secondary is not None:
        for _, given in requests:
            given["secondary"] = read_response(setup, "secondary path", secondary)
    model, _, rest = source.input.partition(":")
    variances = _numbers(rest) if model.lower() == "independent" else None
    lengths = [len(each) for each in (variances, plant) if each is not None]
    named = [given["taps"] for _, given in requests if "taps" in given]
    if options and options.desired is not None:
        setup.pair = _read_pair(setup, source, options)
    taps = parameters.taps
    if setup.pair and options and taps is None and not named:
        taps = _taps_for(setup, *setup.pair, options.delay)
    if taps is None:
        taps = (*named, *lengths, DEFAULT_TAPS)[0]
    taps = checks.count("taps", taps, most=MAX_LENGTH)
    _add_filters(setup, requests, replace(parameters, taps=taps))
    length = max([*(each.taps for each in setup.filters), 0 if plant is None else len(plant)])
    length = checks.count("taps", length, most=MAX_LENGTH)
    if setup.pair and options:
        setup.scenario = _fitted(setup, *setup.pair, length, options)
        return setup
    input, description = _input(setup, source, length)
    power = input.covariance_of(1)[0, 0].real if isinstance(input, Process) else input.power
    setup.choices = {"input": f"{description}, power {power:.4g}"} | setup.choices
    setup.scenario = _scenario(setup, input, plant, options) if options else Scenario(input, [1.0])
    return setup


def _parse_filter(spec: str) -> tuple[type[Filter], dict[str, Any]]:
    """NAME or NAME:KEY=VALUE,… where each value is a Python literal or a bare word."""
    name, _, rest = spec.partition(":")
    if name.lower() not in FILTERS:
        raise ValueError(f"there is no filter {name!r}; use {', '.join(sorted(FILTERS))}")
    try:
        match ast.parse(f"_({rest})", mode="eval").body:
            case ast.Call(func=ast.Name(), args=[], keywords=pairs):
                return FILTERS[name.lower()], {str(k.arg): _value(k.value) for k in pairs}
    except (SyntaxError, ValueError):
        pass
    raise ValueError(f"cannot read the filter {spec!r}; write it as in nlms:step=0.3,leak=1e-4")


def parse_values(text: str) -> tuple[str, list[Any]]:
    """NAME=A,B,… where each value is a number."""
    name, _, rest = text.partition("=")
    if (numbers := _numbers(rest)) is None or np.iscomplexobj(numbers):
        raise ValueError(f"cannot read the values {text!r}; write them as in step=0.01,0.02")
    return name.strip(), [int(n) if n.is_integer() else n for n in numbers.tolist()]


def _value(node: ast.expr) -> Any:
    if isinstance(node, ast.Name):
        return {"true": True, "false": False}.get(node.id, node.id)
    return ast.literal_eval(node)


def _add_filters(
    setup: Setup, requests: list[tuple[type[Filter], dict[str, Any]]], parameters: FilterOptions
) -> None:
    shared = {name: value for name, value in asdict(parameters).items() if value is not None}
    unused = set(shared)
    for kind, own in requests:
        names = [each.name for each in fields(kind)]
        unused -= set(names)
        if unknown := set(own) - set(names) or (unused if len(requests) == 1 else set()):
            raise ValueError(f"{kind.name} has no {min(unknown)}; it has {', '.join(names)}")
        setup.given.append({name: shared[name] for name in shared if name in names} | own)
        setup.filters.append(kind(**setup.given[-1]))
    if unused:
        raise ValueError(f"none of these filters has a {min(unused)} to set")


def _numbers(text: str) -> Array | None:
    try:
        values = np.array([complex(word) for word in text.strip("[] ").replace(",", " ").split()])
    except ValueError:
        return None
    return (values if values.imag.any() else values.real) if len(values) else None


def read_response(setup: Setup, name: str, text: str) -> Array:
    values, origin = _numbers(text), "as given"
    if values is None:
        setup.signals.append(files.read_signal(text))
        values, origin = setup.signals[-1].samples, f"from {Path(text).name}"
    values = checks.constant(f"the {name}", values)
    checks.count(f"the length of the {name}", len(values), most=MAX_LENGTH)
    setup.choices[name] = f"{len(values)} taps {origin}, norm {np.linalg.norm(values):.4g}"
    return values


def _input(setup: Setup, source: InputOptions, taps: int) -> tuple[Process | Independent, str]:
    model, _, rest = source.input.partition(":")
    model, numbers = model.lower(), _numbers(rest)
    law = (source.distribution or "gaussian").lower()
    power = 1.0 if source.power is None else checks.number("power", source.power, above=0)
    if model == "independent":
        if numbers is None:
            like = InputOptions(rest or "white", power=source.power)
            other, description = _input(setup, like, taps)
            covariance = other.covariance_of(taps)
            description = f" with the covariance of {description}" if rest else ""
        else:
            covariance = checks.covariance("the list of variances", numbers)
            if source.power and covariance.any():
                covariance = covariance * power / numbers.mean()
            description = f" with variances {'in proportion to ' * bool(source.power)}{rest}"
        return Independent(covariance, law), f"independent {law} regressors{description}"
    if model == "white" and not rest:
        return White(power, law), f"white {law} samples in a delay line"
    if model == "ar" and numbers is not None:
        return AR(numbers, power, distribution=law), f"{law} AR({rest}) in a delay line"
    if model == "tones" and numbers is not None:
        each, noise = (1 - TONE_NOISE) * power / len(numbers), TONE_NOISE * power
        description = f"tones at {rest} cycles a sample, with {TONE_NOISE:.0%} {law} noise"
        return Tones(numbers, each, noise, distribution=law), description
    if model in MODELS:
        raise ValueError(f"cannot read the input {source.input!r}; use white, ar:0.9 or tones:0.1")
    return _recording(setup, source)


def _recording(setup: Setup, source: InputOptions) -> tuple[Recorded, str]:
    try:
        signal = files.read_signal(source.input)
    except FileNotFoundError as error:
        raise FileNotFoundError(
            f"{error}; the models are white, independent, ar:0.9 and tones:0.1"
        ) from None
    if source.distribution:
        raise ValueError("--distribution is for a model: a recording has its own")
    setup.signals.append(signal)
    recording = Recorded(signal.samples)
    if source.power and recording.power:
        recording = Recorded(signal.samples * math.sqrt(source.power / recording.power))
    return recording, f"random stretches of {Path(source.input).name} ({len(signal):,} samples)"


def _read_pair(setup: Setup, source: InputOptions, options: PlantOptions) -> tuple[Array, Array]:
    given = asdict(source) | asdict(options)
    for name in ("plant", "channel", "noise", "snr", "distribution", "power"):
        if given[name] is not None:
            raise ValueError(f"the recordings take the place of --{name}, so leave it out")
    if source.input.partition(":")[0].lower() in MODELS:
        raise ValueError("--desired needs the reference that was recorded with it, as --input FILE")
    desired = str(options.desired)
    x, d = files.align(files.read_signal(source.input, channels="many"), files.read_signal(desired))
    setup.signals += [x, d]
    # Two recorders never stop together, but columns of unequal length are a mistake.
    length = min(len(x), len(d)) if x.is_sound and d.is_sound else max(len(x), len(d))
    setup.choices["input"] = Path(source.input).name
    setup.choices["desired"] = f"{Path(desired).name}, {length:,} samples"
    return x.samples[:length], d.samples[:length]


def _taps_for(setup: Setup, x: Array, d: Array, delay: int | None) -> int:
    """The fewest with which NLMS comes within a decibel of its best."""
    lengths = [n for n in TRIED_TAPS if 32 * n * x.size <= len(x) ** 2] or TRIED_TAPS[:1]
    left = {}
    for taps in lengths:
        reference, desired = Fitted.of(x, d, taps, delay, None).pair
        error, half = NLMS(taps, 0.25).run(reference, desired).error, len(desired) // 2
        left[taps] = decibels(mean_square(error[half:]) / (mean_square(desired[half:]) or math.inf))
    taps = next(taps for taps in lengths if left[taps] <= min(left.values()) + 1)
    setup.choices["taps"] = f"{taps}, chosen by trial from {lengths[0]} to {lengths[-1]}"
    return taps


def _fitted(setup: Setup, x: Array, d: Array, taps: int, options: PlantOptions) -> Fitted:
    secondary = next((each["secondary"] for each in setup.given if "secondary" in each), None)
    scenario = Fitted.of(x, d, taps, options.delay, secondary)
    late = "input" if scenario.delay > 0 else "desired signal"
    left = decibels(scenario.noise_power / scenario.desired_power)
    setup.choices |= {
        "delay": f"{abs(scenario.delay)} samples, of the {late}" if scenario.delay else "none",
        "plant": f"{len(scenario.response)} taps by least squares",
        "noise": f"what that plant leaves, {-left:.1f} dB below the desired signal",
    }
    if options.drift:
        setup.choices["drift"] = _drift(options)
    return replace(scenario, drift=options.drift)


def _drift(options: PlantOptions) -> str:
    return f"{options.drift:g} per step and tap" if options.drift else "none"


def _scenario(
    setup: Setup, input: Process | Independent, plant: Array | None, options: PlantOptions
) -> Scenario:
    taps = setup.filters[0].taps
    if options.channel is None:
        if options.delay is not None:
            raise ValueError("--delay needs a --channel to equalize, or a --desired recording")
        if plant is None:
            plant = _default_plant(taps)
            setup.choices["plant"] = f"{taps} decaying random taps of norm 1, always the same"
        noise = _noise(setup, options, Scenario(input, plant).desired_power)
        scenario = Scenario(input, plant, noise, options.drift)
    else:
        if plant is not None:
            raise ValueError("give --plant to identify it or --channel to equalize it, not both")
        channel = read_response(setup, "channel", options.channel)
        delay = taps // 2 + int(abs(channel).argmax()) if options.delay is None else options.delay
        pulse = np.eye(1, checks.count("delay", delay, 0, MAX_LENGTH - 1) + 1, delay)[0]
        setup.choices["desired"] = f"the input, {delay} steps late"
        noise = _noise(setup, options, Scenario(input, channel).desired_power)
        scenario = Scenario(
            input, pulse, drift=options.drift, channel=channel, reference_noise=noise
        )
    setup.choices["drift"] = _drift(options)
    return scenario


def _default_plant(taps: int) -> Array:
    """Its seed is its own, so that --seed changes the runs and not the problem."""
    plant = np.random.default_rng(0).standard_normal(taps) * np.exp(-2 * np.arange(taps) / taps)
    return np.asarray(plant / np.linalg.norm(plant))


def _noise(setup: Setup, options: PlantOptions, signal_power: float) -> float:
    if options.noise is None:
        snr = DEFAULT_SNR_DB if options.snr is None else options.snr
        noise = signal_power * 10 ** (-checks.number("snr", snr, least=-300, most=300) / 10)
    elif options.snr is None:
        noise = checks.number("noise", options.noise, least=0)
    else:
        raise ValueError("give --noise or --snr, not both")
    setup.choices["noise"] = f"variance {noise:.4g}" if noise else "none"
    if noise and signal_power:
        setup.choices["noise"] += f", an SNR of {10 * math.log10(signal_power / noise):.1f} dB"
    return noise
