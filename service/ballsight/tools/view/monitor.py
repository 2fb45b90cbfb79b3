"""Follows a service for the live page: its states always, its pictures only while somebody looks."""

import base64
import json
import time
from collections import deque
from pathlib import Path
from typing import Any

import msgpack
import zmq

from ballsight.audit.wording import advice_for, warnings_in_words
from ballsight.common.quantiles import quantile
from ballsight.geometry.court import SIZES_M
from ballsight_proto import BallState, Subscriber
from ballsight_proto.keys import client_keys, connect
from ballsight_proto.sync import side_endpoint

SILENT_S, LOOKING_S, PICTURE_S = 1.0, 1.0, 0.1
PATH_STEP_NS = 25_000_000
MAX_PICTURE_BYTES = 4_000_000


class Watch:
    def __init__(self, endpoint: str, key: Path | None) -> None:
        self._endpoint, self._subscriber = endpoint, Subscriber(endpoint, key=key)
        self._keys = client_keys(key)
        self._side: tuple[str, zmq.Socket[bytes]] | None = None
        self._state: BallState | None = None
        self._picture: dict[str, Any] = {}
        self._latencies_ms: deque[float] = deque(maxlen=300)
        self._why_not: str | None = "starting"
        self._t_heard_s = self._t_looked_s = self._t_asked_s = self._t_pictured_s = 0.0

    def follow(self) -> None:
        while True:
            if state := self._subscriber.receive(0.02):
                self._state, self._t_heard_s = state, time.monotonic()
                if state.t_publish_ns and state.t_arrival_ns:
                    self._latencies_ms.append((state.t_publish_ns - state.t_arrival_ns) / 1e6)
                if time.monotonic() < self._t_looked_s + LOOKING_S:
                    self._fetch_picture(side_endpoint(self._endpoint, state.side_port))
            self._why_not = self._subscriber.why_not()

    def _fetch_picture(self, endpoint: str) -> None:
        if not self._side or self._side[0] != endpoint:
            if self._side:
                self._side[1].close()
            limits = (zmq.CONFLATE, 1), (zmq.MAXMSGSIZE, MAX_PICTURE_BYTES)
            self._side = endpoint, connect(zmq.DEALER, endpoint, self._keys, *limits)
        if (side := self._side[1]).poll(0):
            self._picture, self._t_pictured_s = msgpack.unpackb(side.recv()), time.monotonic()
        if time.monotonic() > self._t_asked_s + PICTURE_S and side.poll(0, zmq.POLLOUT):
            self._t_asked_s = time.monotonic()
            side.send(msgpack.packb({"ask": "view"}))

    def snapshot(self) -> bytes:
        """Called from the server's threads."""
        self._t_looked_s = now_s = time.monotonic()
        silent_s = now_s - self._t_heard_s if self._state else None
        state = self._state if silent_s is not None and silent_s < SILENT_S else None
        shown = for_page(state, self._picture if state and now_s < self._t_pictured_s + SILENT_S else None)
        shown |= {"why_not": self._why_not, "endpoint": self._endpoint, "silent_s": silent_s}
        if state and (latencies_ms := list(self._latencies_ms)):
            shown |= {"latencies_ms": latencies_ms, "quantiles_ms": [quantile(latencies_ms, q) for q in (0.5, 0.99)]}
        return json.dumps(shown).encode()


def for_page(state: BallState | None, picture: dict[str, Any] | None) -> dict[str, Any]:
    shown: dict[str, Any] = {"court": SIZES_M}
    if state:
        shown |= {"state": state.model_dump(), "advice": advice_for(state), "warnings": warnings_in_words(state)}
        if (ball := state.ball) and ball.path:
            instants_ns = {*range(ball.path[0].t_ns, ball.path[-1].t_ns, PATH_STEP_NS), *(k.t_ns for k in ball.path)}
            shown["path"] = [knot.position for knot in map(ball.state_at, sorted(instants_ns)) if knot]
    if picture and "jpeg" in picture:
        shown["picture"] = picture | {"jpeg": base64.b64encode(picture["jpeg"]).decode()}
    return shown
