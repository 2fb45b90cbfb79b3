"""Plays against `ballsight play`: a racket goes out, and a state comes back."""

from pathlib import Path

import msgpack
import zmq
from pydantic import ConfigDict, field_validator

from ballsight_proto.keys import client_keys, connect
from ballsight_proto.messages import BallState, Message, Metres, Vector3
from ballsight_proto.wire import decode

RACKET_ENDPOINT, TRUTH_ENDPOINT = "tcp://127.0.0.1:5557", "tcp://127.0.0.1:5558"


class Racket(Message):
    """The middle of the strings, their velocity, and the direction that they face, in the court frame."""

    model_config = ConfigDict(extra="forbid")

    position: tuple[Metres, Metres, Metres]
    velocity: tuple[Metres, Metres, Metres] = (0, 0, 0)
    normal: tuple[Metres, Metres, Metres] = (1, 0, 0)

    @field_validator("normal")
    @classmethod
    def _has_a_direction(cls, normal: Vector3) -> Vector3:
        if not any(normal):
            raise ValueError("it must not be zero")
        return normal


class ShotResult(Message):
    """`outcome` is `returned`, `mishit` or `untouched`. `inside_by_m` is negative if out, and None in the net."""

    shot: int
    stroke: str
    outcome: str
    inside_by_m: float | None


class TrueState(Message):
    """Where the ball really is at a state's `t_capture_ns`, and how the latest finished shot ended."""

    t_ns: int
    position: Vector3 | None
    result: ShotResult | None


class Game:
    def __init__(
        self, racket_endpoint: str = RACKET_ENDPOINT, truth_endpoint: str = TRUTH_ENDPOINT, *, key: Path | None = None
    ) -> None:
        keys = client_keys(key)
        self._truths = connect(zmq.SUB, truth_endpoint, keys, (zmq.SUBSCRIBE, b""))
        self._rackets = connect(zmq.DEALER, racket_endpoint, keys)
        self.truth: TrueState | None = None
        self.results: dict[int, ShotResult] = {}

    def step(self, racket: Racket | None, timeout_s: float = 120) -> BallState | None:
        """The next state, or None once the game is over. Without a racket, nothing can touch the ball."""
        self._rackets.send(msgpack.packb(racket and racket.model_dump()))
        if not self._rackets.poll(round(timeout_s * 1000)):
            raise TimeoutError("the simulator does not answer: start ballsight play")
        payload = self._rackets.recv()
        while self._truths.poll(0):
            self.truth = TrueState.model_validate(msgpack.unpackb(self._truths.recv()))
            self.results |= {self.truth.result.shot: self.truth.result} if self.truth.result else {}
        return decode(payload) if payload else None

    def close(self) -> None:
        self._rackets.close()
        self._truths.close()
