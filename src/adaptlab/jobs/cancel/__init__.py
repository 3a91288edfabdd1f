"""Cancelling echo or noise with a reference."""

from adaptlab.jobs.cancel.job import cancel
from adaptlab.jobs.cancel.result import Cancellation

__all__ = ["Cancellation", "cancel"]
