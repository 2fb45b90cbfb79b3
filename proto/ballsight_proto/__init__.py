"""ballsight's messages, and a subscriber that knows when a robot may act on them."""

from ballsight_proto.clock import clock_id
from ballsight_proto.messages import (
    Apex,
    Ball,
    BallState,
    BasePose,
    CameraHealth,
    Event,
    Health,
    Intercept,
    Knot,
    Landing,
)
from ballsight_proto.subscriber import DEFAULT_ENDPOINT, Subscriber
from ballsight_proto.wire import MessageError, decode, encode

__all__ = [
    "DEFAULT_ENDPOINT",
    "Apex",
    "Ball",
    "BallState",
    "BasePose",
    "CameraHealth",
    "Event",
    "Health",
    "Intercept",
    "Knot",
    "Landing",
    "MessageError",
    "Subscriber",
    "clock_id",
    "decode",
    "encode",
]
