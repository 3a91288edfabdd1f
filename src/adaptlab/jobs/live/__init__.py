"""Cancelling frame by frame, as the samples arrive."""

from adaptlab.jobs.live.canceller import Canceller

__all__ = ["Canceller"]
