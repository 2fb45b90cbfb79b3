"""The service's socket for one other camera. It takes the camera's reports, and answers with the time and with cues."""

import logging
import threading
from collections import deque
from collections.abc import Sequence
from typing import Any

import zmq
from pydantic import ValidationError

from ballsight.config.settings import NetworkSettings
from ballsight.geometry.reports import CameraReport
from ballsight.publish.side import Side
from ballsight.publish.sockets import Sockets
from ballsight_proto import Knot

log = logging.getLogger(__name__)

MAX_REPORT_BYTES = 8192
HELD_REPORTS = 16  # between two frames of the main camera; older ones would be too late anyway


class CameraInbox:
    def __init__(self, name: str, endpoint: str, network: NetworkSettings) -> None:
        # Sockets of its own, so that a camera off loopback does not make a controller on loopback need a key.
        self._name, self._sockets = name, Sockets(network, [endpoint])
        try:
            options = (zmq.SNDHWM, 4), (zmq.MAXMSGSIZE, MAX_REPORT_BYTES)
            socket = self._sockets.bind(zmq.ROUTER, endpoint, f"other_cameras.{name}.source", *options)
        except BaseException:
            self._sockets.close()
            raise
        self.endpoint, self.greeted = socket.getsockopt_string(zmq.LAST_ENDPOINT), threading.Event()
        self.shift_ns: int | None = None  # from a recording's time stamps to the service's clock, once it plays
        self._held: deque[Any] = deque(maxlen=HELD_REPORTS)
        self._cues: list[dict[str, Any]] = []
        self._has_complained, self._side = False, Side(socket)
        self._side.offer("report", self._answer)

    def _answer(self, question: dict[str, Any]) -> dict[str, Any]:
        """On the socket's thread, which must take little from the frame loop."""
        self.greeted.set()
        if report := question.get("report"):
            self._held.append(report)
        return {"cues": self._cues, "shift_ns": self.shift_ns}

    def cue(self, cues: Sequence[Knot]) -> None:
        self._cues = [cue.model_dump() for cue in cues]

    def take(self) -> list[CameraReport]:
        reports = []
        for _ in range(len(self._held)):
            try:
                report = CameraReport.model_validate(self._held.popleft())
                problem = None if report.name == self._name else f"they are of the camera {report.name!r}"
            except ValidationError as error:
                problem = error.errors()[0]["msg"]
            if not problem:
                reports.append(report)
            elif not self._has_complained:
                self._has_complained = True
                log.warning("dropping the reports that come for the camera %s: %.200s", self._name, problem)
        return reports

    def close(self) -> None:
        self._side.close()
        self._sockets.close()
