"""Runs the service in a child process, and starts it again if a camera's run hangs or crashes.

A thread cannot do this: the ZED SDK may hang while it holds Python's lock.
"""

import ctypes
import logging
import multiprocessing
import os
import pickle
import signal
import socket
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, NoReturn

from ballsight.common.errors import InputError, naming_clashes, refuse
from ballsight.common.process import memory_file

log = logging.getLogger(__name__)

START_S = 900.0  # a TensorRT engine may have to be built
OPEN_PATIENCES = 6  # a camera has this many times `restart_after_s` to open, since a ZED may fetch its calibration
STOP_S, LOOK_S = 25.0, 0.1
# So many lives in a row, each shorter than this, are a crash loop. The pause is then this long, and doubles.
LOOP_LIVES, SHORT_LIFE_S, PAUSE_S, MAX_PAUSE_S = 3, 20.0, 1.0, 30.0
_PR_SET_PDEATHSIG = 1


class Heartbeat:
    """Shared with the child, which beats it while it is well."""

    def __init__(self) -> None:
        self._due_s, self._live, self.restarts = multiprocessing.RawValue("d"), multiprocessing.RawValue("b"), 0
        self._ready, self._saved_state = multiprocessing.RawValue("b"), memory_file("saved_state")
        self._t_saved_ns = 0

    def keep(self, knock_watch: Any) -> None:
        """For the next child, whenever it has been renewed. That would take a knocked camera for one at home."""
        if knock_watch and knock_watch.t_renewed_ns != self._t_saved_ns:
            self._t_saved_ns = knock_watch.t_renewed_ns
            os.pwrite(self._saved_state, pickle.dumps(knock_watch), 0)

    def saved(self) -> Any:
        content = os.pread(self._saved_state, os.fstat(self._saved_state).st_size, 0)
        return pickle.loads(content) if content else None

    def expect_within(self, patience_s: float) -> None:
        self._due_s.value = time.monotonic() + patience_s

    @contextmanager
    def opening(self, restart_after_s: float) -> Iterator[None]:
        self.expect_within(OPEN_PATIENCES * restart_after_s)
        yield
        self.expect_within(START_S)

    def beat(self, patience_s: float, *, live: bool) -> None:
        self._ready.value, self._live.value = 1, live
        self.expect_within(patience_s)

    @property
    def ready(self) -> bool:
        return bool(self._ready.value)

    @property
    def live(self) -> bool:
        return bool(self._live.value)

    @property
    def overdue(self) -> bool:
        """A recording that plays may take as long as it likes."""
        return (self.live or not self.ready) and time.monotonic() > self._due_s.value


def notify(message: str) -> None:
    """Tell systemd, if it is listening."""
    if address := os.environ.get("NOTIFY_SOCKET"):
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel, suppress(OSError):
            channel.sendto(message.encode(), socket.MSG_DONTWAIT, "\0" + address[1:] if address[0] == "@" else address)


def _stop_once(*_: object) -> NoReturn:
    for number in (signal.SIGINT, signal.SIGTERM):  # a terminal signals both processes, and then we pass it on
        signal.signal(number, lambda *_: None)  # with SIG_IGN, Python prints an error for a signal already pending
    raise KeyboardInterrupt


def die_with_parent() -> None:
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)


def _child(work: Callable[[Heartbeat], None], heartbeat: Heartbeat) -> None:
    die_with_parent()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, _stop_once)
    try:
        with suppress(KeyboardInterrupt), naming_clashes():
            work(heartbeat)
    except InputError as error:
        sys.exit(refuse(error))


def supervise(work: Callable[[Heartbeat], None]) -> int:
    heartbeat, announced, short_lives = Heartbeat(), False, 0
    while True:
        t_start_s = time.monotonic()
        heartbeat.expect_within(START_S)
        (child := multiprocessing.get_context("fork").Process(target=_child, args=(work, heartbeat))).start()
        try:
            while child.is_alive() and not heartbeat.overdue:
                short_lives *= time.monotonic() - t_start_s < SHORT_LIFE_S
                if heartbeat.ready and short_lives < LOOP_LIVES:  # in a crash loop, systemd must come to know
                    notify("WATCHDOG=1" if announced else "READY=1")
                    announced = True
                child.join(LOOK_S)
        except KeyboardInterrupt:
            notify("STOPPING=1")
            child.terminate()
            child.join(STOP_S)
            raise
        finally:
            code = child.exitcode
            child.kill()
            child.join()
        if code is None and not heartbeat.ready:
            log.error("the camera hangs while it is being opened: replug it, and run ballsight doctor")
        if code == 0 or not heartbeat.live:
            return code if code in (0, 2) else 1
        log.error("the service %s; starting it again", "is stuck" if code is None else f"ended with status {code}")
        heartbeat.restarts, short_lives = heartbeat.restarts + 1, short_lives + 1
        time.sleep(min(PAUSE_S * 2 ** (short_lives - LOOP_LIVES), MAX_PAUSE_S) if short_lives > 1 or code == 2 else 0)
