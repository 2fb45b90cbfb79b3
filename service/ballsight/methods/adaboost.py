"""The paper's classical detector: a three-frame difference, then a boosted cascade of Haar features."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Literal

import cv2
import numba
import numpy as np
from pydantic import BaseModel, Field, ValidationError

from ballsight.errors import InputError
from ballsight.files import read_text
from ballsight.methods.whole_frames import Candidate, EyeSearch

WINDOW_PX, BALL_PX = 12, 7.0
SCALE_STEP, MAX_BALL_PX = 1.2, 70
MIN_CHANGE, MIN_NEIGHBOURS, MAX_HITS = 12, 3, 3000
Side = Annotated[int, Field(ge=0, le=WINDOW_PX)]


class Stump(BaseModel):
    plane: Literal[0, 1]
    rectangles: list[tuple[Side, Side, Side, Side, float]] = Field(max_length=4)  # top, left, bottom, right, weight
    threshold: float
    below: float
    above: float


class Stage(BaseModel):
    stumps: list[Stump] = Field(min_length=1)
    threshold: float


class Cascade(BaseModel):
    format: Literal[1] = 1
    stages: list[Stage] = Field(min_length=1)

    def table(self) -> np.ndarray:
        """A row a stump: plane, threshold, below, above, the stage's threshold if it ends one, then rectangles."""
        rows = np.zeros((sum(len(stage.stumps) for stage in self.stages), 25))
        stumps = (
            (stump, stage.threshold if stump is stage.stumps[-1] else np.nan)
            for stage in self.stages
            for stump in stage.stumps
        )
        for row, (stump, ends) in zip(rows, stumps, strict=True):
            row[: 5 + 5 * len(stump.rectangles)] = (
                stump.plane,
                stump.threshold,
                stump.below,
                stump.above,
                ends,
                *np.ravel(stump.rectangles),
            )
        return rows


def read_cascade(path: Path) -> Cascade:
    try:
        return Cascade.model_validate_json(read_text(path, "cascade"))
    except ValidationError as error:
        raise InputError(f"{path} is not a cascade: make one with ballsight train adaboost") from error


def planes_of(image: np.ndarray) -> np.ndarray:
    """Brightness, as in the paper; and yellowness, without which a blurred ball is any pale blob."""
    return cv2.transform(image, np.array([[0.114, 0.587, 0.299, 0], [-0.6, 0.9, -0.3, 128]]))


def levels(image: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The planes at each scale, and the source pixels to one of its own, across and down."""
    level, scale = planes_of(image), 1.0
    while BALL_PX * scale < MAX_BALL_PX and min(level.shape[:2]) > WINDOW_PX:
        yield level, np.divide(image.shape[1::-1], level.shape[1::-1])
        scale *= SCALE_STEP
        level = cv2.resize(level, (round(image.shape[1] / scale), round(image.shape[0] / scale)))


def passing(level: np.ndarray, mask: np.ndarray, table: np.ndarray) -> np.ndarray:
    """Left and top of the windows that are centred on the mask, and pass every stage."""
    return _scan(*cv2.integral2(level, sdepth=cv2.CV_32S, sqdepth=cv2.CV_64F), mask, table)


@numba.njit(cache=True, nogil=True)
def _sum(sums: np.ndarray, top: int, left: int, bottom: int, right: int, plane: int) -> float:
    return float(
        sums[bottom, right, plane] - sums[top, right, plane] - sums[bottom, left, plane] + sums[top, left, plane]
    )


@numba.njit(cache=True, nogil=True)
def _scan(sums: np.ndarray, squares: np.ndarray, mask: np.ndarray, table: np.ndarray) -> np.ndarray:
    hits, count, corners = np.empty((MAX_HITS, 2), np.int64), 0, table[:, 5:].astype(np.int64)
    for y, x in np.ndindex(sums.shape[0] - WINDOW_PX, sums.shape[1] - WINDOW_PX):
        if not mask[y + WINDOW_PX // 2, x + WINDOW_PX // 2] or count == MAX_HITS:
            continue
        mean = _sum(sums, y, x, y + WINDOW_PX, x + WINDOW_PX, 0) / WINDOW_PX**2
        contrast = (_sum(squares, y, x, y + WINDOW_PX, x + WINDOW_PX, 0) / WINDOW_PX**2 - mean**2 + 100) ** 0.5
        votes = 0.0
        for stump in range(len(table)):
            value, plane = 0.0, int(table[stump, 0])
            for at in range(0, 20, 5):
                weight = table[stump, 9 + at]
                if weight:
                    top, left = y + corners[stump, at], x + corners[stump, at + 1]
                    value += weight * _sum(
                        sums, top, left, y + corners[stump, at + 2], x + corners[stump, at + 3], plane
                    )
            votes += table[stump, 3] if value / (1 if plane else contrast) > table[stump, 1] else table[stump, 2]
            if votes < table[stump, 4]:
                break
            if not np.isnan(table[stump, 4]):
                votes = 0.0
        else:
            hits[count, 0], hits[count, 1], count = x, y, count + 1
    return hits[:count]


class CascadeSearch(EyeSearch):
    name = "adaboost"

    def __init__(self, cascade: Cascade, *, differencing: bool) -> None:
        self._table, self._differencing = cascade.table(), differencing

    def find(self, frame: np.ndarray, previous: np.ndarray, older: np.ndarray) -> Iterator[Candidate]:
        moving: np.ndarray = np.ones(frame.shape[:2], np.uint8)
        if self._differencing:  # from past frames only
            blue, green, red = cv2.split(cv2.min(cv2.absdiff(frame, previous), cv2.absdiff(frame, older)))
            moving = (cv2.medianBlur(cv2.max(cv2.max(blue, green), red), 3) > MIN_CHANGE).view(np.uint8)
            moving = cv2.dilate(cv2.morphologyEx(moving, cv2.MORPH_CLOSE, np.ones((15, 15))), np.ones((5, 5)))
        hits = np.zeros((0, 3))
        for level, scale in levels(frame):
            mask = cv2.resize(moving, level.shape[1::-1], interpolation=cv2.INTER_NEAREST)
            centres_px = (passing(level, mask, self._table) + WINDOW_PX / 2) * scale - 0.5
            hits = np.vstack([hits, np.column_stack([centres_px, np.full(len(centres_px), BALL_PX * scale.mean())])])
        while len(hits):  # a ball passes at several places and scales; clutter seldom does
            near = np.hypot(*(hits[:, :2] - hits[-1, :2]).T) < 0.8 * hits[-1, 2]
            if (count := int(near.sum())) >= MIN_NEIGHBOURS:
                u_px, v_px, diameter_px = np.median(hits[near], axis=0).tolist()
                yield Candidate(u_px, v_px, diameter_px, count / (count + 4))
            hits = hits[~near]
