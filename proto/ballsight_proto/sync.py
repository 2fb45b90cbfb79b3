"""Relates a client's clock to the service's, by round trips to its side socket."""

import threading
from collections.abc import Callable
from typing import NamedTuple

import msgpack
import zmq

from ballsight_proto.keys import connect

PERIOD_MS = 100
MAX_DRIFT = 500e-6  # the most that NTP slews a clock; crystals differ by far less
MAX_ERROR_NS = 5_000_000


class Offset(NamedTuple):
    """One round trip. The service read its clock at some instant within it, so the bound needs no symmetry."""

    clock_id: str
    offset_ns: int  # the service's clock less ours
    half_trip_ns: int
    t_ns: int

    def error_ns(self, now_ns: int) -> int:
        return self.half_trip_ns + round(MAX_DRIFT * abs(now_ns - self.t_ns))


def better(old: Offset | None, new: Offset) -> Offset:
    """The one with the tighter bound now; the new one if they cannot both be right, as after a suspend."""
    if not old or old.clock_id != new.clock_id:
        return new
    error_ns = old.error_ns(new.t_ns)
    agree = abs(new.offset_ns - old.offset_ns) <= error_ns + new.half_trip_ns
    return old if agree and error_ns < new.half_trip_ns else new


def side_endpoint(endpoint: str, side_port: int | None) -> str:
    return f"{endpoint.rpartition(':')[0]}:{side_port}" if side_port else f"{endpoint}.side"


class ClockSync:
    """Asks on a thread of its own, since a reply must be stamped when it arrives."""

    def __init__(self, endpoint: str, keys: list[bytes] | None, clock: Callable[[], int], known: Offset | None) -> None:
        self.endpoint, self._clock, self.offset = endpoint, clock, known
        self._socket = connect(zmq.DEALER, endpoint, keys, (zmq.CONFLATE, 1), (zmq.MAXMSGSIZE, 1024))
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._ask, name="clock", daemon=True)
        self._thread.start()

    def _ask(self) -> None:
        with self._socket:
            while not self._stopping.is_set():
                try:
                    self._socket.send(msgpack.packb({"ask": "clock", "echo": self._clock()}), zmq.NOBLOCK)
                    while self._socket.poll(PERIOD_MS):
                        payload, now_ns = self._socket.recv(), self._clock()
                        reply = msgpack.unpackb(payload)
                        if (half_ns := (now_ns - reply["echo"] + 1) // 2) >= 0:
                            offset = Offset(reply["clock_id"], reply["t_ns"] - now_ns + half_ns, half_ns, reply["echo"])
                            self.offset = better(self.offset, offset)
                except (zmq.Again, ValueError, TypeError, KeyError):
                    self._stopping.wait(PERIOD_MS / 1e3)

    def close(self) -> None:
        self._stopping.set()
