"""Answers the live view's question: a small picture of the newest frame, and what was found in it."""

import time
from typing import Any

import cv2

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
            image = frame.image
            while image.shape[1] > MAX_WIDTH_PX:
                image = cv2.resize(image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
            found = (*observation.detections, *(one for _, one in observation.recovered), *observation.late)
            self._answer = {
                "jpeg": cv2.imencode(".jpg", image, (cv2.IMWRITE_JPEG_QUALITY, 75))[1].tobytes(),
                "eyes": 2 if frame.calibration else 1,
                "size_px": frame.image.shape[1::-1],
                "detections": [one._asdict() for one in found if not one.scenery],
            }
        return self._answer
