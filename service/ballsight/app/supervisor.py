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
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NoReturn

from ballsight.common.errors import InputError, refuse

log = logging.getLogger(__name__)

START_S = 900.0  # a TensorRT engine may have to be built
STOP_S, PAUSE_S, LOOK_S = 25.0, 1.0, 0.1
_PR_SET_PDEATHSIG = 1


class Heartbeat:
    """Shared with the child, which beats it while it is well."""

    def __init__(self) -> None:
        self._due_s, self._live, self.restarts = multiprocessing.RawValue("d"), multiprocessing.RawValue("b"), 0
        self._ready, self._saved_state = multiprocessing.RawValue("b"), os.memfd_create("saved_state")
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
        return self.live and time.monotonic() > self._due_s.value


def notify(message: str) -> None:
    """Tell systemd, if it is listening."""
    if address := os.environ.get("NOTIFY_SOCKET"):
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel, suppress(OSError):
            channel.sendto(message.encode(), socket.MSG_DONTWAIT, "\0" + address[1:] if address[0] == "@" else address)


def _stop_once(*_: object) -> NoReturn:
    for number in (signal.SIGINT, signal.SIGTERM):  # a terminal signals both processes, and then we pass it on
        signal.signal(number, signal.SIG_IGN)
    raise KeyboardInterrupt


def die_with_parent() -> None:
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)


def _child(work: Callable[[Heartbeat], None], heartbeat: Heartbeat) -> None:
    die_with_parent()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, _stop_once)
    try:
        with suppress(KeyboardInterrupt):
            work(heartbeat)
    except InputError as error:
        sys.exit(refuse(error))


def supervise(work: Callable[[Heartbeat], None]) -> int:
    heartbeat, announced = Heartbeat(), False
    while True:
        heartbeat.expect_within(START_S)
        (child := multiprocessing.get_context("fork").Process(target=_child, args=(work, heartbeat))).start()
        try:
            while child.is_alive() and not heartbeat.overdue:
                if heartbeat.ready:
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
        if code == 0 or not heartbeat.live:
            return code if code in (0, 2) else 1
        log.error("the service %s; starting it again", "is stuck" if code is None else f"ended with status {code}")
        heartbeat.restarts += 1
        time.sleep(PAUSE_S if code == 2 else 0)
