"""Asks for a few clicks on a picture, in the browser."""

import json
import logging
import queue
from collections.abc import Sequence
from contextlib import closing

import cv2
import numpy as np
from pydantic import TypeAdapter, ValidationError

from ballsight.view.server import PageServer

log = logging.getLogger(__name__)

Pixels = list[tuple[float, float]]


def pick(image: np.ndarray, wanted: Sequence[str], address: tuple[str, int]) -> Pixels:
    answers, picture = queue.SimpleQueue[Pixels](), cv2.imencode(".png", image)[1].tobytes()

    def take(body: bytes) -> bytes:
        try:
            pixels = TypeAdapter(Pixels).validate_json(body)
        except ValidationError:
            pixels = []
        if whole := len(pixels) == len(wanted):
            answers.put(pixels)
        return json.dumps(whole).encode()

    gets = {"frame.png": lambda: picture, "wanted.json": lambda: json.dumps(wanted).encode()}
    with closing(PageServer("pick", address, gets, {"pixels.json": take})) as server:
        log.info("open %s and click %s", server.url, ", ".join(wanted))
        return answers.get()
