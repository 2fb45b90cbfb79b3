"""Any network with Ultralytics' input and output: the paper's three, and the first stage of `two-stage`."""

import ast
import re
from collections.abc import Iterable
from pathlib import Path

import cv2
import numpy as np

from ballsight.common.errors import InputError
from ballsight.detect.class_names import ball_classes
from ballsight.detect.runtime import open_any
from ballsight.methods.whole_frames import Candidate, EyeSearch

MIN_SCORE = 0.04
MAX_SHARE = 2.0  # boxes whose numbers all stay under this are not in pixels
DEFAULT_SIDE_PX, PADDING = 640, 114


class BoxSearch(EyeSearch):
    """The paper squeezes a frame into its square; Ultralytics pads it."""

    def __init__(self, name: str, model: Path, device: str, *, squeeze: bool) -> None:
        self.name, self._squeeze, self._session = name, squeeze, open_any(model, device, threads=0)
        inputs, output = self._session.get_inputs(), self._session.get_outputs()[0]
        metadata = self._session.get_modelmeta().custom_metadata_map
        if len(inputs) != 1 or len(inputs[0].shape) != 4 or "float" not in inputs[0].type or len(output.shape) != 3:
            raise InputError(
                f"{model} does not take one picture and give boxes, as {name} needs: correct detector.model"
            )
        if all(isinstance(side, int) for side in output.shape[1:]) and output.shape[1] > max(1000, output.shape[2]):
            raise InputError(f"{model} has YOLOv5's old layout: export it with the ultralytics package")
        self._input, self._type = inputs[0].name, np.float16 if "16" in inputs[0].type else np.float32
        stated = [*map(int, re.findall(r"\d+", metadata.get("imgsz", ""))), DEFAULT_SIDE_PX, DEFAULT_SIDE_PX]
        sides = [side if isinstance(side, int) else own for side, own in zip(inputs[0].shape[2:], stated, strict=False)]
        self._size_px, self._batch = (
            np.array(sides[::-1]),
            inputs[0].shape[0] if isinstance(inputs[0].shape[0], int) else 1,
        )
        self._class_count, self._classes = _ball_classes(model, metadata.get("names", "{0: 'ball'}"))

    def find(self, frame: np.ndarray, previous: np.ndarray, older: np.ndarray) -> Iterable[Candidate]:
        own_px = np.array(frame.shape[1::-1])
        inner_px = self._size_px if self._squeeze else (own_px * (self._size_px / own_px).min()).round().astype(int)
        (left, top), (right, bottom) = (margin := self._size_px - inner_px) // 2, margin - margin // 2
        small = cv2.resize(
            frame, inner_px.tolist(), interpolation=cv2.INTER_AREA if self._squeeze else cv2.INTER_LINEAR
        )
        padded = cv2.copyMakeBorder(small, top, bottom, left, right, cv2.BORDER_CONSTANT, value=(PADDING,) * 3)
        blob = cv2.dnn.blobFromImages([padded] * self._batch, 1 / 255, swapRB=True).astype(self._type)
        rows = self._session.run(None, {self._input: blob})[0][0].astype(float)
        if rows.shape[1] < len(rows) and np.abs(rows[:, :4]).max() < MAX_SHARE:  # RT-DETR: middle and size, as shares
            centres, sizes = rows[:, :2] * self._size_px, rows[:, 2:4] * self._size_px
            by_class = rows[:, 4:] if self._class_count == rows.shape[1] - 4 and (rows[:, -1] % 1).any() else None
            scores = (
                rows[:, 4] * np.isin(rows[:, -1], self._classes)
                if by_class is None
                else by_class[:, self._classes].max(axis=1)
            )
        elif rows.shape[1] == 6:  # an end-to-end export: corners, score, class
            centres, sizes = (rows[:, :2] + rows[:, 2:4]) / 2, rows[:, 2:4] - rows[:, :2]
            scores = rows[:, 4] * np.isin(rows[:, 5], self._classes)
        else:
            centres, sizes, scores = rows[:2].T, rows[2:4].T, rows[4:][self._classes].max(axis=0)
        kept, scale = scores > MIN_SCORE, own_px / inner_px
        pixels, diameters_px = (centres[kept] - (left, top)) * scale - 0.5, (sizes[kept] * scale).min(axis=1)
        # A box's score also pays for its fit, so it runs below the chance of a ball, which the tracker expects.
        return [Candidate(*row) for row in np.column_stack([pixels, diameters_px, np.sqrt(scores[kept])]).tolist()]


def _ball_classes(model: Path, text: str) -> tuple[int, list[int]]:
    """How many classes there are, and which are the ball."""
    try:
        names = {int(number): str(name) for number, name in ast.literal_eval(text).items()}
    except (ValueError, SyntaxError, AttributeError) as error:
        raise InputError(f"{model} has class names that cannot be read: export it again with Ultralytics") from error
    if classes := ball_classes(names):
        return len(names), classes
    raise InputError(f"{model} has several classes, and none whose last word is ball: give a model that has one")
