"""The service's end of the wire: states out, poses in, and the side socket."""

import itertools
import time
import uuid

import zmq

from ballsight.config.settings import Settings
from ballsight.publish.pose_inbox import PoseInbox
from ballsight.publish.side import Side
from ballsight.publish.sockets import Sockets
from ballsight_proto import BallState, clock_id, encode

QUEUE_MESSAGES = 64  # for each subscriber; one that falls further behind loses messages, and holds nobody up
FLUSH_MS = 200
POSE_QUEUE_MESSAGES = 500
HANG_UP_BYTES = 65_536  # a peer that sends a longer message is disconnected


class Publisher:
    def __init__(self, endpoint: str, settings: Settings | None = None) -> None:
        settings = settings or Settings()
        self._run_id, self._seq = uuid.uuid4().hex, itertools.count()
        self._sockets = Sockets(settings.network, [endpoint, *([settings.base.pose_endpoint] if settings.base else [])])
        try:
            self._bind(endpoint, settings)
        except BaseException:
            self._sockets.close()
            raise

    def _bind(self, endpoint: str, settings: Settings) -> None:
        bind, small = self._sockets.bind, (zmq.MAXMSGSIZE, 1024)
        self._socket = bind(
            zmq.PUB, endpoint, "--endpoint", (zmq.SNDHWM, QUEUE_MESSAGES), (zmq.LINGER, FLUSH_MS), small
        )
        self.endpoint = self._socket.getsockopt_string(zmq.LAST_ENDPOINT)
        self.poses = None
        if settings.base:
            options = (zmq.SUBSCRIBE, b""), (zmq.RCVHWM, POSE_QUEUE_MESSAGES), (zmq.MAXMSGSIZE, HANG_UP_BYTES)
            self.poses = PoseInbox(bind(zmq.SUB, settings.base.pose_endpoint, "base.pose_endpoint", *options))
        tcp = endpoint.startswith("tcp://")
        address = f"{endpoint.rpartition(':')[0]}:{settings.network.side_port or '*'}" if tcp else f"{endpoint}.side"
        side = bind(zmq.ROUTER, address, "network.side_port" if tcp else "--endpoint", (zmq.SNDHWM, 4), small)
        self._side_port = int(side.getsockopt_string(zmq.LAST_ENDPOINT).rpartition(":")[2]) if tcp else None
        self.side = Side(side)

    def send(self, state: BallState) -> BallState:
        """Returns it as it was sent."""
        added = {"t_publish_ns": time.monotonic_ns(), "side_port": self._side_port}
        self._socket.send(encode(state, **added))
        return state.model_copy(update=added)

    def send_fault(self, status: str, origin: str) -> None:
        """For when there is no pipeline to speak."""
        run = {"run_id": self._run_id, "seq": next(self._seq), "origin": origin, "clock_id": clock_id()}
        self.send(
            BallState.model_validate(run | {"status": status, "frame": None, "t_capture_ns": None, "valid_for_ns": 0})
        )

    def close(self) -> None:
        self.side.close()
        self._sockets.close()
