"""Another camera's end of the wire: reports out, cues in, and the service's clock. It never waits for the service."""

import time
from contextlib import suppress
from typing import Any

import msgpack
import zmq

from ballsight.geometry.reports import CameraReport
from ballsight_proto import Knot, clock_id
from ballsight_proto.keys import connect
from ballsight_proto.sync import ClockSync

QUEUE_REPORTS = 8  # a longer backlog would only come too late
GREET_EVERY_S = 0.02


class ServiceLink:
    """Every instant that it takes or gives is on this computer's clock."""

    def __init__(self, endpoint: str, keys: list[bytes] | None) -> None:
        options = (zmq.SNDHWM, QUEUE_REPORTS), (zmq.IMMEDIATE, 1), (zmq.MAXMSGSIZE, 4096)
        self._socket = connect(zmq.DEALER, endpoint, keys, *options)
        self._sync, self._clock_id = ClockSync(endpoint, keys, time.monotonic_ns, None), clock_id()
        self._answer: dict[str, Any] = {}

    @property
    def _offset_ns(self) -> int | None:
        """It may be off by half the network's delay. The service learns what is left from the ball."""
        offset = self._sync.offset
        return offset and (0 if offset.clock_id == self._clock_id else offset.offset_ns)

    def _ask(self, report: dict[str, Any] | None) -> None:
        with suppress(zmq.Again):
            self._socket.send(msgpack.packb({"ask": "report", "report": report}), zmq.NOBLOCK)

    def _listen(self) -> None:
        while self._socket.poll(0):
            self._answer = msgpack.unpackb(self._socket.recv())

    def send(self, report: CameraReport) -> None:
        if (offset_ns := self._offset_ns) is not None:
            self._ask(report.model_dump() | {"t_capture_ns": report.t_capture_ns and report.t_capture_ns + offset_ns})

    def cues(self) -> tuple[Knot, ...]:
        self._listen()
        offset_ns = self._offset_ns or 0
        return tuple(
            Knot.model_validate(cue | {"t_ns": cue["t_ns"] - offset_ns}) for cue in self._answer.get("cues", ())
        )

    def wait_for_shift(self, _proposed_ns: int) -> int:
        """A recording plays in step with the service's own."""
        while self._answer.get("shift_ns") is None or (offset_ns := self._offset_ns) is None:
            self._ask(None)
            time.sleep(GREET_EVERY_S)
            self._listen()
        return int(self._answer["shift_ns"] - offset_ns)

    def close(self) -> None:
        self._sync.close()
        self._socket.close()
