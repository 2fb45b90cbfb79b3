"""A data set in Ultralytics' YOLO layout, with each image's motion context in a folder that other tools ignore."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from ballsight.common.errors import InputError
from ballsight.common.files import read_text
from ballsight.detect.model_file import INPUTS
from ballsight.tools.label.consistency import Box
from ballsight.tools.label.descriptions import RowLayout

DESCRIPTION = """# Model-labelled by ballsight: moving balls only.
train: images/train
val: images/train
names:
  0: tennis ball
"""
_JPEG = (cv2.IMWRITE_JPEG_QUALITY, 97, cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444)


def _sibling(image: Path, folder: str, ending: str) -> Path:
    """The same place under `folder` as the image has under its nearest `images`; without one, beside it."""
    parts = list(image.parent.parts)
    if "images" in parts:
        parts[len(parts) - 1 - parts[::-1].index("images")] = folder
    return Path(*parts, image.stem + ending)


def context_paths(image: Path) -> list[Path]:
    return [_sibling(image, "context", f"-{name}.jpg") for name in INPUTS[:-1]]


def write_sample(
    folder: Path, name: str, images: Sequence[np.ndarray], boxes: Sequence[Box], size_px: Sequence[int]
) -> None:
    """`images` are the model's four inputs; `boxes` are in a picture of `size_px`."""
    path = folder / "images" / "train" / f"{name}.jpg"
    width_px, height_px = size_px
    lines = []
    for u_px, v_px, diameter_px in boxes:
        sides = np.array([u_px + 0.5, v_px + 0.5]) + [[-diameter_px / 2], [diameter_px / 2]]
        low, high = np.clip(sides / (width_px, height_px), 0, 1)
        lines.append("0 {:.6f} {:.6f} {:.6f} {:.6f}\n".format(*(low + high) / 2, *high - low))
    contents = [cv2.imencode(".jpg", image, _JPEG)[1].tobytes() for image in images] + ["".join(lines).encode()]
    for target, content in zip([*context_paths(path), path, _sibling(path, "labels", ".txt")], contents, strict=True):
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(content)


def read_boxes(image: Path, width_px: int, height_px: int, layout: RowLayout | None = None) -> np.ndarray:
    """Rows of u, v, diameter, from boxes or polygons. An image with no label file has no ball."""
    path, boxes, (ball_class, has_keypoints) = _sibling(image, "labels", ".txt"), [], layout or RowLayout()
    for line, text in enumerate(read_text(path, "label file").splitlines() if path.exists() else [], 1):
        try:
            kind, *numbers = [float(word) for word in text.split()] or [np.nan, 0, 0, 0, 0]
        except ValueError:
            numbers = []
        if len(numbers) == 5 or has_keypoints:  # the fifth is a confidence, or a track's id
            numbers = numbers[:4]
        if len(numbers) < 4 or len(numbers) % 2 or not all(-0.1 <= number <= 1.1 for number in numbers):
            raise InputError(f"{path}, line {line}: write a class, then x, y, width and height between 0 and 1")
        if ball_class is None and text.strip() and kind != 0:
            raise InputError(f"{path}, line {line}: class {kind:g} has no name; list the classes' names in data.yaml")
        if text.strip() and ball_class in (None, kind):
            points = np.reshape(numbers, (-1, 2)) * (width_px, height_px)
            centre, size = points if len(points) == 2 else ((points.min(0) + points.max(0)) / 2, np.ptp(points, axis=0))
            boxes.append((*centre, size.min()))
    return np.reshape(boxes, (-1, 3))
