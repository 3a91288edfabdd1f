import json

import numpy as np
import pytest
from scipy.signal import lfilter

from adaptlab.cli import main

U = np.random.default_rng(0).normal(size=400)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


def run_json(capsys, line):
    assert main([*line.split(), "--json"]) == 0
    return json.loads(capsys.readouterr().out, parse_constant=pytest.fail)


def test_equalize(capsys, folder):
    sent = np.sign(U) + 1j * np.sign(U[::-1])
    received = lfilter([1, 0.4j], 1, sent)
    np.savetxt("iq.csv", np.c_[received.real, received.imag], delimiter=",")
    np.save("sent.npy", sent)
    result = run_json(capsys, "equalize iq.csv:1,2 sent.npy -o s.npy --decisions --report r.html")
    assert (result["symbol_errors"], result["constellation"]) == (0, "qpsk")
    assert result["weights"].keys() == {"real", "imag"}
    np.testing.assert_allclose(np.load("s.npy"), sent)
    assert (folder / "r.html").read_text().count("<img") == 5
    assert main(["equalize", "iq.csv:1,2", "-o", "eye.svg"]) == 0
    assert "Equalized" in (folder / "eye.svg").read_text()
