"""SigMF: raw samples beside a description in JSON, as two files or in an archive."""

import json
import shutil
import tarfile
import tempfile
import zipfile
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import IO, Any, cast

from adaptlab.files.frames import Frames
from adaptlab.files.sound.raw import raw_frames, raw_type
from adaptlab.progress import say_once

ARCHIVES = (".sigmf", ".sigmf.gz", ".sigmf.xz", ".sigmf.zip")


def open_sigmf(path: Path, stack: ExitStack) -> Frames:
    member: Callable[[str], Any]
    if not path.name.lower().endswith(ARCHIVES):
        names, member = [path.with_suffix(".sigmf-meta").name], partial(_beside, path)
    elif zipfile.is_zipfile(path):
        zipped = stack.enter_context(zipfile.ZipFile(path))
        names, member = zipped.namelist(), zipped.open
    else:
        tarred = stack.enter_context(tarfile.open(path))  # noqa: SIM115
        names, member = tarred.getnames(), cast(Callable[[str], Any], tarred.extractfile)
    # macOS adds a file of its own, named ._NAME, beside each one that it packs.
    metas = [n for n in names if n.endswith(".sigmf-meta") and "/._" not in f"/{n}"]
    if len(metas) != 1:
        raise ValueError(f"it holds {len(metas)} recordings; unpack it, and name a .sigmf-meta")
    meta = json.load(stack.enter_context(member(metas[0])))
    field, captures = meta["global"].get, meta.get("captures") or [{}]
    if any(capture.get("core:header_bytes") for capture in captures[1:]):
        raise ValueError("its samples are broken up by headers")
    if len(captures) > 1:
        say_once(f"{path.name}: its {len(captures)} captures are read as one signal")
    layout = raw_type(f"{field('core:datatype').removeprefix('r')}x{field('core:num_channels', 1)}")
    if layout is None:
        raise ValueError(f"its type {field('core:datatype')} is unknown")
    folder, slash, name = metas[0].rpartition("/")
    try:
        name = field("core:dataset", name.removesuffix("meta") + "data")
        stream = stack.enter_context(member(folder + slash + name))
    except (KeyError, FileNotFoundError):
        raise ValueError("the file that holds its samples is not beside it") from None
    if path.suffix.lower() in (".gz", ".xz", ".zip"):  # These are slow to seek in.
        packed, stream = stream, stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        shutil.copyfileobj(packed, stream)
    ends = captures[0].get("core:header_bytes", 0), field("core:trailing_bytes", 0)
    return raw_frames(stream, layout, path.name, field("core:sample_rate"), *ends)


def _beside(path: Path, name: str) -> IO[bytes]:
    return path.with_name(name).open("rb")
