"""The PUB socket."""

import contextlib
import ipaddress
import os
import re
import socket
import time
from pathlib import Path

import zmq

from ballsight.errors import InputError
from ballsight_proto import BallState, encode

PRIVATE_ENDPOINT = "tcp://127.0.0.1:*"
QUEUE_MESSAGES = 64  # for each subscriber; one that falls further behind loses messages, and holds nobody up
FLUSH_MS = 200


class Publisher:
    def __init__(self, endpoint: str) -> None:
        address = _local_address(endpoint)
        self._context = zmq.Context()
        self._socket = self._context.socket(zmq.PUB)
        self._socket.setsockopt(zmq.SNDHWM, QUEUE_MESSAGES)
        self._socket.setsockopt(zmq.LINGER, FLUSH_MS)
        self._socket.setsockopt(zmq.MAXMSGSIZE, 1024)  # subscribers send only subscriptions
        self._socket.setsockopt(zmq.IPV6, "[" in address)
        try:
            self._socket.bind(address)
        except zmq.ZMQError as error:
            self.close()
            mend = "stop the program that has it, or choose" if error.errno == zmq.EADDRINUSE else "choose"
            raise InputError(
                f"cannot bind {endpoint} ({zmq.strerror(error.errno or 0)}): {mend} another --endpoint"
            ) from error
        self.endpoint = self._socket.getsockopt_string(zmq.LAST_ENDPOINT)

    def send(self, state: BallState) -> None:
        self._socket.send(encode(state.model_copy(update={"t_publish_ns": time.monotonic_ns()})))

    def close(self) -> None:
        self._socket.close()
        self._context.term()


def _local_address(endpoint: str) -> str:
    """Messages are neither encrypted nor signed, so they stay on this machine."""
    if endpoint.startswith("ipc://"):
        # ZeroMQ deletes whatever is at the path: a user's file, or a live service's socket.
        path = Path(endpoint.removeprefix("ipc://"))
        if os.path.lexists(path) and not path.is_socket():
            raise InputError(f"{endpoint} would overwrite the file {path}: choose another --endpoint")
        with socket.socket(socket.AF_UNIX) as probe, contextlib.suppress(OSError):
            probe.connect(str(path))
            raise InputError(
                f"{endpoint} is already in use: stop the program that has it, or choose another --endpoint"
            )
        return endpoint
    match = re.fullmatch(r"tcp://(.+):(\d{1,5}|\*)", endpoint)
    if not match or (match[2] != "*" and int(match[2]) > 65535):
        raise InputError(f"{endpoint!r} is not an endpoint: write it like tcp://127.0.0.1:5555 or ipc:///run/ballsight")
    host = "127.0.0.1" if match[1] == "localhost" else match[1]
    with contextlib.suppress(ValueError):
        if ipaddress.ip_address(host.strip("[]")).is_loopback:
            return f"tcp://{host}:{match[2]}"
    raise InputError(f"{endpoint} is not on loopback, and messages are not encrypted: use tcp://127.0.0.1:PORT")
