"""Instructions a sample on an emulated Cortex-M4F, beside CMSIS-DSP. They are not cycles."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import adaptlab as al
from benchmarks.peers import Missing
from benchmarks.race import figure, heading, row

PACKAGES = "gcc-arm-none-eabi, libnewlib-arm-none-eabi and qemu-system-arm"
COMPILER = "arm-none-eabi-gcc -O3 -ffp-contract=fast -mcpu=cortex-m4 -mfloat-abi=hard"
COMPILER += " -mfpu=fpv4-sp-d16 --specs=rdimon.specs -Wl,--section-start=.vectors=0"
EMULATOR = "qemu-system-arm -M mps2-an386 -nographic -semihosting -icount shift=0 -kernel"
BOARD = Path(__file__).parent.parent / "examples" / "board.c"
STEP = 0.25


def on_the_board(*arguments: Any) -> subprocess.CompletedProcess[str]:
    """Build a program from these files and flags, and run it."""
    if not all(shutil.which(command.split()[0]) for command in (COMPILER, EMULATOR)):
        raise Missing(f"needs Debian's {PACKAGES}")
    with tempfile.TemporaryDirectory() as folder:
        image = f"{folder}/image.elf"
        subprocess.run([*COMPILER.split(), BOARD, *arguments, "-lm", "-o", image], check=True)
        return subprocess.run(
            [*EMULATOR.split(), image],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=120,
        )


def _counted(*arguments: Any, **defines: Any) -> int:
    defines["FULL_SCALE"] = 1.0 if defines["SAMPLE"] == "float" else 32768.0
    flags = (f"-D{name}={value}" for name, value in defines.items())
    done = on_the_board(Path(__file__).with_suffix(".c"), *arguments, *flags)
    done.check_returncode()
    return int(done.stdout)


def ours(filter: al.Filter, block: int) -> int:
    with tempfile.TemporaryDirectory() as folder:
        written = al.export(filter, f"{folder}/f")
        return _counted(written.source, f"-I{folder}", SAMPLE=written.sample_type, AT_ONCE=block)


def theirs(name: str, taps: int, block: int) -> int:
    if not (dsp := os.environ.get("CMSIS_DSP")) or not (core := os.environ.get("CMSIS_CORE")):
        raise Missing("set CMSIS_DSP and CMSIS_CORE")
    stem, kind = name.rsplit("_", 1)
    init, is_float = f"{stem}_init_{kind}", kind == "f32"
    return _counted(
        *(f"{dsp}/Source/FilteringFunctions/{each}.c" for each in (name, init)),
        *(f"-I{folder}" for folder in (f"{dsp}/Include", f"{dsp}/PrivateInclude", core)),
        **{"PEER": name, "INIT": init, "INSTANCE": f"{stem}_instance_{kind}"},
        **{"SAMPLE": "float" if is_float else "int16_t", "POST_SHIFT": "" if is_float else ",0"},
        **{"TAPS": taps, "AT_ONCE": block, "MU": STEP, "ARM_MATH_LOOPUNROLL": 1},
    )


def contests(taps: int) -> dict[str, tuple[al.Filter, str]]:
    lms = al.LMS(taps, STEP)
    return {
        "LMS, float": (lms, "arm_lms_f32"),
        "NLMS, float": (al.NLMS(taps, STEP), "arm_lms_norm_f32"),
        "LMS, Q15 as CMSIS": (al.FixedPoint(lms, arithmetic="cmsis"), "arm_lms_q15"),
        "LMS, Q15 rounded": (al.FixedPoint(lms), "arm_lms_q15"),
    }


def run() -> None:
    title = "Instructions a sample on a Cortex-M4F"
    heading(title, "Filter", "Taps", "Block", "Ours", "CMSIS-DSP", "Fewer by")
    for taps, block in ((16, 64), (64, 64), (256, 64), (64, 1)):
        for work, (filter, peer) in contests(taps).items():
            counts: list[int] = []
            try:
                counts.append(ours(filter, block))
                counts.append(theirs(peer, taps, block))
                verdict = figure(counts[1] / counts[0])
            except Missing as reason:
                verdict = f"skipped: {reason}"
            cells = [*map(str, counts), "", ""][:2]
            row(work, str(taps), str(block), *cells, verdict)
