"""Receives the newest state, and hands it to a controller only while a robot may act on it."""

import time
from collections.abc import Callable, Collection
from pathlib import Path

import msgpack
import zmq

from ballsight_proto.clock import clock_id
from ballsight_proto.keys import client_keys, connect
from ballsight_proto.messages import BallState, BasePose, Knot
from ballsight_proto.sync import MAX_ERROR_NS, ClockSync, Offset, side_endpoint
from ballsight_proto.wire import MAX_MESSAGE_BYTES, MessageError, decode, encode, shifted

DEFAULT_ENDPOINT = "tcp://127.0.0.1:5555"
MAX_NOTE_BYTES = 200
SILENT_NS = 200_000_000  # a running service sends at least ten messages a second
_EVENTS, _READABLE = int(zmq.EVENTS), int(zmq.POLLIN)  # enum arithmetic would cost more than the call


class Subscriber:
    """Use it from one thread. Every instant that it takes or gives is on `clock`.

    `accept` names the origins, `replay` or `sim`, to treat as live. `key` is this client's file from `ballsight keys`.
    """

    def __init__(
        self,
        endpoint: str = DEFAULT_ENDPOINT,
        *,
        accept: Collection[str] = (),
        key: Path | str | None = None,
        pose_endpoint: str | None = None,
        clock: Callable[[], int] = time.monotonic_ns,
    ) -> None:
        extra = {accept} if isinstance(accept, str) else set(accept)
        if unknown := extra - {"live", "replay", "sim"}:
            raise ValueError(f"accept takes 'replay' and 'sim', not {sorted(unknown)}")
        self._endpoint, self._origins, self._clock = endpoint, {"live", *extra}, clock
        self._clock_id = clock_id() if clock is time.monotonic_ns else f"client:{id(self)}"
        self._keys = client_keys(key)
        self._newest: BallState | None = None
        self._sync: ClockSync | None = None
        self._service_clock_id: str | None = None
        self._plane_x: float | None = None
        self._hit_at: tuple[float | None, float | None] | None = None
        self._orders: tuple[str, zmq.Socket[bytes]] | None = None
        self._unread, self.undecodable, self._t_heard_ns = False, 0, 0
        options = (zmq.CONFLATE, 1), (zmq.MAXMSGSIZE, 4 * MAX_MESSAGE_BYTES), (zmq.SUBSCRIBE, b"")
        self._poses = connect(zmq.PUB, pose_endpoint, self._keys, (zmq.SNDHWM, 64)) if pose_endpoint else None
        self._socket = connect(zmq.SUB, endpoint, self._keys, *options)

    def latest(self, timeout_s: float = 0) -> BallState | None:
        """The newest state if a robot may act on it now, else None. Waits up to `timeout_s` for a new one."""
        self.receive(timeout_s)
        return self._newest if self._newest and self.may_act(self._newest) else None

    def state_at(self, t_ns: int) -> Knot | None:
        """The ball in play at an instant; None when a robot may not act."""
        state = self.latest()
        return state.ball.state_at(t_ns) if state and state.ball else None

    def may_act(self, state: BallState) -> bool:
        return self._objection(state) is None

    def why_not(self) -> str | None:
        """Why `latest` gives nothing now; None if it gives a state."""
        self._pump(0)
        if self._newest:
            return self._objection(self._newest)
        if self.undecodable:
            return "the last message could not be decoded"
        key = "this key may not be in its allowed folder, or be made for another service" if self._keys else ""
        return f"nothing has come from {self._endpoint}: the service may be stopped, or {key or 'may need a key'}"

    def _objection(self, state: BallState) -> str | None:
        # Another clock's instants say nothing about age.
        if state.clock_id != self._clock_id or (error_ns := self.clock_error_ns) is None:
            return "the clocks are not synchronised: the service's side port may be blocked, or the network too slow"
        if state.origin not in self._origins:
            return f"the origin is {state.origin}, which is not accepted"
        if state.status != "tracking" or state.ball is None or state.t_capture_ns is None:
            advice = f": {state.health.advice}" if state.health and state.health.advice else ""
            return f"the status is {state.status}{advice}"
        if not self._is_obeyed(state):
            return "the service has not taken the hitting plane or height that was asked for"
        age_ns = self._clock() - state.t_capture_ns
        # A clock of the caller's own may step back or pause, which must not prolong a state.
        stepped = self._sync and (age_ns < -error_ns or time.monotonic_ns() - self._t_heard_ns > state.valid_for_ns)
        return "the state has expired" if stepped or age_ns + error_ns >= state.valid_for_ns else None

    @property
    def clock_error_ns(self) -> int | None:
        """A bound on the error of converted instants: 0 on the service's own clock, None until synchronised."""
        if not self._sync:
            return 0
        offset = self._offset()
        return offset.error_ns(self._clock()) if offset else None

    def _offset(self) -> Offset | None:
        offset = self._sync.offset if self._sync else None
        usable = offset and offset.clock_id == self._service_clock_id and offset.error_ns(self._clock()) <= MAX_ERROR_NS
        return offset if usable else None

    def receive(self, timeout_s: float = 0) -> BallState | None:
        """The newest unread message, whatever its age, origin or status: for monitors, not controllers."""
        self._pump(0 if self._unread else timeout_s)
        unread, self._unread = self._unread, False
        return self._newest if unread else None

    def _pump(self, timeout_s: float) -> None:
        if not self._socket.get(_EVENTS) & _READABLE and not (  # type: ignore[operator]
            timeout_s > 0 and self._socket.poll(round(min(timeout_s, 1e6) * 1000))
        ):
            return
        try:
            state = decode(self._socket.recv())
        except MessageError:
            self._newest = None  # it may have reported a fault, so the older state is not to be trusted
            self.undecodable += 1
            return
        self._service_clock_id, self._t_heard_ns = state.clock_id, time.monotonic_ns()
        side = None if state.clock_id == self._clock_id else side_endpoint(self._endpoint, state.side_port)
        if side != (self._sync and self._sync.endpoint):
            known = self._sync.offset if self._sync else None
            self._stop_sync()
            try:
                self._sync = ClockSync(side, self._keys, self._clock, known) if side else None
            except ValueError:  # it names no side port, so it stays on its own clock, and invalid
                self._service_clock_id = None
        offset = self._offset()
        self._newest, self._unread = shifted(state, -offset.offset_ns, self._clock_id) if offset else state, True
        if self._hit_at and not self._is_obeyed(state):  # the order may be lost, and the service may restart
            self._order(ask="hit_at", plane_x=self._hit_at[0], height=self._hit_at[1])

    def _is_obeyed(self, state: BallState) -> bool:
        return not self._hit_at or self._hit_at == (state.health and (state.health.plane_x, state.health.hit_height))

    def _order(self, **keys: object) -> bool:
        if not self._newest:
            return False
        try:
            endpoint = side_endpoint(self._endpoint, self._newest.side_port)
            if not self._orders or self._orders[0] != endpoint:
                self._stop_orders()
                self._orders = endpoint, connect(zmq.DEALER, endpoint, self._keys, (zmq.SNDHWM, 64), (zmq.LINGER, 100))
            while (socket := self._orders[1]).poll(0):
                socket.recv()
            socket.send(msgpack.packb(keys), zmq.NOBLOCK)
        except (zmq.Again, ValueError):
            return False
        return True

    def hit_at(self, *, plane_x: float | None = None, height: float | None = None, timeout_s: float = 0.5) -> bool:
        """Changes where the intercept is, and says whether the service has done so. Until then, `latest` is None."""
        if (plane_x is None) == (height is None) or not (
            abs(plane_x or 0) <= 100 and 0.1 <= (1 if height is None else height) <= 4
        ):
            raise ValueError("give either plane_x, within 100 m, or height, from 0.1 to 4 m")
        self._hit_at, self._plane_x, t_end_s = (plane_x, height), None, time.monotonic() + timeout_s
        self._order(ask="hit_at", plane_x=plane_x, height=height)
        while not (obeyed := bool(self._newest and self._is_obeyed(self._newest))) and time.monotonic() < t_end_s:
            self._pump(t_end_s - time.monotonic())
        return obeyed

    def note(self, text: str) -> bool:
        """Adds a line, such as "swung", to the service's recording. It never waits; False if it could not be sent."""
        if len(text.encode()) > MAX_NOTE_BYTES:
            raise ValueError(f"a note is limited to {MAX_NOTE_BYTES} bytes")
        self._pump(0)
        return time.monotonic_ns() - self._t_heard_ns < SILENT_NS and self._order(ask="note", text=text)

    def send_pose(self, pose: BasePose) -> bool:
        """False, and nothing is sent, until the service's clock is known, or if its camera is fixed."""
        if not self._poses:
            raise ValueError("give the subscriber a pose_endpoint")
        self._pump(0)
        if self._newest and self._newest.health and self._newest.health.takes_poses is False:
            return False
        self._hit_at = self._hit_at if pose.plane_x is None else None
        # The plane goes with every pose, since any one may be lost, and the service may restart.
        self._plane_x, shift_ns = self._plane_x if pose.plane_x is None else pose.plane_x, 0
        if self._service_clock_id != self._clock_id:
            if not (offset := self._offset()):
                return False
            shift_ns = offset.offset_ns
        self._poses.send(encode(pose.model_copy(update={"t_ns": pose.t_ns + shift_ns, "plane_x": self._plane_x})))
        return True

    def _stop_sync(self) -> None:
        if self._sync:
            self._sync.close()
        self._sync = None

    def _stop_orders(self) -> None:
        if self._orders:
            self._orders[1].close()
        self._orders = None

    def close(self) -> None:
        self._stop_sync()
        self._stop_orders()
        for socket in filter(None, (self._socket, self._poses)):
            socket.close()

    def __enter__(self) -> "Subscriber":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
