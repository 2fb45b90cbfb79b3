"""CURVE key files: lines of `name = "key"`, each key 40 characters of Z85."""

import re
from pathlib import Path

import zmq

MAX_KEY_FILE_BYTES = 4096


def read_keys(path: Path | str, *names: str) -> list[bytes]:
    try:
        with Path(path).open("rb") as file:
            content = file.read(MAX_KEY_FILE_BYTES)
    except OSError as error:
        raise ValueError(f"cannot read the key file {path} ({error.strerror}): check the path") from error
    keys = dict(re.findall(rb'([\w-]+)\s*=\s*"([\w.:+=^!/*?&<>()\[\]{}@%$#-]{40})"', content))
    if missing := [name for name in names if name.encode() not in keys]:
        raise ValueError(f"{path} has no {missing[0]}: give the file that ballsight keys wrote for this side")
    return [keys[name.encode()] for name in names]


def client_keys(path: Path | str | None) -> list[bytes] | None:
    """As `connect` takes them."""
    return read_keys(path, "public-key", "secret-key", "service-key") if path else None


def connect(kind: int, endpoint: str, keys: list[bytes] | None, *options: tuple[int, int | bytes]) -> zmq.Socket[bytes]:
    """A client's socket. `keys` are its own public and secret ones, then the service's."""
    socket: zmq.Socket[bytes] = zmq.Context.instance().socket(kind)
    curve = zip((zmq.CURVE_PUBLICKEY, zmq.CURVE_SECRETKEY, zmq.CURVE_SERVERKEY), keys or (), strict=False)
    # A subscriber never writes, so without keep-alives it would not notice that the other computer has rebooted.
    alive: tuple[tuple[int, int | bytes], ...] = (
        (zmq.TCP_KEEPALIVE, 1),
        (zmq.TCP_KEEPALIVE_IDLE, 1),
        (zmq.TCP_KEEPALIVE_INTVL, 1),
        (zmq.TCP_KEEPALIVE_CNT, 3),
    )
    try:
        for name, value in ((zmq.LINGER, 0), (zmq.IPV6, "[" in endpoint), *alive, *curve, *options):
            socket.setsockopt(name, value)
        socket.connect(endpoint)
    except zmq.ZMQError as error:
        socket.close()
        raise ValueError(f"cannot use endpoint {endpoint!r}: write it like tcp://127.0.0.1:5555") from error
    return socket
