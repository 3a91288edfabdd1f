"""Compressed, cut and chained sound, and the recordings of other instruments."""

import json
import struct
import tarfile
import tracemalloc
from fractions import Fraction

import av
import edfio
import numpy as np
import pytest
import soundfile

from adaptlab.files import open_signal, read_signal

RATE = 48_000
TONES = 0.3 * np.sin(2 * np.pi * np.outer(np.arange(2 * RATE + 480) / RATE, [443, 617]))
NOISE = np.random.default_rng(0).integers(-9000, 9000, (60_000, 2)) / 32_768


class Pipe:
    """A file that cannot go back, so that an encoder never states its length."""

    def __init__(self, file):
        self.write = file.write


def encode(path, codec, samples=TONES, container=None, skip=()):
    with (
        path.open("wb") as file,
        av.open(Pipe(file) if container else str(path), "w", container) as out,
    ):
        track = out.add_stream(codec, RATE, layout="stereo")
        frame = av.AudioFrame.from_ndarray(samples.reshape(1, -1), "dbl", "stereo")
        frame.sample_rate, frame.pts, frame.time_base = RATE, 0, Fraction(1, RATE)
        packets = [*track.encode(frame), *track.encode(None)]
        out.mux([packet for k, packet in enumerate(packets) if k not in skip])
    return path


@pytest.mark.parametrize(
    ("name", "codec"),
    [
        ("a.m4a", "aac"),
        ("a.mp4", "aac"),
        ("a.webm", "libopus"),
        ("a.mp3", "libmp3lame"),
        ("b.m4a", "alac"),
    ],
)
def test_compressed_sound_keeps_its_length_and_timing(tmp_path, capsys, name, codec):
    signal = read_signal(encode(tmp_path / name, codec), channels="many")
    assert (signal.rate, signal.samples.shape, signal.is_sound) == (RATE, TONES.shape, True)
    misfits = [np.std(np.roll(signal.samples, lag, axis=0) - TONES) for lag in (0, -1, 1)]
    assert misfits[0] == min(misfits) < 0.02
    assert not capsys.readouterr().err


def test_a_tag_in_a_legacy_encoding_is_no_obstacle(tmp_path):
    path = encode(tmp_path / "a.m4a", "aac")
    clean, stored = read_signal(path, channels="many"), path.read_bytes()
    assert b"SoundHandler" in stored
    path.write_bytes(stored.replace(b"SoundHandler", "Tonspur Köln".encode("latin-1")))
    np.testing.assert_array_equal(read_signal(path, channels="many").samples, clean.samples)


@pytest.mark.parametrize(
    ("container", "codec"), [("flac", "flac"), ("mp3", "libmp3lame"), ("wav", "pcm_s16le")]
)
def test_sound_with_no_stated_length(tmp_path, capsys, container, codec):
    path = encode(tmp_path / f"piped.{container}", codec, container=container)
    delay = 1105 * (container == "mp3")  # With no header, nothing states the encoder's delay.
    samples = read_signal(path, channels="many").samples[delay:]
    assert np.std(samples[: len(TONES)] - TONES) < 0.015
    assert not capsys.readouterr().err


def test_a_misnamed_file_is_read_for_what_it_is(tmp_path):
    path = encode(tmp_path / "a.mp3", "libmp3lame")
    expected = read_signal(f"{path}:1").samples
    assert np.array_equal(read_signal(f"{path.rename(tmp_path / 'a.wav')}:1").samples, expected)


def test_joined_mp3_files_are_read_whole(tmp_path, capsys):
    path = encode(tmp_path / "joined.mp3", "libmp3lame")
    path.write_bytes(path.read_bytes() * 2)
    assert 0 <= len(read_signal(f"{path}:1")) - 2 * len(TONES) < 4 * 1152
    assert "joins recordings" in capsys.readouterr().err


def test_lost_packets_become_silence(tmp_path, capsys):
    samples = read_signal(
        f"{encode(tmp_path / 'lost.webm', 'libopus', skip=range(20, 40))}:1"
    ).samples
    assert abs(len(samples) - len(TONES)) <= 48  # Its times are in milliseconds.
    assert not samples[20_000:37_000].any()
    assert "has gaps, 0.4" in capsys.readouterr().err


@pytest.mark.parametrize("suffix", ["wav", "aiff", "rf64", "w64", "au", "flac", "ogg", "mp3"])
def test_a_cut_is_named_and_the_rest_is_read(tmp_path, capsys, suffix):
    soundfile.write(path := tmp_path / f"cut.{suffix}", NOISE, 16_000)
    whole = read_signal(path, channels="many").samples
    assert (len(whole), capsys.readouterr().err) == (len(NOISE), "")
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    part = read_signal(path, channels="many").samples
    assert 0.5 < len(part) / len(whole) < 0.7
    assert np.array_equal(part[:-1200], whole[: len(part) - 1200])
    assert f"cut short; reading the {len(part):,} samples" in capsys.readouterr().err


@pytest.mark.parametrize("stated", [0, 4000])
@pytest.mark.parametrize("subtype", ["PCM_16", "PCM_24", "FLOAT"])
def test_a_stale_length_is_read_past(tmp_path, capsys, stated, subtype):
    soundfile.write(path := tmp_path / f"stale{stated}{subtype}.wav", NOISE, 8000, subtype)
    content = bytearray(path.read_bytes())
    struct.pack_into("<I", content, content.index(b"data") + 4, stated)
    struct.pack_into("<I", content, 4, content.index(b"data") + stated)
    path.write_bytes(content)
    assert np.array_equal(read_signal(path, channels="many").samples, NOISE)
    assert "longer than its header says" in capsys.readouterr().err


