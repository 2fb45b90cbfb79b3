"""Turns the colours of a picture so that a ball of any colour looks yellow, which is what the network knows."""

import cmath

import cv2
import numpy as np

YELLOW_BGR = (80, 235, 215)
MIN_CHROMA = 15.0  # grey levels; a paler ball is white or grey, and has no hue to turn
YCC_FROM_BGR = np.array([[0.114, 0.587, 0.299], [0.5, -0.331, -0.169], [-0.081, -0.419, 0.5]])


def yellow_from(ball_bgr: tuple[float, ...] | np.ndarray) -> np.ndarray:
    """A 3x3 matrix on BGR. It keeps each pixel's brightness, which video holds more sharply than its colour."""
    chroma, wanted = (complex(*(YCC_FROM_BGR @ bgr)[1:]) for bgr in (ball_bgr, YELLOW_BGR))
    turn = cmath.rect(1, cmath.phase(wanted / chroma)) if abs(chroma) > MIN_CHROMA else 1 + 0j
    turned = np.array([[1, 0, 0], [0, turn.real, -turn.imag], [0, turn.imag, turn.real]])
    return np.linalg.solve(YCC_FROM_BGR, turned @ YCC_FROM_BGR)


def recolouring_for(colour: str | None) -> np.ndarray | None:
    """`colour` is as in the settings. None stands for a yellow ball."""
    return yellow_from(tuple(bytes.fromhex(colour[1:]))[::-1]) if colour else None


def recoloured(image: np.ndarray, recolouring: np.ndarray | None) -> np.ndarray:
    """Of any shape whose last axis runs through blue, green and red."""
    if recolouring is None:
        return image
    return cv2.transform(image.reshape(1, -1, 3), recolouring).reshape(image.shape)
