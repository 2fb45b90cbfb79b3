"""Sets up a process that is ballsight's own. The library leaves its caller's process alone."""

import ctypes
import gc
import logging
import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn

from ballsight.common.packages import ensure_compile_cache

SWEEP_EVERY = 100  # frames
RETRY_S = 0.02  # by then a callback has returned
_PRIORITIES = {logging.ERROR: "<3>", logging.WARNING: "<4>"}
# The libraries read these once, when they load.
_ENVIRONMENT = {
    "OPENBLAS_NUM_THREADS": "1",  # threads only slow an 18x18 matrix
    "OPENCV_FOR_THREADS_NUM": "1",  # OpenCV's images here are tiny, and its idle threads spin
    "OPENCV_LOG_LEVEL": "SILENT",
    "OPENCV_IO_MAX_IMAGE_WIDTH": "8192",  # a huge image is then refused before it is decoded
    "OPENCV_IO_MAX_IMAGE_HEIGHT": "8192",
}
_MFD_CLOEXEC = 1


class _JournalFormatter(logging.Formatter):
    """journald adds the time and the name itself, and reads each line's priority from a prefix."""

    def format(self, record: logging.LogRecord) -> str:
        return "\n".join(_PRIORITIES.get(record.levelno, "<6>") + line for line in super().format(record).splitlines())


def _interrupt(*_: object) -> NoReturn:
    raise KeyboardInterrupt


def _interrupt_again(lost: sys.UnraisableHookArgs) -> None:
    """Python drops an exception in a callback from C, and numba makes many of those while it compiles."""
    if lost.exc_type is KeyboardInterrupt:
        threading.Timer(RETRY_S, os.kill, (os.getpid(), signal.SIGINT)).start()
    else:
        sys.__unraisablehook__(lost)


def configure_libraries() -> None:
    """Call it before NumPy and OpenCV are imported."""
    for name, value in _ENVIRONMENT.items():
        os.environ.setdefault(name, value)


def set_up_process() -> None:
    configure_libraries()
    logging.basicConfig(format="ballsight: %(message)s")
    stream = os.fstat(2)
    if os.environ.get("JOURNAL_STREAM") == f"{stream.st_dev}:{stream.st_ino}":
        logging.root.handlers[0].setFormatter(_JournalFormatter())
    logging.getLogger("ballsight").setLevel(logging.INFO)
    ensure_compile_cache()
    sys.unraisablehook = _interrupt_again
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, _interrupt)
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # nohup
        signal.signal(signal.SIGHUP, _interrupt)


@contextmanager
def no_automatic_collection() -> Iterator[None]:
    gc.collect()
    gc.freeze()  # so that a sweep walks only what the loop has made
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


def sweep(count: int) -> None:
    if count % SWEEP_EVERY == 0:
        gc.collect()


def memory_file(name: str) -> int:
    """The descriptor of a file that lives in memory. conda's Python is built without `os.memfd_create`."""
    if (descriptor := int(ctypes.CDLL(None, use_errno=True).memfd_create(name.encode(), _MFD_CLOEXEC))) < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return descriptor
