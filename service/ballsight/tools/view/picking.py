"""Asks for named points on a picture, in the browser."""

import itertools
import json
import logging
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from typing import NamedTuple

import cv2
import numpy as np
from pydantic import TypeAdapter, ValidationError

from ballsight.common.errors import InputError
from ballsight.geometry.court import SIZES_M
from ballsight.tools.view.server import PageServer

log = logging.getLogger(__name__)


class Click(NamedTuple):
    name: str
    eye: int
    u_px: float
    v_px: float


class Question(NamedTuple):
    title: str
    advice: str
    names: Sequence[str]
    eyes: int = 1
    # Where each point is on the court. With them the user chooses some from a map; without, all are asked for in turn.
    places_m: Mapping[str, Sequence[float]] | None = None
    start: Sequence[Click] = ()
    swatch: bool = False


_CLICKS = TypeAdapter(list[Click])


def pick(image: np.ndarray, question: Question, address: tuple[str, int], accept: Callable[[list[Click]], str]) -> None:
    """Serves until `accept` takes the clicks. What it says, or its refusal, is shown on the page."""
    done, picture = threading.Event(), cv2.imencode(".png", image)[1].tobytes()

    def submit(body: bytes) -> bytes:
        suspect = None
        try:
            clicks = {click[:2]: click for click in _CLICKS.validate_json(body)}
            wanted = list(itertools.product(question.names, range(question.eyes)))
            if not question.places_m and (missing := [name for name, eye in wanted if (name, eye) not in clicks]):
                raise InputError(f"click {missing[0]} first")
            text = f"Saved. {accept([clicks[key] for key in wanted if key in clicks])}"
            done.set()
        except (InputError, ValidationError) as error:
            text, suspect = f"Not saved: {error}", getattr(error, "suspect", None)
        return json.dumps({"saved": done.is_set(), "text": text, "suspect": suspect}).encode()

    asked = json.dumps(question._asdict() | {"court": SIZES_M}).encode()
    gets = {"frame.png": lambda: picture, "question.json": lambda: asked}
    with closing(PageServer("pick", address, gets, {"clicks.json": submit})) as server:
        log.info("open %s and click the points", server.url)
        done.wait()
