import struct
import sys
import tracemalloc

import h5py
import numpy as np
import pytest
import scipy.io
import scipy.io.wavfile
import scipy.sparse
import soundfile

from adaptlab.files import open_signal, read_signal, write_signal

X = np.random.default_rng(0).uniform(-0.9, 0.9, (400, 2))
Z = X[:, 0] + 1j * X[:, 1]


def test_sound_channels(tmp_path):
    path, words = tmp_path / "stereo.WAV", (X * 32768).astype(np.int16)
    scipy.io.wavfile.write(path, 8000, words)
    both = read_signal(path, channels="many")
    assert np.array_equal(both.samples, words / 32768)
    assert (both.rate, both.is_sound) == (8000, True)
    assert np.array_equal(read_signal(f"{path}:right").samples, words[:, 1] / 32768)
    with pytest.raises(ValueError, match=r"1 \(channel 1\), 2 \(channel 2\)"):
        read_signal(path)


@pytest.mark.parametrize("shift", [0, 8])
def test_24_bits_at_either_end_of_a_word(tmp_path, shift):
    values = np.array([-96, 23_053, 2**23 - 1, -8_000_001])
    data = ((values & 0xFFFFFF) << shift).astype("<u4").tobytes()
    form = struct.pack("<HHIIHHHHI", 0xFFFE, 1, 8000, 32000, 4, 32, 22, 24, 4)
    form += bytes.fromhex("0100000000001000800000aa00389b71")
    body = b"WAVEfmt " + struct.pack("<I", 40) + form + b"data" + struct.pack("<I", 16) + data
    (tmp_path / "a.wav").write_bytes(b"RIFF" + struct.pack("<I", len(body)) + body)
    assert np.array_equal(read_signal(tmp_path / "a.wav").samples, values / 2**23)


@pytest.mark.parametrize("suffix", ["wav", "flac", "ogg"])
def test_slices_of_a_file_on_disk(tmp_path, suffix):
    soundfile.write(path := tmp_path / f"a.{suffix}", np.tile(X, (20, 1)) / 2, 8000)
    whole = soundfile.read(path)[0]
    with open_signal(path, channels="many") as signal:
        frames = signal.samples
        assert (len(frames), frames.shape, frames.rate) == (8000, (8000, 2), 8000)
        for part in (np.s_[5000:5100], np.s_[3:90], np.s_[-7:], np.s_[9:2], np.s_[7990:9999]):
            assert np.array_equal(frames[part], whole[part])


def test_a_slice_does_not_load_the_file(tmp_path):
    soundfile.write(path := tmp_path / "long.wav", np.zeros(2_000_000), 8000)
    tracemalloc.start()
    with open_signal(path) as signal:
        assert signal.samples[1_500_000:1_501_000].shape == (1000,)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 500_000


def test_a_bad_sample_is_named(tmp_path):
    soundfile.write(path := tmp_path / "a.wav", [0, 0.5, np.nan], 8000, "FLOAT")
    with pytest.raises(ValueError, match="sample 3, channel 1 is nan"):
        read_signal(path)


@pytest.mark.parametrize(
    ("source", "content", "values"),
    [
        ("a.pcm:s16", struct.pack("<2h", -16384, 8192), [-0.5, 0.25]),
        ("a.raw:int16be", struct.pack(">2h", -16384, 8192), [-0.5, 0.25]),
        ("a.raw:s24", bytes([0, 0, 0xC0, 0, 0, 0x20]), [-0.5, 0.25]),
        ("a.bin:f32x2,2", struct.pack("<4f", 1, 2, 3, 4), [2, 4]),
        ("a.cu8", bytes([0, 192, 128, 64]), [-1 + 0.5j, -0.5j]),
        ("a.dat:complex64", struct.pack("<4f", 1, 2, 3, 4), [1 + 2j, 3 + 4j]),
    ],
)
def test_raw_samples(tmp_path, source, content, values):
    (tmp_path / source.split(":")[0]).write_bytes(content)
    assert read_signal(tmp_path / source).samples.tolist() == values


def test_raw_samples_need_their_true_type(tmp_path):
    (tmp_path / "a.pcm").write_bytes(bytes(6))
    for source, message in {"a.pcm": "state the type", "a.pcm:f32": "whole number"}.items():
        with pytest.raises(ValueError, match=message):
            read_signal(tmp_path / source)


def test_numpy_files(tmp_path):
    np.save(tmp_path / "wide.npy", X.T)
    assert np.array_equal(read_signal(tmp_path / "wide.npy", channels="many").samples, X)
    np.savez(tmp_path / "a.npz", x=X, z=Z, fs=500)
    signal = read_signal(tmp_path / "a.npz:z")
    assert np.array_equal(signal.samples, Z)
    assert signal.rate == 500
    assert np.array_equal(read_signal(tmp_path / "a.npz:x.2").samples, X[:, 1])


def test_two_polarisations(tmp_path):
    np.savez(path := tmp_path / "a.npz", real=np.c_[X, -X], paired=np.c_[Z, -Z])
    for name in ("real", "paired"):
        assert np.array_equal(read_signal(f"{path}:{name}", channels="iq").samples, np.c_[Z, -Z])
    with pytest.raises(ValueError, match="two that hold I and Q"):
        read_signal(f"{path}:1-3", channels="iq")


