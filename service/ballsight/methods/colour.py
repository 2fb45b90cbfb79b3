"""Eagle Vision's detector: a colour filter, then the blobs that are round, or a round thing's streak."""

import math
from collections.abc import Iterator, Sequence
from functools import cache

import cv2
import numpy as np

from ballsight.methods.whole_frames import Candidate, EyeSearch

HUE_DEG, PALEST, DARKEST = 20, 0.4, 0.35  # how far a ball may be from its sample: blur pales it, and shade darkens it
GREY_SATURATION, GREY_LEVELS = 40, 55  # below this a colour has no hue to go by
MIN_AREA_PX2, MAX_STREAK, MIN_FILL = 5, 5.0, 0.6
_KERNEL = np.ones((3, 3), np.uint8)


def learn_colour(image: np.ndarray, u_px: float, v_px: float, reach_px: float) -> str:
    """The median around a pixel, as #rrggbb."""
    side_px = 2 * round(reach_px) + 1
    blue, green, red = np.median(cv2.getRectSubPix(image, (side_px, side_px), (u_px, v_px)), axis=(0, 1)).astype(int)
    return f"#{red:02x}{green:02x}{blue:02x}"


@cache
def _ranges(colour: str) -> list[tuple[tuple[float, ...], tuple[float, ...]]]:
    sample = np.frombuffer(bytes.fromhex(colour[1:]), np.uint8).reshape(1, 1, 3)
    hue, saturation, value = cv2.cvtColor(sample, cv2.COLOR_RGB2HSV)[0, 0].tolist()
    if saturation < GREY_SATURATION:
        return [((0, 0, value - GREY_LEVELS), (180, saturation + GREY_SATURATION, value + GREY_LEVELS))]
    centres = [
        centre for centre in (hue - 180, hue, hue + 180) if -HUE_DEG / 2 <= centre < 180 + HUE_DEG / 2
    ]  # red wraps
    return [((c - HUE_DEG / 2, PALEST * saturation, DARKEST * value), (c + HUE_DEG / 2, 255, 255)) for c in centres]


def _mask(hsv: np.ndarray, colour: str) -> np.ndarray:
    masks = [cv2.inRange(hsv, np.array(low, float), np.array(high, float)) for low, high in _ranges(colour)]
    return cv2.morphologyEx(np.bitwise_or.reduce(masks), cv2.MORPH_CLOSE, _KERNEL)


def share_of(image: np.ndarray, colour: str) -> float:
    return float(_mask(cv2.cvtColor(image, cv2.COLOR_BGR2HSV), colour).mean() / 255)


def is_blob_at(image: np.ndarray, colour: str, u_px: float, v_px: float) -> bool:
    found = ColourSearch([colour]).find(image, image, image)
    return any(math.dist(one[:2], (u_px, v_px)) < MAX_STREAK / 2 * one.diameter_px for one in found)


class ColourSearch(EyeSearch):
    name = "colour"

    def __init__(self, colours: Sequence[str]) -> None:
        self._colours = colours

    def find(self, frame: np.ndarray, previous: np.ndarray, older: np.ndarray) -> Iterator[Candidate]:
        hsv = cv2.cvtColor(frame, cv2.COLOR_BGR2HSV)
        for colour in self._colours:
            for outline in cv2.findContours(_mask(hsv, colour), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
                (u_px, v_px), sides_px, _ = cv2.minAreaRect(outline)
                # An outline runs through pixel centres, half a pixel inside the blob.
                width_px, length_px = sorted(side_px + 1 for side_px in sides_px)
                area_px2 = cv2.contourArea(outline) + cv2.arcLength(outline, True) / 2 + 1
                fill = min(1.0, area_px2 / (math.pi / 4 * width_px * length_px))
                if area_px2 >= MIN_AREA_PX2 and length_px <= MAX_STREAK * width_px and fill >= MIN_FILL:
                    confidence = 0.95 * fill * area_px2 / (area_px2 + 12) * (width_px / length_px) ** 0.15
                    yield Candidate(u_px, v_px, width_px, confidence, colour)
