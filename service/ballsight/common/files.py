"""Reads users' small text files, and writes outputs so that a failed run destroys nothing."""

import errno
import fcntl
import itertools
import os
import shutil
import sys
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TextIO

from charset_normalizer import from_bytes

from ballsight.common.errors import InputError

MAX_TEXT_BYTES = 1_000_000
RECORDING_SUFFIXES = (".avi", ".m4v", ".mcap", ".mkv", ".mov", ".mp4", ".svo", ".svo2", ".webm")
PLOT_SUFFIXES = (".png", ".svg", ".pdf")
ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # what Windows saves
_DESCRIPTORS = (Path("/dev"), Path("/dev/fd"), Path("/proc/self/fd"))
UNLOCKED_S = 1.0  # a file that has only just been made may not be locked yet
_COUNTER = itertools.count()


def read_text(path: Path, what: str, max_bytes: int = MAX_TEXT_BYTES) -> str:
    try:
        with path.open("rb") as file:
            content = file.read(max_bytes + 1)
        if len(content) > max_bytes:
            raise InputError(f"the {what} {path} is past the limit of {max_bytes // 10**6} MB: check the path")
    except OSError as error:
        raise InputError(f"cannot read the {what} {path} ({error.strerror}): check the path") from error
    # No sample is judged as prose, which numbers are not: valid UTF-8 would lose to Windows-1252.
    text = from_bytes(content, steps=1, chunk_size=0, cp_isolation=ENCODINGS, preemptive_behaviour=False).best()
    if text is None:
        raise InputError(f"the {what} {path} is not text: check the path, or save it as UTF-8")
    return str(text)


def refuse_overwriting(outputs: Iterable[Path | None], inputs: Iterable[Path | None]) -> None:
    """Refuse an output that is an input or another output, under any of its names."""
    taken = [path for path in inputs if path]
    for output in filter(None, outputs):
        for other in taken:
            if os.path.realpath(output) == os.path.realpath(other) or (
                output.exists() and other.exists() and output.samefile(other)
            ):
                raise InputError(f"the output {output} would overwrite {other}: choose another path")
        taken.append(output)


def require_suffix(output: Path | None, suffixes: tuple[str, ...]) -> None:
    if output and output.suffix.lower() not in suffixes:
        raise InputError(f"cannot write {output} in that format: end its name in {', '.join(suffixes)}")


@contextmanager
def writing_lines(path: Path | None) -> Iterator[TextIO]:
    """The file, replaced only if the block succeeds; without one, standard output."""
    if not path:
        yield sys.stdout
        sys.stdout.flush()
        return
    if path.suffix.lower() in RECORDING_SUFFIXES:
        raise InputError(f"--out writes JSON lines, and {path} is named as a recording: end its name in .jsonl")
    with replacing(path) as partial, partial.open("a", encoding="utf-8") as file:
        yield file


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A path to write to, which becomes `path` only if the block succeeds."""
    if path.is_dir():
        raise InputError(f"the output {path} is a folder: name a file")
    if path.parent in _DESCRIPTORS or (path.exists() and not path.is_file()):  # a stream cannot be replaced
        yield path
        return
    target = Path(os.path.realpath(path))
    partial = target.with_name(f".ballsight-{os.getpid()}-{next(_COUNTER)}{path.suffix}")
    with ExitStack() as stack:
        stack.callback(partial.unlink, missing_ok=True)
        try:
            _remove_orphans(target.parent)
            fcntl.flock(stack.enter_context(partial.open("wb")), fcntl.LOCK_EX)
            if target.exists():
                shutil.copymode(target, partial)
        except OSError as error:
            raise InputError(
                f"cannot write {path} ({error.strerror}): choose a folder that you can write to"
            ) from error
        with naming_full_disk(path):
            yield partial
            partial.replace(target)


def _remove_orphans(folder: Path) -> None:
    """A writer that was killed has left its file behind, and its lock has died with it."""
    for path in folder.glob(".ballsight-[0-9]*-[0-9]*"):
        with suppress(OSError), path.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if time.time() - path.stat().st_mtime > UNLOCKED_S:
                path.unlink()


@contextmanager
def naming_full_disk(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        raise OSError(f"cannot write {path} ({os.strerror(error.errno)}): free some space, and try again") from error


def write_new(contents: Mapping[Path, bytes], mode: int = 0o666) -> None:
    """Makes all of these files or none, and replaces nothing."""
    with ExitStack() as undo:
        for path, content in contents.items():
            try:
                descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode)
            except OSError as error:
                raise InputError(f"cannot make {path} ({error.strerror}): choose another name") from error
            undo.callback(path.unlink)
            with naming_full_disk(path), os.fdopen(descriptor, "wb") as file:
                file.write(content)
        undo.pop_all()
