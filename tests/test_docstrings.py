"""Every public function and class explains itself, and the examples in docstrings are true."""

import doctest
import importlib
import pkgutil
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pytest

import adaptlab as al

MODULES = [
    module.name
    for module in pkgutil.walk_packages(al.__path__, "adaptlab.")
    if not module.ispkg
    and ">>>"
    in Path(module.module_finder.path, f"{module.name.rpartition('.')[2]}.py").read_text("utf-8")
]


@pytest.mark.parametrize("name", MODULES)
def test_its_examples_run(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    plt.switch_backend("agg")
    user = {"__name__": "__main__", "np": np, "al": al}
    assert doctest.testmod(importlib.import_module(name), globs=user).failed == 0
    plt.close("all")


def test_each_public_name_has_its_parameters_and_an_example():
    public = {name: getattr(module, name) for module in (al, al.theory) for name in module.__all__}
    lacking = [
        name
        for name, value in public.items()
        if callable(value)
        and not (
            ">>>" in value.__doc__
            and ("Parameters\n" in value.__doc__ or "Attributes\n" in value.__doc__)
        )
    ]
    assert lacking == []
    assert [rule for rule in al.FILTERS.values() if "References\n" not in rule.__doc__] == []
