"""A folder of images, in the natural order of their names."""

import re
from pathlib import Path

import cv2
import numpy as np

from ballsight.camera.source import MAX_SIDE_PX, Source
from ballsight.common.errors import InputError
from ballsight.geometry.frame import Frame

SUFFIXES = {".bmp", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp"}
DEFAULT_FPS = 30.0


def images_in(folder: Path) -> list[Path]:
    """Sorted so that frame2 comes before frame10."""
    paths = [path for path in folder.iterdir() if path.suffix.lower() in SUFFIXES and not path.name.startswith(".")]
    return sorted(paths, key=lambda path: re.sub(r"\d+", lambda digits: digits[0].zfill(24), path.name.lower()))


class ImageSource(Source):
    def __init__(self, folder: Path, fps: float | None) -> None:
        self._paths = images_in(folder)
        if not self._paths:
            raise InputError(f"the folder {folder} holds no images: give one with PNG or JPEG files")
        self.fps, self.frame_count = fps or DEFAULT_FPS, len(self._paths)
        self.knows_rate = fps is not None
        self._set_size(*load_image(self._paths[0]).shape[1::-1])
        self._queue = enumerate(self._paths)

    def read(self) -> Frame | None:
        index, path = next(self._queue, (0, None))
        if path is None:
            return None
        image = load_image(path)
        if image.shape[:2] != (self.height_px, self.width_px):
            raise InputError(f"{path} is not {self.width_px}x{self.height_px} like the first image: move it away")
        return Frame(image, index, round(index * 1e9 / self.fps), None, self.calibration)


def load_image(path: Path) -> np.ndarray:
    try:
        image = cv2.imread(str(path))
    except cv2.error as error:  # from its header alone
        raise InputError(f"{path} is past the limit of {MAX_SIDE_PX} px a side: resize it") from error
    if image is None:
        raise InputError(f"{path} cannot be read as an image: replace it or move it away")
    return image
