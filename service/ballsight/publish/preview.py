"""Answers the live view's question: a small picture of the newest frame, and what was found in it."""

import time
from typing import Any

import cv2
import numpy as np

from ballsight.camera.source import Fault
from ballsight.detect.perception import Observation, Perception
from ballsight.geometry.frame import Frame
from ballsight.pipeline import Pipeline

MAX_WIDTH_PX = 1400
PERIOD_S = 0.08  # however many ask


class Preview:
    def __init__(self, pipeline: Pipeline[Perception]) -> None:
        self._pipeline, self._t_made_s, self._answer = pipeline, 0.0, dict[str, Any]()
        self._newest: tuple[Frame, Observation] | None = None

    def __call__(self, item: Frame | Fault, state: object) -> None:
        self._newest = (item, self._pipeline.perception.observation) if isinstance(item, Frame) else None

    def answer(self, question: object) -> dict[str, Any]:
        if not (newest := self._newest):
            return {}
        if time.monotonic() > self._t_made_s + PERIOD_S:
            (frame, observation), self._t_made_s = newest, time.monotonic()
            found = (*observation.detections, *(one for _, one in observation.recovered), *observation.late)
            self._answer = preview_of(
                frame.image, bool(frame.calibration), [o._asdict() for o in found if not o.scenery]
            )
        return self._answer


def preview_of(image: np.ndarray, stereo: bool, detections: list[dict[str, Any]]) -> dict[str, Any]:
    size_px = image.shape[1::-1]
    while image.shape[1] > MAX_WIDTH_PX:
        image = cv2.resize(image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    jpeg = cv2.imencode(".jpg", image, (cv2.IMWRITE_JPEG_QUALITY, 75))[1].tobytes()
    return {"jpeg": jpeg, "eyes": 1 + stereo, "size_px": size_px, "detections": detections}
