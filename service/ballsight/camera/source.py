"""What every source offers."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from ballsight.calibration import Calibration
from ballsight.camera.pool import FramePool
from ballsight.errors import InputError
from ballsight.frame import Frame

MIN_SIDE_PX, MAX_SIDE_PX = 32, 8192
MAX_AGE_NS = 1_000_000_000  # a live frame's stamp that is older is not believed
DELAY_FRAMES = 2.25  # Stereolabs puts a USB camera's delay at 2 to 3 frames; 30 to 45 ms at 60 fps


@dataclass(frozen=True)
class Fault:
    """No usable frame this time; `status` is what to publish."""

    status: str


class Source(ABC):
    origin = "replay"
    fps: float
    width_px: int  # of the whole picture, both eyes
    height_px: int
    calibration: Calibration | None = None
    frame_count: int | None = None
    capture_delay_ns = 0
    warnings: tuple[str, ...] = ()
    pool: FramePool | None = None

    @abstractmethod
    def read(self) -> Frame | Fault | None:
        """The next frame, or None at the end. A live source stamps it by the host's monotonic clock."""

    def close(self) -> None:  # noqa: B027
        """Release the camera or file."""

    def _set_size(self, width_px: int, height_px: int) -> None:
        if min(width_px, height_px) < MIN_SIDE_PX or max(width_px, height_px) > MAX_SIDE_PX:
            limit = f"{MIN_SIDE_PX} to {MAX_SIDE_PX} px a side"
            raise InputError(f"frames of {width_px}x{height_px} are outside the limit of {limit}: resize them")
        self.width_px, self.height_px = width_px, height_px

    def _new_image(self) -> np.ndarray:
        if not self.pool or self.pool.shape[:2] != (self.height_px, self.width_px):
            self.pool = FramePool(self.height_px, self.width_px)
        return self.pool.take()

    def _periods_between(self, t_last_ns: int | None, t_ns: int) -> int:
        """How far a camera's frame index moves on, so that drops leave gaps; 1 for its first frame."""
        return max(1, round((t_ns - (t_last_ns or t_ns)) * self.fps / 1e9))

    def _set_delay(self, capture_delay_ms: float | None) -> None:
        delay_s = DELAY_FRAMES / self.fps if capture_delay_ms is None else capture_delay_ms / 1e3
        self.capture_delay_ns = round(delay_s * 1e9)
