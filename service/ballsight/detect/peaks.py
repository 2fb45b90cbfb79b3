"""Turns the model's output into detections."""

import math
from collections.abc import Sequence

import numba
import numpy as np

from ballsight.detect.model_file import BLOCK_PX
from ballsight.geometry.frame import Detection

MAX_DETECTIONS = 32  # bounds the time of a frame
SIGMA_PX, SIGMA_DIAMETERS = 0.2, 0.02  # the error of the network's centre
SAME_PX, SAME_DIAMETERS = 4.0, 0.6  # two peaks this close are one ball, or the two ends of its streak


@numba.njit(cache=True, nogil=True)
def read_peaks(peaks: np.ndarray, min_logit: float) -> list[tuple[int, float, float, float, float]]:
    """Image, u, v, diameter and confidence of the blocks above the threshold."""
    found = []
    for image, row, column in np.ndindex(len(peaks), peaks.shape[2], peaks.shape[3]):
        logit, u_px, v_px, diameter_px = peaks[image, :, row, column]
        if logit > min_logit:
            confidence = 1 / (1 + math.exp(-np.float64(logit)))
            found.append((image, column * BLOCK_PX + u_px, row * BLOCK_PX + v_px, max(1.0, diameter_px), confidence))
    return found


def detection(eye: int, u_px: float, v_px: float, diameter_px: float, confidence: float) -> Detection:
    return Detection(eye, u_px, v_px, diameter_px, confidence, "yolobr", SIGMA_PX + SIGMA_DIAMETERS * diameter_px)


def merge(detections: list[Detection], known: Sequence[Detection] = ()) -> list[Detection]:
    """Keeps the strongest of those that show the same ball, unless it is `known`; strongest first."""
    kept = list(known)
    for one in sorted(detections, key=lambda one: -one.confidence):
        if not any(
            other.eye == one.eye
            and math.hypot(other.u_px - one.u_px, other.v_px - one.v_px) < SAME_PX + SAME_DIAMETERS * other.diameter_px
            for other in kept
        ):
            kept.append(one)
            if len(kept) >= MAX_DETECTIONS:
                break
    return kept[len(known) :]
