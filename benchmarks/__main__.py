"""Prints the tables of docs/performance.md. Nothing else should be running."""

import argparse
import os
import platform

import llvmlite.binding
import numba
import numpy as np

from benchmarks import banks, commands, cortex_m4, curves, forms, peers, rules, scaling, streams

PARTS = {
    "curves": curves,
    "streams": streams,
    "forms": forms,
    "banks": banks,
    "rules": rules,
    "scaling": scaling,
    "commands": commands,
    "cortex-m4": cortex_m4,
}

parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
parser.add_argument("--only", choices=PARTS, action="append", help="run this part; repeatable")
chosen = parser.parse_args().only or PARTS

processor = numba.config.CPU_NAME or llvmlite.binding.get_host_cpu_name()
print(f"{os.cpu_count()} cores, {platform.machine()} {processor}", end="; ")
print(f"Python {platform.python_version()}, NumPy {np.__version__}, Numba {numba.__version__}")
for name, version in peers.versions().items():
    print(f"- {name}: {version}")
for name in chosen:
    PARTS[name].run()
