"""Reading signals as people and instruments save them, and writing results without loss."""

from adaptlab.files.alignment import align, shared_rate, shifted_to
from adaptlab.files.atomic import atomic, check_outputs, write_text
from adaptlab.files.frames import Frames
from adaptlab.files.jsonable import fields_of, to_json
from adaptlab.files.reading import open_signal, read_signal
from adaptlab.files.signal import Signal, Time
from adaptlab.files.writing import (
    check_job_outputs,
    check_signal_output,
    signal_writer,
    write_signal,
)

__all__ = [
    "Frames",
    "Signal",
    "Time",
    "align",
    "atomic",
    "check_job_outputs",
    "check_outputs",
    "check_signal_output",
    "fields_of",
    "open_signal",
    "read_signal",
    "shared_rate",
    "shifted_to",
    "signal_writer",
    "to_json",
    "write_signal",
    "write_text",
]