class Trap:
    def __reduce__(self):
        return pytest.fail, ("a pickle was loaded",)


@pytest.mark.parametrize(("save", "name"), [(np.save, "a.npy"), (np.savez, "a.npz")])
def test_pickles_are_refused(tmp_path, save, name):
    save(tmp_path / name, np.array([Trap(), Trap()]))
    with pytest.raises(ValueError, match=r"[oO]bject"):
        read_signal(tmp_path / name)


@pytest.mark.parametrize("version", ["5", "7.3"])
def test_matlab_structs_cells_and_complex_numbers(tmp_path, version):
    path = tmp_path / "a.mat"
    if version == "5":
        cell = np.array(["words", X[:, 0]], object)
        scipy.io.savemat(path, {"s": {"x": X, "z": Z, "Fs": 50, "note": "hi"}, "c": cell})
    else:
        with h5py.File(path, "w", userblock_size=512) as file:
            content = {"s/x": X.T, "s/z": Z.view([("real", float), ("imag", float)])[None]}
            content |= {"s/Fs": [[50.0]], "#refs#/a": [[104], [105]], "#refs#/b": X[:, :1]}
            for name, value in content.items():
                file[name] = value
                file[name].attrs["MATLAB_class"] = np.bytes_("char" if "/a" in name else "double")
            file["c"] = np.array([[file["#refs#/a"].ref, file["#refs#/b"].ref]], h5py.ref_dtype)
    for choice, values in {"s.x": X, "s.z": Z, "c.2": X[:, 0]}.items():
        signal = read_signal(f"{path}:{choice}", channels="many")
        assert np.array_equal(signal.samples, values)
        assert signal.rate == 50


def test_a_file_without_arrays_says_so(tmp_path):
    scipy.io.savemat(tmp_path / "a.mat", {"note": "hello", "gain": 3})
    with pytest.raises(ValueError, match="holds no signal"):
        read_signal(tmp_path / "a.mat")


@pytest.mark.parametrize(
    "suffix", ["wav", "flac", "npy", "npz", "mat", "xlsx", "m4a", "edf", "sigmf", "parquet", "gz"]
)
def test_a_damaged_file_is_a_plain_refusal(tmp_path, suffix):
    (tmp_path / f"a.{suffix}").write_bytes(np.random.default_rng(0).bytes(300))
    with pytest.raises(ValueError, match=rf"^a\.{suffix}"):
        read_signal(tmp_path / f"a.{suffix}")


def matlab_object(name):
    """A `string` or a `table`, as MATLAB saves one in a version 7 file."""

    def element(kind, data):
        return struct.pack("<2I", kind, len(data)) + data + bytes(-len(data) % 8)

    shape = element(6, struct.pack("<2I", 13, 0)) + element(5, struct.pack("<2i", 6, 1))
    handle = shape + element(1, b"") + element(6, struct.pack("<6I", 0xDD000000, 2, 1, 1, 1, 1))
    words = b"".join(element(1, word) for word in (name, b"MCOS", b"string"))
    return element(14, element(6, struct.pack("<2I", 17, 0)) + words + element(14, handle))


@pytest.mark.parametrize("objects", [[], [b"note", b"results"]])
def test_matlab_objects_and_sparse_matrices_are_passed_over(tmp_path, objects):
    sparse = scipy.sparse.eye(100_000, format="csc")
    scipy.io.savemat(path := tmp_path / "a.mat", {"big": sparse, "mask": sparse > 0, "x": X[:, 0]})
    path.write_bytes(path.read_bytes() + b"".join(map(matlab_object, objects)))
    assert np.array_equal(read_signal(path).samples, X[:, 0])


def test_only_hdf5_needs_h5py(tmp_path, monkeypatch):
    with h5py.File(new := tmp_path / "new.mat", "w", userblock_size=2048) as file:
        file["x"] = X[:, 0]
    scipy.io.savemat(old := tmp_path / "old.mat", {"x": X[:, 0]})
    monkeypatch.setitem(sys.modules, "h5py", None)
    assert np.array_equal(read_signal(old).samples, X[:, 0])
    with pytest.raises(ValueError, match="pip install h5py"):
        read_signal(new)


def test_hdf5_with_an_empty_dataset_and_a_named_type(tmp_path):
    with h5py.File(path := tmp_path / "a.h5", "w") as file:
        file.update(none=h5py.Empty("f"), zero=np.empty(0), kind=np.dtype("f4"), x=X[:, 0])
        file.update(heart_rate=72, rate=0.5)
    signal = read_signal(path)
    assert (signal.samples.tolist(), signal.rate) == (X[:, 0].tolist(), None)


@pytest.mark.parametrize("suffix", ["wav", "npy", "csv", "xlsx"])
def test_gaps_pass_only_when_asked(tmp_path, suffix):
    values, path = [0.5, np.nan, 0.25, 0.5], tmp_path / f"a.{suffix}"
    write_signal(path, values, rate=8000, gaps=True)
    np.testing.assert_array_equal(read_signal(path, gaps=True).samples, values)
    with pytest.raises(ValueError, match=r"(?i)nan"):
        read_signal(path)
