"""Compiled code is kept on disk, and is never stale. Each run here is a new process."""

import os
import platform
import subprocess
import sys

import pytest

RULE = """
import helper
from adaptlab.compiled.kernels import Kernel

@Kernel
def probe(value):
    return helper.bend(value) + {offset}

print(probe(1.0))
"""
HELPER = "GAIN = {gain}\ndef bend(value):\n    return GAIN * value ** {power} + {power}\n"
NOTICE = "compiling"


def python(folder, *arguments, **variables):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(folder / "cache")} | variables
    command = [sys.executable, "-B", *arguments]
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done


def probe(folder, offset=0, gain=1, power=1, **variables):
    (folder / "rule.py").write_text(RULE.format(offset=offset))
    (folder / "helper.py").write_text(HELPER.format(gain=gain, power=power))
    done = python(folder, "rule.py", **variables)
    return float(done.stdout), NOTICE in done.stderr


def test_a_second_run_loads_the_cache_and_any_edit_compiles_afresh(tmp_path):
    assert probe(tmp_path) == (2, True)
    assert probe(tmp_path) == (2, False)
    assert probe(tmp_path, offset=10) == (12, True)
    assert probe(tmp_path, gain=5) == (6, True)
    assert probe(tmp_path, power=3) == (4, True)
    assert probe(tmp_path) == (2, False)


def test_it_runs_where_no_cache_can_be_written(tmp_path):
    (tmp_path / "cache").write_text("A file, so that not even root can make a folder here.")
    only_there = {"NUMBA_CACHE_LOCATOR_CLASSES": "UserProvidedCacheLocator"}
    assert probe(tmp_path, **only_there) == (2, True)
    assert probe(tmp_path, **only_there) == (2, True)


def test_importing_everything_compiles_nothing(tmp_path):
    done = python(tmp_path, "-c", "from adaptlab import *; import adaptlab.report.studies")
    assert NOTICE not in done.stderr
    assert not (tmp_path / "cache").exists()


SAME_RUNS = """
import numpy as np, adaptlab as al
x = np.sin(np.arange(500.0) ** 2)
print(al.LMS(37, 0.02).run(x, np.roll(x, 3)).error[-1])
scenario = al.Scenario(al.AR([0.5]), [1, 0.5], noise=0.01)
print(al.learning_curve(al.LMS(4, 0.02), scenario, 50, 500, method="ensemble", rng=0).mse[-1])
"""


@pytest.mark.skipif(platform.machine() != "x86_64", reason="names an x86 processor")
def test_a_processor_with_128_bit_vectors_and_no_fma_gets_the_same_runs(tmp_path, capsys):
    exec(SAME_RUNS)
    here = [float(line) for line in capsys.readouterr().out.split()]
    done = python(tmp_path, "-c", SAME_RUNS, NUMBA_CPU_NAME="nehalem", NUMBA_CPU_FEATURES="")
    assert [float(line) for line in done.stdout.split()] == pytest.approx(here, rel=1e-5)


def test_a_damaged_cache_is_compiled_again(tmp_path):
    probe(tmp_path)
    for kind in ("nbc", "nbi"):
        files = list(tmp_path.rglob(f"*probe*.{kind}"))
        assert files
        for file in files:
            file.write_bytes(file.read_bytes()[:100])
        assert probe(tmp_path) == (2, True)
    assert probe(tmp_path) == (2, False)


@pytest.mark.skipif(os.name != "posix", reason="limits the size of files")
def test_it_runs_when_the_disk_is_too_full_for_the_cache(tmp_path):
    probe(tmp_path)
    limit = "import resource as r; r.setrlimit(r.RLIMIT_FSIZE, (500, 500))\n"
    (tmp_path / "rule.py").write_text(limit + RULE.format(offset=1))
    assert float(python(tmp_path, "rule.py").stdout) == 3
    assert probe(tmp_path, offset=1) == (3, True)


VECTORIZED = (
    "import numba\nGAIN = {}\n@numba.vectorize\ndef bend(value):\n    return GAIN * value\n"
)
USER = """
import adaptlab as al, helper
from adaptlab.filters.rule import describe
from adaptlab.filters.rule.probing import update
from adaptlab.compiled.records import Record

class Bent(al.Filter):
    def update(self, state, x, desired):
        return helper.bend(desired)

rule = Bent(1)
x, desired, error = rule.zeros(3, 1) + 1
update(describe(rule).compiled(), Record(describe(rule).initial_state()), x, desired, error)
print(error[0])
"""


def test_a_rule_with_a_helper_that_has_no_fingerprint_is_not_kept(tmp_path):
    for gain in (2, 3):
        (tmp_path / "helper.py").write_text(VECTORIZED.format(gain))
        assert float(python(tmp_path, "-c", USER).stdout) == gain
