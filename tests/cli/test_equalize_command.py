import numpy as np
import pytest
from jobs.links import link
from scipy.signal import lfilter

from adaptlab.cli import main

U = np.random.default_rng(0).normal(size=400)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


def test_equalize(run_json, folder):
    sent = np.sign(U) + 1j * np.sign(U[::-1])
    received = lfilter([1, 0.4j], 1, sent)
    np.savetxt("iq.csv", np.c_[received.real, received.imag], delimiter=",")
    np.save("sent.npy", sent)
    result = run_json("equalize iq.csv:1,2 sent.npy -o s.npy --decisions --report r.html")
    assert (result["symbol_errors"], result["constellation"]) == (0, "qpsk")
    assert result["weights"].keys() == {"real", "imag"}
    np.testing.assert_allclose(np.load("s.npy"), sent)
    assert (folder / "r.html").read_text().count("<img") == 5
    assert main(["equalize", "iq.csv:1,2", "-o", "eye.svg"]) == 0
    assert "Equalized" in (folder / "eye.svg").read_text()


def test_two_polarisations_at_a_fractional_rate(run_json, folder):
    rng = np.random.default_rng(0)
    sent, received = link(rng, count=1000, per_symbol=2.5, echoes={0: 1}, polarisations=2)
    np.savetxt("xy.csv", received.copy().view(float), delimiter=",")
    np.save("sent.npy", sent)
    line = "equalize xy.csv:1,2,3,4 sent.npy --sps 2.5 --feedback 2 --decisions -o s.npy"
    result = run_json(line + " --report r.html")
    assert (result["is_open"], result["cause"], result["symbol_errors"]) == (True, None, 0)
    assert np.shape(result["feedback"]["real"]) == (2, 2)
    np.testing.assert_allclose(np.load("s.npy")[:990], sent[:990], atol=1e-9)
    page = (folder / "r.html").read_text()
    assert all(words in page for words in ("Polarisation 2", "Symbol clock", "The feedback"))
