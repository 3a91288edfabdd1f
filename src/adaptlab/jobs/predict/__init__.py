"""Prediction of a signal from its own past, and the line enhancer that is built on it."""

from adaptlab.jobs.predict.job import predict
from adaptlab.jobs.predict.result import Prediction

__all__ = ["Prediction", "predict"]
