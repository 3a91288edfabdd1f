"""Cancelling mains hum and its harmonics, with no reference."""

from adaptlab.jobs.hum.job import HumCancellation, cancel_hum
from adaptlab.jobs.hum.live import HumCanceller

__all__ = ["HumCancellation", "HumCanceller", "cancel_hum"]
