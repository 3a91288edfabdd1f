"""The names of `adaptlab.files` that the reference lists are documented like those of `al`."""

import re
from pathlib import Path

from adaptlab import files


def test_each_has_its_parameters_and_an_example():
    reference = (Path(__file__).parents[2] / "docs" / "reference.rst").read_text("utf-8")
    docs = {name: getattr(files, name).__doc__ for name in {*files.__all__} & {*reference.split()}}
    assert "read_signal" in docs
    complete = re.compile(r"(Parameters|Attributes)\n.*>>>", re.DOTALL)
    assert [name for name, doc in docs.items() if not complete.search(doc)] == []
