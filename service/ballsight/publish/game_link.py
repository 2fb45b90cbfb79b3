"""The simulator's end of a game: rackets in, and states and the truth out."""

import logging

import msgpack
import zmq
from pydantic import ValidationError

from ballsight.common.errors import first_problem
from ballsight.config.settings import Settings
from ballsight.publish.sockets import Sockets
from ballsight_proto import BallState, encode
from ballsight_proto.game import Racket, TrueState

log = logging.getLogger(__name__)

LOOK_MS, FLUSH_MS, GOODBYE_MS = 100, 500, 1000


class GameLink:
    def __init__(self, settings: Settings) -> None:
        rackets, truths = settings.sim.racket_endpoint, settings.sim.truth_endpoint
        self._sockets, options = (
            Sockets(settings.network, [rackets, truths]),
            ((zmq.MAXMSGSIZE, 1024), (zmq.LINGER, FLUSH_MS)),
        )
        try:
            self._rackets = self._sockets.bind(zmq.ROUTER, rackets, "sim.racket_endpoint", *options)
            self._truths = self._sockets.bind(zmq.PUB, truths, "sim.truth_endpoint", *options)
        except BaseException:
            self._sockets.close()
            raise
        self.endpoints = (
            self._rackets.getsockopt_string(zmq.LAST_ENDPOINT),
            self._truths.getsockopt_string(zmq.LAST_ENDPOINT),
        )
        self._racket: Racket | None = None
        self._refused_for = ""
        self._asker: list[bytes] | None = None

    def racket(self, *, wait: bool) -> Racket | None:
        """The newest one. With `wait`, each message is one step."""
        while not (wait and self._asker) and (self._rackets.poll(LOOK_MS * wait) or wait):
            if not self._rackets.poll(0):
                continue
            *self._asker, payload = self._rackets.recv_multipart()
            try:
                keys = msgpack.unpackb(payload)
                self._racket = None if keys is None else Racket.model_validate(keys)
            except ValidationError as error:
                self._refuse(first_problem(error))
            except ValueError, TypeError:
                self._refuse("it is not msgpack")
        return self._racket

    def _refuse(self, reason: str) -> None:
        if reason != self._refused_for:
            log.warning("a racket was refused, so nothing touches the ball: %.200s", reason)
        self._racket, self._refused_for = None, reason

    def answer(self, state: BallState, truth: TrueState) -> None:
        self._truths.send(msgpack.packb(truth.model_dump()))
        self._reply(encode(state))

    def _reply(self, payload: bytes) -> None:
        if self._asker:
            self._rackets.send_multipart([*self._asker, payload])
        self._asker = None

    def close(self) -> None:
        """An empty answer tells the controller that the game is over."""
        self._rackets.poll(GOODBYE_MS * (not self._asker))
        self.racket(wait=False)
        self._reply(b"")
        self._sockets.close()