@pytest.mark.parametrize(
    "tail",
    [b"LIST\x0c\0\0\0INFOISFT\0\0\0\0", b"TAG" + bytes(125), bytes(64)],
    ids=["chunk", "tag", "zeros"],
)
def test_what_follows_the_samples_is_not_sound(tmp_path, tail):
    soundfile.write(path := tmp_path / "a.wav", NOISE, 8000)
    path.write_bytes(path.read_bytes() + tail)
    assert np.array_equal(read_signal(path, channels="many").samples, NOISE)


def test_a_chained_ogg_is_read_whole(tmp_path):
    paths = [tmp_path / f"{k}.ogg" for k in range(3)]
    for path, rate, part in zip(paths, (8000, 8000, 16_000), np.split(NOISE[:, 0], 3), strict=True):
        soundfile.write(path, part, rate)
    (chain := tmp_path / "chain.ogg").write_bytes(paths[0].read_bytes() + paths[1].read_bytes())
    expected = np.concatenate([soundfile.read(path)[0] for path in paths[:2]])
    assert np.array_equal(read_signal(chain).samples, expected)
    chain.write_bytes(paths[0].read_bytes() + paths[2].read_bytes())
    with pytest.raises(ValueError, match="rate or its channels change"):
        read_signal(chain)


def edf(path, seconds):
    kind, signal = (
        (edfio.Edf, edfio.EdfSignal) if path.suffix == ".edf" else (edfio.Bdf, edfio.BdfSignal)
    )
    values = np.resize(400 * NOISE, (250 * seconds, 2))
    signals = [signal(values[:, k], 250, label=label) for k, label in enumerate(["Fp1", "ECG"])]
    notes = [edfio.EdfAnnotation(1, None, "eyes shut")]
    kind([*signals, signal(values[::10, 0], 25, label="Breath")], annotations=notes).write(path)
    return values


@pytest.mark.parametrize(("suffix", "quantum"), [("edf", 220 / 2**16), ("bdf", 220 / 2**24)])
def test_edf_and_bdf(tmp_path, capsys, suffix, quantum):
    values = edf(path := tmp_path / f"a.{suffix}", 8)
    with open_signal(f"{path}:ecg,1", channels="many") as signal:
        assert (signal.rate, signal.names, len(signal)) == (250, ("ECG", "Fp1"), 2000)
        np.testing.assert_allclose(signal.samples[333:1777], values[333:1777, ::-1], atol=quantum)
    assert read_signal(f"{path}:breath").rate == 25
    with pytest.raises(ValueError, match="differ in sampling rate"):
        read_signal(f"{path}:2,3", channels="many")
    path.write_bytes(path.read_bytes()[:-10])
    assert len(read_signal(f"{path}:1")) == 1750
    assert "cut short" in capsys.readouterr().err


@pytest.mark.parametrize("name", ["a.sigmf-meta", "a.sigmf-data", "a.sigmf"])
@pytest.mark.parametrize(
    ("datatype", "stored"),
    [("ci16_le", (NOISE * 32_768).astype("<i2")), ("cf64_be", NOISE.astype(">f8"))],
)
def test_sigmf(tmp_path, name, datatype, stored):
    fields = {"core:datatype": datatype, "core:sample_rate": 2.4e6, "core:version": "1.0.0"}
    meta = {"global": fields, "captures": [{"core:sample_start": 0}], "annotations": []}
    (tmp_path / "a.sigmf-meta").write_text(json.dumps(meta))
    (tmp_path / "a.sigmf-data").write_bytes(stored.tobytes())
    if name == "a.sigmf":
        with tarfile.open(tmp_path / name, "w") as archive:
            for part in tmp_path.glob("a.sigmf-*"):
                archive.add(part, f"a/{part.name}")
                part.unlink()
    signal = read_signal(tmp_path / name)
    assert np.array_equal(signal.samples, NOISE @ [1, 1j])
    assert signal.rate == 2.4e6


@pytest.mark.parametrize("name", ["long.m4a", "long.bdf"])
def test_a_long_recording_stays_on_disk(tmp_path, name):
    path = tmp_path / name
    edf(path, 3000) if name == "long.bdf" else encode(path, "alac", np.zeros((1_000_000, 2)))
    read_signal(f"{path}:1")  # So that no import is counted.
    tracemalloc.start()
    with open_signal(f"{path}:1") as signal:
        assert signal.samples[700_000:701_000].shape == (1000,)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 500_000


@pytest.mark.parametrize(
    ("name", "start", "could_be_raw"),
    [
        ("a.bin", b"", True),
        ("a", b"", True),
        ("a.bin", b"%PDF", False),
        ("a.jpg", b"", False),
        ("a.txt", b"", False),
    ],
)
def test_an_unknown_file_is_refused_unread(tmp_path, name, start, could_be_raw):
    with (tmp_path / name).open("wb") as file:
        file.write(start + NOISE.tobytes())
        file.truncate(500_000_000)
    tracemalloc.start()
    with pytest.raises(ValueError, match=":s16" if could_be_raw else "known format$"):
        read_signal(tmp_path / name)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 50_000_000


def test_a_playlist_opens_no_other_file(tmp_path):
    soundfile.write(tmp_path / "other.wav", NOISE, 8000)
    (tmp_path / "a.mp4").write_text("ffconcat version 1.0\nfile other.wav\n")
    with pytest.raises(ValueError, match="not sound in a known format"):
        read_signal(tmp_path / "a.mp4", channels="many")
