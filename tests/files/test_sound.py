"""Compressed, cut and chained sound, and the recordings of other instruments."""

import io
import json
import re
import struct
import tarfile
import tracemalloc
import zipfile
from fractions import Fraction

import av
import edfio
import numpy as np
import pytest
import soundfile

from adaptlab.files import open_signal, read_signal, write_signal

RATE = 48_000
TONES = 0.3 * np.sin(2 * np.pi * np.outer(np.arange(2 * RATE + 480) / RATE, [443, 617]))
NOISE = np.random.default_rng(0).integers(-9000, 9000, (60_000, 2)) / 32_768


class Pipe:
    """A file that cannot go back, so that an encoder never states its length."""

    def __init__(self, file):
        self.write = file.write


def encode(path, codec, samples=TONES, container=None, skip=(), layout="stereo"):
    with (
        path.open("wb") as file,
        av.open(Pipe(file) if container else str(path), "w", container) as out,
    ):
        track = out.add_stream(codec, RATE, layout=layout)
        track.options = {"mapping_family": "1"} if layout != "stereo" else {}
        frame = av.AudioFrame.from_ndarray(samples.reshape(1, -1), "dbl", layout)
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


@pytest.mark.parametrize(
    "suffix", ["wav", "aiff", "rf64", "w64", "au", "caf", "flac", "ogg", "mp3"]
)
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


@pytest.mark.parametrize("subtype", ["VORBIS", "OPUS"])
def test_lost_pages_of_an_ogg_become_silence(tmp_path, capsys, subtype):
    soundfile.write(path := tmp_path / f"{subtype}.ogg", np.tile(NOISE[:, 0], 5), RATE, subtype)
    whole, content = read_signal(path).samples, path.read_bytes()
    pages = [found.start() for found in re.finditer(b"OggS", content)]
    path.write_bytes(damaged := content[: pages[4]] + content[pages[6] :])
    samples = read_signal(path).samples
    assert len(samples) == len(whole)
    np.testing.assert_allclose(samples[-9000:], whole[-9000:], atol=0.01)
    assert np.count_nonzero(samples == 0) > RATE / 10
    assert "has gaps" in capsys.readouterr().err
    path.write_bytes(content + damaged)
    with pytest.raises(ValueError, match="one of them has gaps"):
        read_signal(path)


@pytest.mark.parametrize("layout", ["3.0", "5.0", "5.1", "6.1", "7.1"])
def test_surround_sound_has_one_order_in_every_format(tmp_path, layout):
    count = len(av.AudioLayout(layout).channels)
    hertz = 40 + 10 * np.arange(count)  # Low enough for the subwoofer's channel.
    tones = 0.1 * np.sin(2 * np.pi * np.outer(np.arange(RATE) / RATE, hertz))
    for name, codec in {"a.flac": "flac", "a.opus": "libopus", "a.webm": "libopus"}.items():
        samples = read_signal(
            encode(tmp_path / name, codec, tones, layout=layout), channels="many"
        ).samples
        assert np.array_equal(abs(np.fft.rfft(samples[:RATE], axis=0)).argmax(axis=0), hertz)


@pytest.mark.parametrize("count", [3, 5, 6, 8])
def test_an_ogg_that_is_written_keeps_its_channels_or_is_refused(tmp_path, count):
    tones = 0.1 * np.sin(2 * np.pi * np.outer(np.arange(RATE) / RATE, 900 + 200 * np.arange(count)))
    if count == 6:
        with pytest.raises(ValueError, match="subwoofer"):
            write_signal(tmp_path / "a.ogg", tones, rate=RATE)
    else:
        write_signal(tmp_path / "a.ogg", tones, rate=RATE)
        misfit = read_signal(tmp_path / "a.ogg", channels="many").samples - tones
        assert misfit.std(axis=0).max() < 0.01


