"""ballsight's messages, and a subscriber that knows when a robot may act on them."""

from ballsight_proto.clock import clock_id
from ballsight_proto.hitting import ShotDecider, earliest_within, sigma_m, time_to_go_s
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
    "ShotDecider",
    "Subscriber",
    "clock_id",
    "decode",
    "earliest_within",
    "encode",
    "sigma_m",
    "time_to_go_s",
]
