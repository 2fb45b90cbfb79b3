"""What every source offers."""

import itertools
import logging
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ballsight.camera.delay import Delay
from ballsight.common.errors import InputError
from ballsight.common.pool import FramePool
from ballsight.geometry.frame import Frame
from ballsight.geometry.optics import Calibration
from ballsight.geometry.reports import CameraReport
from ballsight_proto import BasePose

log = logging.getLogger(__name__)

MIN_SIDE_PX, MAX_SIDE_PX = 32, 8192
MAX_AGE_NS = 1_000_000_000  # a live frame's stamp that is older is not believed
VALID_FRAMES = 3  # a state outlasts two dropped frames
MAX_FAULTS = 20  # a camera that gives more, and no frame between them, is broken


@dataclass(frozen=True)
class Fault:
    """No usable frame this time; `status` is what to publish."""

    status: str
    poses: tuple[BasePose, ...] = ()


class SourceState(NamedTuple):
    """What a message says of its source, as that is now."""

    fps: float
    delay: Delay = Delay()
    warnings: tuple[str, ...] = ()
    poses_dropped: Mapping[str, int] = {}  # by reason, before they reached the pipeline

    @property
    def valid_for_ns(self) -> int:
        return self.delay.ns + round(VALID_FRAMES * 1e9 / self.fps)


def check_size(width_px: int, height_px: int) -> None:
    if min(width_px, height_px) < MIN_SIDE_PX or max(width_px, height_px) > MAX_SIDE_PX:
        limit = f"{MIN_SIDE_PX} to {MAX_SIDE_PX} px a side"
        raise InputError(f"frames of {width_px}x{height_px} are outside the limit of {limit}: resize them")


class Source(ABC):
    origin = "replay"
    fps: float
    width_px: int  # of the whole picture, both eyes
    height_px: int
    calibration: Calibration | None = None
    frame_count: int | None = None
    knows_rate = True
    delay = Delay()
    warnings: tuple[str, ...] = ()
    pool: FramePool | None = None
    t_read_s = 0.0  # when a read last returned, on the monotonic clock

    @property
    def real_time(self) -> bool:
        """Whether it sets its own pace, and cannot be made to wait."""
        return self.origin == "live"

    @abstractmethod
    def read(self) -> Frame | Fault | None:
        """The next frame, or None at the end. A live source stamps it by the host's monotonic clock."""

    @property
    def state(self) -> SourceState:
        return SourceState(self.fps, self.delay, self.warnings)

    def frames(self) -> Iterator[Frame]:
        """Every usable frame, read on the caller's own thread."""
        faults = 0
        for item in iter(self.read, None):
            if isinstance(item, Frame):
                faults = 0
                yield item
            elif (faults := faults + 1) > MAX_FAULTS:
                raise InputError(f"the camera gives no usable frames ({item.status}): run ballsight doctor")

    def require_rate(self) -> None:
        if not self.knows_rate:
            raise InputError(
                "a folder does not say how quickly its pictures were taken, and 3D needs that: set camera.fps"
            )

    def still(self, first: int = 0, count: int = 1) -> np.ndarray:
        """One picture: the median of `count` frames, which has less noise and nobody walking through."""
        images = [frame.image.copy() for frame in itertools.islice(self.frames(), first, first + count)]
        if not images:
            raise InputError(f"the source has no frame {first}: give a whole recording, or an earlier frame")
        return np.sort(images, axis=0)[len(images) // 2].copy()

    def reports_until(self, index: int) -> list[CameraReport]:
        """A recording also holds what the other cameras sent. Each report is given once, with this frame or later."""
        return []

    def follow(self, poses: tuple[BasePose, ...]) -> None:
        """A simulated camera rides on the base; a real one needs no telling."""

    def warn(self, name: str, text: str) -> None:
        """Logs it once, and names it in every message until it is ended."""
        if name not in self.warnings:
            self.warnings = (*self.warnings, name)
            log.warning("%s", text)

    def end_warning(self, name: str) -> None:
        self.warnings = tuple(other for other in self.warnings if other != name)

    def record_svo(self, path: Path) -> None:
        raise InputError("only a ZED opened through its SDK records SVO2: use --record-frames video")

    def exposure_us(self) -> float | None:
        return None

    def up(self) -> np.ndarray | None:
        """The vertical in the left camera's axes, pointing up or down, if it has an IMU and stands still."""
        return None

    def close(self) -> None:
        """Release the camera or file."""

    def _set_size(self, width_px: int, height_px: int) -> None:
        check_size(width_px, height_px)
        self.width_px, self.height_px = width_px, height_px

    def _new_image(self) -> np.ndarray:
        if not self.pool or self.pool.shape[:2] != (self.height_px, self.width_px):
            self.pool = FramePool(self.height_px, self.width_px)
        return self.pool.take()

    def _periods_between(self, t_last_ns: int | None, t_ns: int) -> int:
        """How far a camera's frame index moves on, so that drops leave gaps; 1 for its first frame."""
        return max(1, round((t_ns - (t_last_ns or t_ns)) * self.fps / 1e9))
