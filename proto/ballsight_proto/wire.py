"""A state as one msgpack map."""

import msgpack

from ballsight_proto.messages import BallState

MAX_MESSAGE_BYTES = 16_000


class MessageError(ValueError):
    """Bytes that are not a ballsight message."""


def encode(state: BallState) -> bytes:
    payload: bytes = msgpack.packb(state.model_dump())
    return payload


def decode(payload: bytes) -> BallState:
    if len(payload) > MAX_MESSAGE_BYTES:
        raise MessageError(f"a message of {len(payload)} bytes is past the limit of {MAX_MESSAGE_BYTES}")
    try:
        return BallState.model_validate(msgpack.unpackb(payload, use_list=False))
    except (ValueError, TypeError) as error:
        raise MessageError(f"not a ballsight message of schema 1: {error}") from error
