"""The page on which court points are clicked."""

import json
import logging
import threading
from collections.abc import Callable
from contextlib import closing

import cv2
import numpy as np
from pydantic import TypeAdapter, ValidationError

from ballsight.calibrate.fit import Point
from ballsight.calibrate.landmarks import LANDMARKS
from ballsight.court import SIZES_M
from ballsight.errors import InputError
from ballsight.view.server import PageServer

log = logging.getLogger(__name__)

_CLICKS = TypeAdapter(list[tuple[str, bool, float, float]])


def collect_clicks(image: np.ndarray, address: tuple[str, int], finish: Callable[[list[Point]], str]) -> None:
    """Serves until `finish` accepts the points. What it says, or its refusal, is shown on the page."""
    done, picture = threading.Event(), cv2.imencode(".png", image)[1].tobytes()

    def submit(body: bytes) -> bytes:
        try:
            clicks = [click for click in _CLICKS.validate_json(body) if click[0] in LANDMARKS]
            text = finish([Point(name, LANDMARKS[name], int(right), (u, v)) for name, right, u, v in clicks])
            done.set()
        except (InputError, ValidationError) as error:
            text = f"Not saved: {error}"
        return json.dumps({"saved": done.is_set(), "text": text}).encode()

    gets = {
        "frame.png": lambda: picture,
        "landmarks.json": lambda: json.dumps({"court": SIZES_M, "landmarks": LANDMARKS}).encode(),
    }
    with closing(PageServer("calibrate", address, gets, {"points.json": submit})) as server:
        log.info("open %s and click the points", server.url)
        done.wait()
