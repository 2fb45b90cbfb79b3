"""Runs the model on a bounded number of small windows, around tracks and motion candidates."""

from collections.abc import Sequence

import cv2
import numpy as np

from ballsight.detect.history import BACKGROUND, FRAME, OLDER, History
from ballsight.detect.motion import HUES, TILE_PX, rank_candidates, tile_changes
from ballsight.detect.peaks import detection, merge, read_peaks
from ballsight.detect.recolouring import recoloured
from ballsight.detect.search import Search
from ballsight.detect.whole_picture import WholePicture
from ballsight.detect.window_network import WindowNetwork
from ballsight.detect.windows import MAX_WINDOWS, Window, covered
from ballsight.geometry.frame import LEFT, NOWHERE, BoxPx, Detection, Hint, in_picture

MAX_TRACK_WINDOWS, MAX_SECOND_LOOKS = 8, 3  # they bound a frame's time: around tracks, and for the right eye's partners
MIN_SCORE = 2.0  # a candidate must change twice as much as its surroundings
# Each visit demotes a place, and fades with each later search, so that a waving flag does not keep a window.
VISIT, VISITS_KEPT = 0.5, 0.85
HALVED_FROM_PX, QUARTERED_FROM_PX = 20.0, 44.0  # a larger ball would not fit a window with its margin


class WindowSearch(Search):
    """New balls are sought in the left eye only; the right eye is asked where the left one has found something."""

    def __init__(
        self, network: WindowNetwork, recolouring: np.ndarray | None, whole: WholePicture | None = None
    ) -> None:
        self._network, self._whole = network, whole
        self._recolouring, self._hues = recolouring, HUES @ (np.eye(3) if recolouring is None else recolouring)
        self._near: tuple[list[Window], list[Detection]] = [], []
        self._proposed: list[Hint] = []

    def restart(self, history: History) -> None:
        self._visits = np.zeros(
            (-(-history.frame.shape[0] // TILE_PX), -(-history.eye_width_px // TILE_PX)), np.float32
        )

    def search(self, history: History, hints: Sequence[Hint]) -> list[Detection]:
        self._near = [], []
        return self.explore(history, hints)

    def search_near(self, history: History, hints: Sequence[Hint]) -> list[Detection]:
        self._near = (windows := self._around(history, hints, MAX_TRACK_WINDOWS)), self._run(history, windows)
        return self._near[1]

    def explore(
        self, history: History, hints: Sequence[Hint], likely: BoxPx = NOWHERE, *, hurry: bool = False
    ) -> list[Detection]:
        taken, known = self._near
        windows = self._around(history, [*hints, *self._proposed], MAX_TRACK_WINDOWS, taken)
        if not hurry:
            windows += self._at_motion(history, taken + windows, likely)
        return merge(self._run(history, windows), known)

    def look_again(self, history: History, hints: Sequence[Hint]) -> list[Detection]:
        return self._run(history, self._around(history, hints, MAX_SECOND_LOOKS))

    def settle(self, history: History) -> None:
        self._visits *= VISITS_KEPT
        self._visits += 1e-6  # denormal numbers are slow
        self._proposed = self._whole.propose(history) if self._whole else []

    def _around(self, history: History, hints: Sequence[Hint], most: int, taken: Sequence[Window] = ()) -> list[Window]:
        windows = list(taken)
        for hint in hints:
            scale = 1 if hint.diameter_px < HALVED_FROM_PX else 2 if hint.diameter_px < QUARTERED_FROM_PX else 4
            if len(windows) < most and not covered(windows, hint.eye, hint.u_px, hint.v_px, scale):
                windows.append(Window.around(history, hint.eye, hint.u_px, hint.v_px, scale))
        return windows[len(taken) :]

    def _at_motion(self, history: History, taken: list[Window], likely: BoxPx) -> list[Window]:
        """The rest of this frame's windows."""
        history.fill(history.eye_box(LEFT), (BACKGROUND, OLDER, FRAME))
        tiles = tile_changes(history.background, history.older, history.frame, history.eye_width_px)
        ranked = rank_candidates(
            tiles,
            cv2.integral(tiles),
            history.background,
            history.frame,
            self._hues,
            self._visits,
            likely,
            3 * MAX_WINDOWS,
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
        batch = self._network.batch[:, : len(windows)]
        for index, window in enumerate(windows):
            history.fill(box := window.box(history))
            for image, crops in zip(history.images, batch, strict=True):
                window.cut(image[box], crops[index])
        if self._recolouring is not None:
            batch[:] = recoloured(batch, self._recolouring)
        found = []
        for index, u_px, v_px, diameter_px, confidence in read_peaks(
            self._network.run(len(windows)), self._network.min_logit
        ):
            eye, left_px, top_px, scale = windows[index]
            u_px, v_px = left_px + (u_px + 0.5) * scale - 0.5, top_px + (v_px + 0.5) * scale - 0.5
            if in_picture(u_px, v_px, history.eye_width_px, len(history.frame)):
                found.append(detection(eye, u_px, v_px, diameter_px * scale, confidence))
        return merge(found)
