"""The square around a candidate, cut the same way in training and in use."""

import cv2
import numpy as np


def cut(image: np.ndarray, u_px: float, v_px: float, side_px: float, out_px: int) -> np.ndarray:
    whole_px = max(2, round(side_px))
    square = cv2.getRectSubPix(image, (whole_px, whole_px), (float(u_px), float(v_px)))
    return cv2.resize(square, (out_px, out_px), interpolation=cv2.INTER_AREA if whole_px > out_px else cv2.INTER_LINEAR)
