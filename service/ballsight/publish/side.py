"""The side socket answers questions, such as the time, on a thread of its own."""

import logging
import threading
import time
from collections.abc import Callable
from typing import Any

import msgpack
import zmq

from ballsight_proto import clock_id

log = logging.getLogger(__name__)

REST_S = 0.001  # after each answer, so that a flood of questions cannot starve the frame loop
Answer = Callable[[dict[str, Any]], dict[str, Any]]


class Side:
    def __init__(self, socket: zmq.Socket[bytes]) -> None:
        self._answers: dict[str, Answer] = {"clock": lambda _: {"clock_id": clock_id(), "t_ns": time.monotonic_ns()}}
        self._socket, self._stopping = socket, threading.Event()
        self._thread = threading.Thread(target=self._answer, name="side", daemon=True)
        self._thread.start()

    def offer(self, question: str, answer: Answer) -> None:
        self._answers[question] = answer

    def _answer(self) -> None:
        while not self._stopping.wait(REST_S):
            if not self._socket.poll(100):
                continue
            asker, *_, payload = self._socket.recv_multipart()
            try:
                question = msgpack.unpackb(payload)
                answer, echo = self._answers[question["ask"]], int(question.get("echo", 0))
                self._socket.send_multipart([asker, msgpack.packb(answer(question) | {"echo": echo})])
            except (ValueError, TypeError, KeyError, OverflowError) as error:
                log.debug("ignored a question: %r", error)

    def close(self) -> None:
        self._stopping.set()
        self._thread.join()
