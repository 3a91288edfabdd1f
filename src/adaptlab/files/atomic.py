"""Every output appears whole or not at all, and never in place of an input."""

import csv
import errno
import os
import secrets
import shutil
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

PathLike = str | os.PathLike[str]

FIGURE_SUFFIXES = (".png", ".svg", ".pdf")
PAGE_SUFFIXES = (".html", ".htm")


def check_outputs(
    *outputs: PathLike | None, inputs: Iterable[PathLike] = (), suffixes: Collection[str] = ()
) -> None:
    """Refuse outputs that cannot be written safely. Call it before long work; None is skipped.

    A `Signal` may stand for its file among the `inputs`.
    """
    sources = [Path(source) for source in inputs]
    targets: set[Path] = set()
    for path in (Path(output) for output in outputs if output is not None):
        target = Path(os.path.realpath(path))
        if target.exists():
            if any(source.exists() and target.samefile(source) for source in sources):
                raise ValueError(f"{path} is also an input; write to another file")
            if not target.is_file():
                raise OSError(f"cannot write {path}: it is not an ordinary file")
            if not os.access(target, os.W_OK):
                raise PermissionError(f"cannot write {path}: it is read-only")
        if suffixes and path.suffix.lower() not in suffixes:
            raise ValueError(f"cannot write {path}: end its name with {', '.join(suffixes)}")
        if not target.parent.is_dir():
            raise FileNotFoundError(f"cannot write {path}: there is no folder {path.parent}")
        if not os.access(target.parent, os.W_OK | os.X_OK):
            raise PermissionError(f"cannot write {path}: its folder is read-only")
        if target in targets:
            raise ValueError(f"{path} is named for two outputs")
        targets.add(target)


@contextmanager
def atomic(path: PathLike, inputs: Iterable[PathLike] = ()) -> Iterator[Path]:
    """Yield a scratch path with the same extension, which becomes `path` if all goes well."""
    check_outputs(path, inputs=inputs)
    target = Path(os.path.realpath(path))
    scratch = target.with_name(f".adaptlab-{secrets.token_hex(6)}{Path(path).suffix.lower()}")
    try:
        scratch.touch(exist_ok=False)
        if target.exists():
            shutil.copymode(target, scratch)
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        scratch.replace(target)
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        raise OSError(error.errno, error.strerror, os.fspath(path)) from error
    finally:
        scratch.unlink(missing_ok=True)


def write_text(path: PathLike, text: str, inputs: Iterable[PathLike] = ()) -> None:
    with atomic(path, inputs) as scratch:
        scratch.write_text(text, encoding="utf-8", errors="replace")


def write_csv(path: PathLike, rows: Iterable[Sequence[object]], encoding: str = "utf-8") -> None:
    with atomic(path) as scratch, scratch.open("w", encoding=encoding, newline="") as file:
        csv.writer(file).writerows(rows)
