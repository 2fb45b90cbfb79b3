"""Runs the model on a bounded number of small windows, around tracks and motion candidates."""

import math
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from ballsight.detect.history import History
from ballsight.detect.model_file import INPUTS
from ballsight.detect.motion import HUES, TILE_PX, rank_candidates, tile_changes
from ballsight.detect.peaks import detection, merge, read_peaks
from ballsight.detect.recolouring import recoloured
from ballsight.detect.runtime import open_session
from ballsight.detect.search import Search
from ballsight.detect.windows import WINDOW_PX, Window, covered
from ballsight.geometry.frame import LEFT, Detection, Hint, in_picture

# These bound the time of a frame: in all, around tracks, and for the right eye's partners.
MAX_WINDOWS, MAX_TRACK_WINDOWS, MAX_SECOND_LOOKS = 12, 8, 3
MIN_SCORE = 2.0  # a candidate must change twice as much as its surroundings
# Each visit demotes a place, and fades with each later search, so that a waving flag does not keep a window.
VISIT, VISITS_KEPT = 0.5, 0.85
FOUND_CONFIDENCE = 0.3  # a fainter detection at a hint does not show that the ball has kept its course
HALVED_FROM_PX, QUARTERED_FROM_PX = 20.0, 44.0  # a larger ball would not fit a window with its margin


class WindowSearch(Search):
    """New balls are sought in the left eye only; the right eye is asked where the left one has found something."""

    def __init__(self, model: Path, device: str, recolouring: np.ndarray | None) -> None:
        self._recolouring, self._hues = recolouring, HUES @ (np.eye(3) if recolouring is None else recolouring)
        self._session, self._min_logit = open_session(model, device)
        self._batch = np.zeros((len(INPUTS), MAX_WINDOWS, 1, WINDOW_PX, WINDOW_PX * 3), np.uint8)
        self._put_off: tuple[list[Window], list[Detection]] | None = None
        for count in range(MAX_WINDOWS, 0, -1):  # each shape is planned on its first run
            self._session.run(None, dict(zip(INPUTS, self._batch[:, :count], strict=True)))

    def restart(self, history: History) -> None:
        self._visits = np.zeros(
            (-(-history.frame.shape[0] // TILE_PX), -(-history.eye_width_px // TILE_PX)), np.float32
        )

    def search(self, history: History, hints: Sequence[Hint]) -> list[Detection]:
        windows = self._around(history, hints, MAX_TRACK_WINDOWS)
        return self._run(history, windows + self._at_motion(history, windows))

    def search_near(self, history: History, hints: Sequence[Hint]) -> list[Detection]:
        """The search for new balls cannot wait if a track is missing: its ball may have been hit."""
        windows, self._put_off = self._around(history, hints, MAX_TRACK_WINDOWS), None
        found = self._run(history, windows)
        if all(any(_answers(one, hint) for one in found) for hint in hints if hint.eye == LEFT):
            self._put_off = windows, found
            return found
        return merge(found + self._run(history, self._at_motion(history, windows)))

    def explore(self, history: History) -> list[Detection]:
        if not self._put_off:
            return []
        (windows, known), self._put_off = self._put_off, None
        return merge(self._run(history, self._at_motion(history, windows)), known)

    def look_again(self, history: History, hints: Sequence[Hint]) -> list[Detection]:
        return self._run(history, self._around(history, hints, MAX_SECOND_LOOKS))

    def settle(self, history: History) -> None:
        self._visits *= VISITS_KEPT
        self._visits += 1e-6  # denormal numbers are slow

    def _around(self, history: History, hints: Sequence[Hint], most: int) -> list[Window]:
        windows: list[Window] = []
        for hint in hints:
            scale = 1 if hint.diameter_px < HALVED_FROM_PX else 2 if hint.diameter_px < QUARTERED_FROM_PX else 4
            if len(windows) < most and not covered(windows, hint.eye, hint.u_px, hint.v_px, scale):
                windows.append(Window.around(history, hint.eye, hint.u_px, hint.v_px, scale))
        return windows

    def _at_motion(self, history: History, taken: list[Window]) -> list[Window]:
        """The rest of this frame's windows."""
        tiles = tile_changes(history.background, history.older, history.frame, history.eye_width_px)
        ranked = rank_candidates(
            tiles, cv2.integral(tiles), history.background, history.frame, self._hues, self._visits, 3 * MAX_WINDOWS
        )
        windows = list(taken)
        for score, u_px, v_px, scale in sorted(ranked.tolist(), reverse=True):
            if score < MIN_SCORE or len(windows) == MAX_WINDOWS:
                break
            if not covered(windows, LEFT, u_px, v_px, scale):
                windows.append(Window.around(history, LEFT, u_px, v_px, int(scale)))
                row, column = int(v_px / TILE_PX), int(u_px / TILE_PX)
                self._visits[max(0, row - 1) : row + 2, max(0, column - 1) : column + 2] += VISIT
        return windows[len(taken) :]

    def _run(self, history: History, windows: list[Window]) -> list[Detection]:
        if not windows:
            return []
        batch = self._batch[:, : len(windows)]
        for image, crops in zip(history.images, batch, strict=True):
            for window, crop in zip(windows, crops, strict=True):
                window.cut(image, history.eye_width_px, crop)
        found = []
        (peaks,) = self._session.run(None, dict(zip(INPUTS, recoloured(batch, self._recolouring), strict=True)))
        for index, u_px, v_px, diameter_px, confidence in read_peaks(peaks, self._min_logit):
            eye, left_px, top_px, scale = windows[index]
            u_px, v_px = left_px + (u_px + 0.5) * scale - 0.5, top_px + (v_px + 0.5) * scale - 0.5
            if in_picture(u_px, v_px, history.eye_width_px, len(history.frame)):
                found.append(detection(eye, u_px, v_px, diameter_px * scale, confidence))
        return merge(found)


def _answers(one: Detection, hint: Hint) -> bool:
    return one.eye == hint.eye and one.confidence > FOUND_CONFIDENCE and math.dist(one[1:3], hint[1:3]) < hint.gate_px
