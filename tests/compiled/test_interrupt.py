"""Ctrl-C raises KeyboardInterrupt, and harms nothing."""

import os
import subprocess
import sys
from collections import namedtuple

import pytest

from adaptlab.compiled.kernels import Kernel

SCRIPT = """
import os, signal, threading
import numpy as np, adaptlab as al

signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it.
x = np.random.default_rng(0).normal(size=1_000_000)
stream = al.NLMS(256).stream()
stream.process(x[:1000], x[:1000])
before = stream.copy()
for delay in (0.001, 0.003, 0.007, 0.013):
    try:
        threading.Timer(delay, os.kill, (os.getpid(), signal.SIGINT)).start()
        while True:
            stream.process(x, -x)
            before = stream.copy()
    except KeyboardInterrupt:
        print("interrupted")
    if stream.samples == before.samples:
        assert np.array_equal(*(s.copy().process(x[:9], x[:9]).error for s in (stream, before)))
    else:  # It came between two blocks.
        assert stream.samples == before.samples + len(x)
        before = stream.copy()
"""
Pair = namedtuple("Pair", "a b")


@pytest.mark.skipif(os.name != "posix", reason="sends a signal")
def test_a_running_stream_is_interrupted_and_left_as_it_was():
    done = subprocess.run(
        [sys.executable, "-c", SCRIPT], capture_output=True, text=True, timeout=600
    )
    assert (done.returncode, done.stdout.split()) == (0, ["interrupted"] * 4), done.stderr


def test_a_kernel_that_would_crash_on_a_signal_is_refused():
    with pytest.raises(TypeError, match="named tuple"):
        Kernel(lambda value: (1, Pair(value, value)))(1.0)
