"""A filter meets a scenario, in theory or in a simulation."""

from functools import partial
from typing import TypeVar

import numpy as np

from adaptlab.filters import Filter
from adaptlab.filters.base import Signal
from adaptlab.scenarios.scenario import Scenario
from adaptlab.scenarios.signals import Independent

AnyFilter = TypeVar("AnyFilter", bound=Filter)


def in_scenario(filter: AnyFilter, scenario: Scenario) -> AnyFilter:
    """The filter with the defaults that it would take from this input."""
    signal = Signal(
        power=scenario.reference_power(filter.taps),
        channels=scenario.channels,
        dtype=np.complex128 if scenario.is_complex or filter.is_complex else np.float64,
        covariance=partial(scenario.covariance, filter.taps),
        sliding=not isinstance(scenario.input, Independent),
    )
    return filter.prepared(signal)


def check_pair(filter: Filter, scenario: Scenario) -> None:
    if not isinstance(filter, Filter):
        raise TypeError(f"expected a filter such as LMS(taps=8, step=0.01), not {filter!r}")
    if not isinstance(scenario, Scenario):
        raise TypeError(f"expected a Scenario, not {type(scenario).__name__}")
