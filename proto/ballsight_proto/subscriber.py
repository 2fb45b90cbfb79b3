"""Receives the newest state, and hands it to a controller only while a robot may act on it."""

import time
from collections.abc import Collection

import zmq

from ballsight_proto.clock import clock_id
from ballsight_proto.messages import BallState, Knot
from ballsight_proto.wire import MAX_MESSAGE_BYTES, MessageError, decode

DEFAULT_ENDPOINT = "tcp://127.0.0.1:5555"


class Subscriber:
    """Use it from one thread. `accept` names the origins, `replay` or `sim`, to treat as live."""

    def __init__(self, endpoint: str = DEFAULT_ENDPOINT, *, accept: Collection[str] = ()) -> None:
        extra = {accept} if isinstance(accept, str) else set(accept)
        if unknown := extra - {"live", "replay", "sim"}:
            raise ValueError(f"accept takes 'replay' and 'sim', not {sorted(unknown)}")
        self._origins = {"live", *extra}
        self._newest: BallState | None = None
        self.undecodable = 0
        self._socket: zmq.Socket[bytes] = zmq.Context.instance().socket(zmq.SUB)
        self._socket.setsockopt(zmq.CONFLATE, 1)  # has no effect once connected
        self._socket.setsockopt(zmq.LINGER, 0)
        self._socket.setsockopt(zmq.MAXMSGSIZE, 4 * MAX_MESSAGE_BYTES)
        self._socket.setsockopt(zmq.SUBSCRIBE, b"")
        try:
            self._socket.connect(endpoint)
        except zmq.ZMQError as error:
            self.close()
            raise ValueError(f"cannot use endpoint {endpoint!r}: write it like {DEFAULT_ENDPOINT}") from error

    def latest(self, timeout_s: float = 0) -> BallState | None:
        """The newest state if a robot may act on it now, else None. Waits up to `timeout_s` for a new one."""
        self.receive(timeout_s)
        return self._newest if self._newest and self.may_act(self._newest) else None

    def state_at(self, t_ns: int) -> Knot | None:
        """The ball in play at an instant of `time.monotonic_ns`; None when a robot may not act."""
        state = self.latest()
        return state.ball.state_at(t_ns) if state and state.ball else None

    def may_act(self, state: BallState) -> bool:
        return (
            state.origin in self._origins
            and state.status == "tracking"
            and state.ball is not None
            and state.clock_id == clock_id()  # another clock's instants say nothing about age
            and state.t_capture_ns is not None
            and time.monotonic_ns() < state.t_capture_ns + state.valid_for_ns
        )

    def receive(self, timeout_s: float = 0) -> BallState | None:
        """The newest unread message, whatever its age, origin or status: for monitors, not controllers."""
        if not self._socket.poll(round(min(timeout_s, 1e6) * 1000)):
            return None
        try:
            self._newest = decode(self._socket.recv())
        except MessageError:
            self._newest = None  # it may have reported a fault, so the older state is not to be trusted
            self.undecodable += 1
        return self._newest

    def close(self) -> None:
        self._socket.close()

    def __enter__(self) -> "Subscriber":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
