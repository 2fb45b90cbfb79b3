"""Turns what FFmpeg has decoded into the picture that a camera of ours would give."""

from fractions import Fraction

import av
import av.filter
import cv2
import numpy as np
from av.video.reformatter import VideoReformatter

PQ = 16  # FFmpeg's number for this transfer function
WHITE_NITS, KNEE = 203.0, 0.8  # paper white in HDR video; brighter light is squeezed in above this share of it
_BT709_FROM_BT2020 = np.array([[1.1187, -0.1006, -0.0182], [-0.0083, 1.1329, -0.1246], [-0.0728, -0.5876, 1.6605]])
_ROOT = np.linspace(0, 1, 65536) ** (32 / 2523)
# By SMPTE 2084, from a 16-bit level to light, with white at 1.
_LIGHT = (
    10_000 / WHITE_NITS * (np.maximum(_ROOT - 107 / 128, 0) / (2413 / 128 - 2392 / 128 * _ROOT)) ** (8192 / 1305)
).astype(np.float32)
MAX_LIGHT, LIGHT_STEPS = 4.0, 65535
_STEPS = np.linspace(0, MAX_LIGHT, LIGHT_STEPS + 1)
_SQUEEZED = np.where(_STEPS < KNEE, _STEPS, KNEE + (1 - KNEE) * np.tanh((_STEPS - KNEE) / (1 - KNEE)))
_LEVELS = (255 * _SQUEEZED ** (1 / 2.4) + 0.5).astype(np.uint8)


class PictureMaker:
    def __init__(self) -> None:
        self._converter = VideoReformatter()
        self._first_row: int | None = None

    def __call__(self, picture: av.VideoFrame) -> np.ndarray:
        """BGR, upright, in standard range, and all of the instant that the picture is stamped with."""
        if picture.color_trc == PQ:
            levels: np.ndarray = self._converter.reformat(picture, format="rgb48le", threads=1).to_ndarray()
            steps = cv2.transform(_LIGHT[levels[..., ::-1]], _BT709_FROM_BT2020 * LIGHT_STEPS / MAX_LIGHT)
            pixels: np.ndarray = _LEVELS[steps.clip(0, LIGHT_STEPS).astype(np.uint16)]
        else:
            pixels = self._converter.reformat(picture, format="bgr24", threads=1).to_ndarray()
        if picture.interlaced_frame:
            self._first_row = _first_field(picture) if self._first_row is None else self._first_row
            pixels = _from_field(pixels, self._first_row)
        return np.ascontiguousarray(np.rot90(pixels, round(picture.rotation / 90)))


def _first_field(picture: av.VideoFrame) -> int:
    """Its first row. PyAV does not tell, so FFmpeg is asked to part a copy whose rows are numbered."""
    graph, steps = av.filter.Graph(), (("crop", "16:4"), ("format", "gray"), ("geq", "lum=Y"), ("separatefields", ""))
    source = graph.add_buffer(width=picture.width, height=picture.height, format=picture.format, time_base=Fraction(1))
    graph.link_nodes(source, *(graph.add(*step) for step in steps), graph.add("buffersink")).vpush(picture)
    return bytes(graph.vpull().planes[0])[0]


def _from_field(pixels: np.ndarray, first_row: int) -> np.ndarray:
    """The rows of the later field show a later instant, so they are filled in from their neighbours."""
    whole, (rows, columns) = np.array([[1, 0, 0], [0, 2, first_row]], float), pixels.shape[:2]
    return cv2.warpAffine(pixels[first_row::2], whole, (columns, rows), borderMode=cv2.BORDER_REPLICATE)
