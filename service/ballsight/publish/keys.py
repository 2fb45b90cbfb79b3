"""The folder of keys: the service's secret, each client's secret, and the public keys that are allowed in."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

import zmq

from ballsight.common.errors import InputError
from ballsight.common.files import write_new
from ballsight_proto.keys import read_keys

SERVICE, ALLOWED = "service.secret", "allowed"


def _read(path: Path, name: str) -> bytes:
    try:
        return read_keys(path, name)[0]
    except ValueError as error:
        raise InputError(str(error)) from error


def read_service_keys(folder: Path) -> tuple[bytes, set[bytes]]:
    secret = _read(folder / SERVICE, "secret-key")
    if not (allowed := {_read(path, "public-key") for path in (folder / ALLOWED).glob("*.public")}):
        raise InputError(f"{folder / ALLOWED} allows no client: add one with ballsight keys {folder} NAME")
    return secret, allowed


def _text(**keys: bytes) -> bytes:
    return b"".join(b'%s-key = "%s"\n' % (name.encode(), key) for name, key in keys.items())


def make_keys(folder: Path, names: Sequence[str]) -> list[Path]:
    """Adds clients, and the service if it is new. Returns the clients' files. No key is ever replaced."""
    files = [(folder / f"{name}.secret", folder / ALLOWED / f"{name}.public") for name in names]
    for name, pair in zip(names, files, strict=True):
        if not re.fullmatch(r"\w[\w.-]{0,63}", name) or name == "service" or names.count(name) > 1:
            raise InputError(f"{name!r} cannot name a client: use letters, digits and dashes, each name once")
        if taken := next(filter(os.path.lexists, pair), None):
            raise InputError(f"{taken} already exists: choose another name, or delete that client's files")
    try:
        folder.mkdir(0o700, parents=True, exist_ok=True)
        (folder / ALLOWED).mkdir(exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot make {folder} ({error.strerror}): choose a folder that you can write to") from error
    contents = {}
    if (folder / SERVICE).exists():
        service = _read(folder / SERVICE, "public-key")
    else:
        service, secret = zmq.curve_keypair()
        contents[folder / SERVICE] = _text(public=service, secret=secret)
    for secret_file, public_file in files:
        public, secret = zmq.curve_keypair()
        contents |= {
            secret_file: _text(public=public, secret=secret, service=service),
            public_file: _text(public=public),
        }
    write_new(contents, 0o600)
    return [secret_file for secret_file, _ in files]
