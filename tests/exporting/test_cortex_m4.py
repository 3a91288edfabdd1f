"""On an emulated Cortex-M4F. It needs the Debian packages that the Makefile names."""

import runpy
import sys
from pathlib import Path

import pytest
from exporting.compiling import STRICT

import adaptlab as al

ROOT = Path(__file__).parent.parent.parent
sys.path.append(str(ROOT))
from benchmarks import cortex_m4  # noqa: E402

pytestmark = pytest.mark.slow

# Instructions a sample of CMSIS-DSP as of July 2026, built in the same way, in blocks of 1024.
CMSIS = {
    64: {"arm_lms_f32": 605, "arm_lms_norm_f32": 607, "arm_lms_q15": 669},
    256: {"arm_lms_f32": 2336, "arm_lms_norm_f32": 2338, "arm_lms_q15": 2543},
}


@pytest.mark.parametrize(("taps", "margin"), [(64, 1.3), (256, 1.5)])
def test_it_takes_fewer_instructions_than_cmsis_dsp(taps, margin):
    for filter, peer in cortex_m4.contests(taps).values():
        needed = margin if peer.endswith("f32") else 1
        assert needed * cortex_m4.ours(filter, 1024) <= CMSIS[taps][peer], filter


FILTERS = [
    al.NLMS(70),
    al.RLS(6),
    al.FrequencyKalman(24, block=8),
    al.CMA(5, constellation="qam16"),
    al.FixedPoint(al.LMS(37, 0.1), arithmetic="cmsis"),
    al.FixedPoint(al.LMS(9, 0.1), 32, arithmetic="cmsis"),
    al.FixedPoint(al.FilteredXNLMS(33, secondary=[0, 0.5, 0.2]), 12, 24),
]


@pytest.mark.parametrize("filter", FILTERS, ids=str)
def test_the_self_test_passes_on_the_board_and_can_fail_there(filter, tmp_path):
    written = al.export(filter, tmp_path / "f", self_test=True)
    done = cortex_m4.on_the_board(*STRICT, written.source, written.test)
    assert (done.returncode, done.stdout) == (0, "f: passed\n")
    test = written.test.read_text("utf-8")
    written.test.write_text(test.replace("&DESIRED[", "&REFERENCE["), "utf-8")
    assert cortex_m4.on_the_board(written.source, written.test).returncode == 1


def test_the_example_reaches_the_board(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(ROOT / "examples" / "firmware.py"))  # inspect fails on a Path in __file__.
    assert "duct: passed" in "".join(capfd.readouterr())