@pytest.mark.parametrize(
    ("start", "speech", "pause", "rate"),
    [
        (b"#!AMR\n", b"\x3c" + bytes(range(31)), b"\x44", 8000),
        (b"#!AMR-WB\n", b"\x04" + bytes(range(17)), b"\x4c", 16_000),
    ],
)
def test_the_pauses_that_amr_leaves_out_are_silence(tmp_path, capsys, start, speech, pause, rate):
    frames = speech * 50 + pause + bytes(5) + b"\x7c" * 2 + speech * 50 + b"\x7c" * 20
    (path := tmp_path / f"{rate}.amr").write_bytes(start + frames)
    silent = ~read_signal(path).samples.reshape(-1, rate // 50).any(axis=1)
    assert np.flatnonzero(silent).tolist() == [50, 51, 52, *range(103, 123)]
    assert capsys.readouterr().err.endswith("pauses, which are read as silence\n")


@pytest.mark.parametrize(
    ("limit", "is_read"),
    [(b"100,0   ", True), (b"100\0\0\0\0\0", True), (b"100 uV  ", False), (b"-100    ", False)],
)
def test_edf_gives_physical_units_or_a_message(tmp_path, limit, is_read):
    signal = edfio.EdfSignal(values := 300 * NOISE[:500, 0], 250, physical_range=(-100, 100))
    edfio.Edf([signal]).write(path := tmp_path / "a.edf")
    path.write_bytes(path.read_bytes().replace(b"-100    100     ", b"-100    " + limit))
    if is_read:
        np.testing.assert_allclose(read_signal(path).samples, values, atol=0.01)
    else:
        with pytest.raises(ValueError, match="has no scale"):
            read_signal(path)


@pytest.mark.parametrize("pause", [0, 0.02])
def test_edf_that_may_have_pauses_is_read_if_it_has_none(tmp_path, pause):
    values = np.arange(200, dtype="<i2")
    fixed = {"0": 8, "X X X X": 80, "X": 80, "01.01.24": 8, "00.00.00": 8, "768": 8, "EDF+D": 44}
    fixed |= {"20": 8, "0.1": 8, "2": 4}
    pairs = [("ECG", "EDF Annotations"), ("", ""), ("uV", ""), *[(-32_768,) * 2, (32_767,) * 2] * 2]
    widths = zip(
        [*pairs, ("", ""), (10, 30), ("", "")], [16, 80, 8, 8, 8, 8, 8, 80, 8, 32], strict=True
    )
    content = "".join(text.ljust(width) for text, width in fixed.items()).encode()
    content += "".join(f"{each:<{width}}" for pair, width in widths for each in pair).encode()
    for k, record in enumerate(values.reshape(20, 10)):
        notes = f"+{5 + k * 0.1 + pause * (k > 9)}\x14\x14\0+1\x14Öffnen\x14\0"
        content += record.tobytes() + notes.encode("latin-1").ljust(60, b"\0")
    (path := tmp_path / "a.edf").write_bytes(content)
    if pause:
        with pytest.raises(ValueError, match="paused"):
            read_signal(path)
    else:
        assert np.array_equal(read_signal(path).samples, values)


def sigmf_files(name, extra=(), **capture):
    fields = {"core:datatype": "rf32_le", "core:sample_rate": 5e5, **dict(extra)}
    meta = {"global": fields, "captures": [{f"core:{key}": v for key, v in capture.items()}]}
    return {
        f"{name}.sigmf-meta": json.dumps(meta).encode(),
        f"{name}.sigmf-data": NOISE[:99, 0].astype("<f4").tobytes(),
    }


def archive(path, members):
    if path.suffix == ".zip":
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as zipped:
            for name, content in members.items():
                zipped.writestr(name, content)
        return path
    with tarfile.open(path, f"w:{path.suffix[1:].replace('sigmf', '')}") as tarred:
        for name, content in members.items():
            (info := tarfile.TarInfo(name)).size = len(content)
            tarred.addfile(info, io.BytesIO(content))
    return path


@pytest.mark.parametrize("name", ["a.sigmf", "a.sigmf.gz", "a.sigmf.xz", "a.sigmf.zip"])
def test_sigmf_archives(tmp_path, name):
    signal = read_signal(archive(tmp_path / name, sigmf_files("a/a") | {"a/._a.sigmf-meta": b""}))
    assert (signal.samples.tolist(), signal.rate) == (NOISE[:99, 0].tolist(), 5e5)
    with pytest.raises(ValueError, match="holds 2 recordings"):
        read_signal(archive(tmp_path / name, sigmf_files("a/a") | sigmf_files("b/b")))


@pytest.mark.parametrize("data", ["a.sigmf-data", "capture.dat"])
def test_sigmf_headers_and_trailers_are_no_samples(tmp_path, data):
    extra = {"core:trailing_bytes": 8} | ({} if "sigmf" in data else {"core:dataset": data})
    meta, samples = sigmf_files("a", extra, header_bytes=6).values()
    (tmp_path / "a.sigmf-meta").write_bytes(meta)
    (tmp_path / data).write_bytes(b"header" + samples + b"trailing")
    assert np.array_equal(read_signal(tmp_path / "a.sigmf-meta").samples, NOISE[:99, 0])
