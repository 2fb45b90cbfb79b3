"""A stereo pair's lenses, and how its eyes sit to each other."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from ballsight.geometry.lens import centred_lens

USUAL_BASELINE_M = 1.0  # few pairs are wider, and a board's square is the unit of many calibration tools


@dataclass(frozen=True, eq=False)
class Calibration:
    """Camera axes are OpenCV's: x right, y down, z forward."""

    width_px: int  # of one eye
    height_px: int
    lenses: tuple[np.ndarray, np.ndarray]
    right_from_left: np.ndarray  # a point in the right eye is right_from_left @ point + translation_m
    translation_m: np.ndarray
    row_time_us: float = 0.0
    serial: int | None = None
    rectified: bool = False
    eyes: int = 2  # a single camera has its lens twice, and no use for the second

    @classmethod
    def of_one_eye(cls, focal_px: float, width_px: int, height_px: int) -> Calibration:
        lens = centred_lens(focal_px, width_px, height_px)
        return cls(width_px, height_px, (lens, lens), np.eye(3), np.array([-1.0, 0, 0]), eyes=1)

    @property
    def images(self) -> str:
        """As the setting `camera.images` names them."""
        return "rectified" if self.rectified else "raw"


_Row = tuple[float, float, float]
_Lens = Annotated[list[float], Field(min_length=16, max_length=16)]


class StoredCalibration(BaseModel):
    """As a recording or another camera gives it."""

    model_config = ConfigDict(allow_inf_nan=False)

    width_px: int
    height_px: int
    lenses: tuple[_Lens, _Lens]
    right_from_left: tuple[_Row, _Row, _Row]
    translation_m: _Row
    row_time_us: float
    serial: int | None
    rectified: bool
    eyes: Literal[1, 2] = 2

    @classmethod
    def of(cls, calibration: Calibration) -> StoredCalibration:
        return cls.model_validate({name: np.asarray(value).tolist() for name, value in vars(calibration).items()})

    def restored(self) -> Calibration:
        (left, right), rotation = np.array(self.lenses), np.array(self.right_from_left)
        arrays: dict[str, Any] = {
            "lenses": (left, right),
            "right_from_left": rotation,
            "translation_m": np.array(self.translation_m),
        }
        return Calibration(**dict(self) | arrays)
