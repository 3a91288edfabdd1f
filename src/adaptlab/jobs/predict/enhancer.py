"""The line enhancer: a predictor over a delay that tones outlast and noise does not."""

import numpy as np

from adaptlab.checks import Array
from adaptlab.dsp.convolution import fir_output
from adaptlab.filters import Filter
from adaptlab.jobs import selection
from adaptlab.jobs.common import fill_delay_line, most_active
from adaptlab.jobs.predict.methods import LONGEST, TRIAL_SAMPLES
from adaptlab.jobs.request import Request, affordable


def choose(request: Request, x: Array, delay: int) -> Filter:
    reach = min((len(x) - delay) // 8, LONGEST)
    lengths = {request.taps or max(1, reach // shorter) for shorter in (8, 4, 2, 1)}
    candidates = [
        candidate
        for taps in sorted(lengths)
        for candidate in request.candidates(affordable(taps, len(x)), taps, 1, len(x))
    ]
    trial = x[most_active(x, max(TRIAL_SAMPLES, 10 * max(lengths)) + delay)]

    def losses(candidate: Filter) -> Array:
        error = candidate.run(trial[:-delay], trial[delay:]).error
        return selection.block_losses(error[len(error) // 2 :])

    return selection.choose(candidates, losses).winner if len(candidates) > 1 else candidates[0]


def enhance(chosen: Filter, x: Array, delay: int) -> tuple[Array, Array]:
    """The filter first converges on the opening, so that the output has no learning burst."""
    stream, known = chosen.stream(), chosen.taps - 1
    reference, desired = x[:-delay], x[delay:]
    for stop in (20 * chosen.taps + 200, len(x)):
        fill_delay_line(stream, reference[:known])
        opening = fir_output(stream.weights[:, None], x[: known + 1, None])[:known]
        lines = stream.process(reference[known:stop], desired[known:stop]).output
    tail = x[-(delay + known) :, None]
    beyond = fir_output(stream.weights[:, None], tail)[known:]
    return np.concatenate([np.zeros(delay), opening, lines, beyond]), stream.weights
