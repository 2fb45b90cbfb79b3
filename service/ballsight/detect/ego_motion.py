"""How the whole picture moves from frame to frame, for a hand-held or panning camera."""

import math

import cv2
import numpy as np

STILL = np.eye(2, 3)
SMALL_PX = 480  # the longer side of the picture that corners are followed in
CORNERS, MIN_CORNERS = 48, 8
RENEW_FRAMES = 20
MIN_MOTION_PX = 0.06  # in the small picture; less is noise


class EgoMotion:
    def __init__(self, image: np.ndarray) -> None:
        self._scale = math.ceil(max(image.shape[:2]) / SMALL_PX)
        self._before = self._shrink(image)
        self._renew()

    def _shrink(self, image: np.ndarray) -> np.ndarray:
        size = (max(1, image.shape[1] // self._scale), max(1, image.shape[0] // self._scale))
        return cv2.blur(cv2.cvtColor(cv2.resize(image, size), cv2.COLOR_BGR2GRAY), (3, 3))

    def _renew(self) -> None:
        corners = cv2.goodFeaturesToTrack(self._before, CORNERS, 0.003, max(self._before.shape) / 14)
        self._corners = np.zeros((0, 1, 2), np.float32) if corners is None else corners
        self._found, self._age = len(self._corners), 0

    def follow(self, image: np.ndarray) -> np.ndarray:
        """The 2x3 map from a pixel of the last image to the same part of the scene in this one."""
        small, before, motion = self._shrink(image), self._corners, STILL
        self._age += 1
        if len(before) >= MIN_CORNERS:
            stop = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 8, 0.02)
            after, found, _ = cv2.calcOpticalFlowPyrLK(
                self._before, small, before, before.copy(), winSize=(9, 9), maxLevel=3, criteria=stop
            )
            before, after = before[found.ravel() == 1], after[found.ravel() == 1]
            # A player or a car moves some corners; only the camera moves most.
            if len(before) >= MIN_CORNERS and np.median(np.abs(after - before).sum(axis=2)) > MIN_MOTION_PX:
                fit, agree = cv2.estimateAffinePartial2D(before, after, ransacReprojThreshold=0.6, maxIters=60)
                if fit is not None and agree.sum() >= max(MIN_CORNERS, 0.4 * len(before)):
                    motion = fit * (1, 1, self._scale)
            self._corners = after
        self._before = small
        return motion

    def settle(self) -> None:
        if self._age >= RENEW_FRAMES or (self._age >= 4 and len(self._corners) < self._found // 2):
            self._renew()
