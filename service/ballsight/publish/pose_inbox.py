"""Collects the base's poses without ever waiting for one."""

import logging
import time
from collections import Counter

import zmq

from ballsight_proto import BasePose, MessageError
from ballsight_proto.wire import MAX_POSE_BYTES, decode_pose

log = logging.getLogger(__name__)

MAX_RATE_HZ, BURST = 2000, 32
MAX_READS = 1000  # a frame
AHEAD_NS, BEHIND_NS = 50_000_000, 1_000_000_000


class PoseInbox:
    def __init__(self, socket: zmq.Socket[bytes]) -> None:
        self._socket, self._t_taken_ns = socket, time.monotonic_ns()
        self.dropped = Counter[str]()

    def take(self) -> tuple[BasePose, ...]:
        payloads: list[bytes] = []
        while len(payloads) < MAX_READS:
            try:
                payloads.append(self._socket.recv(zmq.NOBLOCK))
            except zmq.Again:
                break
        now_ns = time.monotonic_ns()
        most, self._t_taken_ns = BURST + MAX_RATE_HZ * (now_ns - self._t_taken_ns) // 10**9, now_ns
        if len(payloads) > most:
            self._drop("flooding", f"they come faster than {MAX_RATE_HZ} Hz", len(payloads) - most)
        poses = []
        for payload in payloads[-most:]:
            try:
                pose = decode_pose(payload)
            except MessageError as error:
                self._drop("oversized" if len(payload) > MAX_POSE_BYTES else "malformed", error)
                continue
            if now_ns - BEHIND_NS < pose.t_ns < now_ns + AHEAD_NS:
                poses.append(pose)
            else:
                self._drop("bad_time", f"t_ns is {(pose.t_ns - now_ns) / 1e9:+.3f} s from the service's clock")
        return tuple(poses)

    def _drop(self, kind: str, reason: object, count: int = 1) -> None:
        if not self.dropped[kind]:
            log.warning("dropping poses: %.300s", " ".join(str(reason).split()))
        self.dropped[kind] += count
