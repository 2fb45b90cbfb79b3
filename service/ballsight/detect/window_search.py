"""Runs the model on a bounded number of small windows, around tracks and motion candidates."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from ballsight.detect.history import History
from ballsight.detect.model import INPUTS
from ballsight.detect.motion import TILE_PX, rank_candidates, tile_changes
from ballsight.detect.peaks import detection, merge, read_peaks
from ballsight.detect.runtime import open_session
from ballsight.frame import LEFT, Detection, Hint

WINDOW_PX = 48
MARGIN_PX = 8  # the network wants this much around a ball
MAX_WINDOWS = 12
MAX_TRACK_WINDOWS = 8
MAX_SECOND_LOOKS = 3
MIN_PROMISE = 2.0
BOREDOM_KEPT = 0.85  # a frame


class Window(NamedTuple):
    eye: int
    left_px: int
    top_px: int
    scale: int  # source pixels to a window pixel

    def shows(self, eye: int, u_px: float, v_px: float, scale: int) -> bool:
        own_eye, left_px, top_px, own_scale = self
        low_px, high_px = MARGIN_PX * own_scale, (WINDOW_PX - MARGIN_PX) * own_scale
        inside = low_px <= u_px - left_px <= high_px and low_px <= v_px - top_px <= high_px
        return inside and eye == own_eye and scale <= own_scale <= 2 * scale


class WindowSearch:
    """New balls are sought in the left eye only; the right eye is asked where the left one has found something."""

    def __init__(self, model: Path, device: str) -> None:
        self._session, self._min_logit = open_session(model, device)
        self._batch = np.zeros((len(INPUTS), MAX_WINDOWS, 1, WINDOW_PX, WINDOW_PX * 3), np.uint8)
        for count in range(MAX_WINDOWS, 0, -1):  # each shape is planned on its first run
            self._session.run(None, dict(zip(INPUTS, self._batch[:, :count], strict=True)))

    def restart(self, history: History) -> None:
        self._boredom = np.zeros(
            (-(-history.frame.shape[0] // TILE_PX), -(-history.eye_width_px // TILE_PX)), np.float32
        )

    def search(self, history: History, hints: Sequence[Hint]) -> list[Detection]:
        windows = self._around(history, hints, MAX_TRACK_WINDOWS)
        tiles = tile_changes(history.background, history.older, history.frame, history.eye_width_px)
        ranked = rank_candidates(
            tiles, cv2.integral(tiles), history.background, history.frame, self._boredom, 3 * MAX_WINDOWS
        )
        searched = []
        for promise, u_px, v_px, scale in sorted(ranked.tolist(), reverse=True):
            if promise < MIN_PROMISE or len(windows) == MAX_WINDOWS:
                break
            if not any(window.shows(LEFT, u_px, v_px, scale) for window in windows):
                windows.append(self._window(history, LEFT, u_px, v_px, int(scale)))
                searched.append((int(v_px / TILE_PX), int(u_px / TILE_PX)))
        for row, column in searched:
            self._boredom[max(0, row - 1) : row + 2, max(0, column - 1) : column + 2] += 0.5
        return self._run(history, windows)

    def look_again(self, history: History, hints: Sequence[Hint]) -> list[Detection]:
        return self._run(history, self._around(history, hints, MAX_SECOND_LOOKS))

    def settle(self, history: History) -> None:
        self._boredom *= BOREDOM_KEPT
        self._boredom += 1e-6  # denormal numbers are slow

    def _around(self, history: History, hints: Sequence[Hint], most: int) -> list[Window]:
        windows: list[Window] = []
        for hint in hints:
            scale = 1 if hint.diameter_px < 20 else 2 if hint.diameter_px < 44 else 4
            if len(windows) < most and not any(w.shows(hint.eye, hint.u_px, hint.v_px, scale) for w in windows):
                windows.append(self._window(history, hint.eye, hint.u_px, hint.v_px, scale))
        return windows

    @staticmethod
    def _window(history: History, eye: int, u_px: float, v_px: float, scale: int) -> Window:
        side_px = WINDOW_PX * scale
        # Even corners keep the picture's chroma grid, on which the network was trained.
        left_px = max(0, min(2 * round((u_px - side_px / 2) / 2), history.eye_width_px - side_px))
        top_px = max(0, min(2 * round((v_px - side_px / 2) / 2), history.frame.shape[0] - side_px))
        return Window(eye, left_px, top_px, scale)

    def _run(self, history: History, windows: list[Window]) -> list[Detection]:
        if not windows:
            return []
        batch = self._batch[:, : len(windows)]
        for image, crops in zip(history.images, batch, strict=True):
            for window, crop in zip(windows, crops, strict=True):
                _crop(image, history.eye_width_px, window, crop)
        found = []
        (peaks,) = self._session.run(None, dict(zip(INPUTS, batch, strict=True)))
        for index, u_px, v_px, diameter_px, confidence in read_peaks(peaks, self._min_logit):
            eye, left_px, top_px, scale = windows[index]
            u_px, v_px = left_px + (u_px + 0.5) * scale - 0.5, top_px + (v_px + 0.5) * scale - 0.5
            if -0.5 <= u_px < history.eye_width_px - 0.5 and -0.5 <= v_px < history.frame.shape[0] - 0.5:
                found.append(detection(eye, u_px, v_px, diameter_px * scale, confidence))
        return merge(found)


def _crop(image: np.ndarray, eye_width_px: int, window: Window, crop: np.ndarray) -> None:
    """Cut out a window, averaged down by its scale. Past the eye's edge its last pixel repeats."""
    eye, left_px, top_px, scale = window
    side_px, first_px = WINDOW_PX * scale, eye * eye_width_px
    pixels = image[top_px : top_px + side_px, first_px + left_px : first_px + min(left_px + side_px, eye_width_px)]
    if pixels.shape[:2] != (side_px, side_px):
        pixels = cv2.copyMakeBorder(
            pixels, 0, side_px - pixels.shape[0], 0, side_px - pixels.shape[1], cv2.BORDER_REPLICATE
        )
    while len(pixels) > WINDOW_PX:  # OpenCV is quick only at halving
        pixels = cv2.resize(pixels, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    crop[0] = pixels.reshape(WINDOW_PX, -1)
