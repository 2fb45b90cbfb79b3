"""A state or a pose as one msgpack map."""

from typing import Any, TypeVar

import msgpack

from ballsight_proto.messages import BallState, BasePose

MAX_MESSAGE_BYTES = 16_000
MAX_POSE_BYTES = 1024
INSTANTS = {"t_ns", "t_capture_ns", "t_arrival_ns", "t_publish_ns", "t_measured_ns"}
Whole = TypeVar("Whole", BallState, BasePose)


class MessageError(ValueError):
    """Bytes that are not a ballsight message."""


def encode(message: BallState | BasePose, **changes: Any) -> bytes:
    """Straight from each model's fields, which is four times as quick as through `model_dump`."""
    keys = vars(message) | changes
    if "schema_version" in keys:
        keys = {"schema": keys.pop("schema_version")} | keys
    payload: bytes = msgpack.packb(keys, default=vars)
    return payload


def _decode(model: type[Whole], what: str, payload: bytes, max_bytes: int) -> Whole:
    if len(payload) > max_bytes:
        raise MessageError(f"a message of {len(payload)} bytes is past the limit of {max_bytes}")
    try:
        return model.model_validate(msgpack.unpackb(payload, use_list=False))
    except (ValueError, TypeError) as error:
        raise MessageError(f"not {what}: {error}") from error


def decode(payload: bytes) -> BallState:
    return _decode(BallState, "a ballsight message of schema 1", payload, MAX_MESSAGE_BYTES)


def decode_pose(payload: bytes) -> BasePose:
    return _decode(BasePose, "a base pose", payload, MAX_POSE_BYTES)


def shifted(state: BallState, by_ns: int, clock_id: str) -> BallState:
    """The same state on another clock."""

    def shift(keys: dict[str, Any]) -> dict[str, Any]:
        for name, value in keys.items():
            if name in INSTANTS and value is not None:
                keys[name] = value + by_ns
            elif isinstance(value, dict):
                shift(value)
            elif isinstance(value, tuple) and value and isinstance(value[0], dict):
                for item in value:
                    shift(item)
        return keys

    return BallState.model_validate(shift(state.model_dump()) | {"clock_id": clock_id})
