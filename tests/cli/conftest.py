import json

import pytest

from adaptlab.cli import main


@pytest.fixture
def run_json(capsys):
    """Run a command that must succeed, and return what it prints as JSON."""

    def run(line):
        assert main([*line.split(), "--json"]) == 0
        return json.loads(capsys.readouterr().out, parse_constant=pytest.fail)

    return run
