"""What another camera and the service tell each other: what it saw and from where, and where to look."""

from collections.abc import Sequence
from typing import Annotated

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, model_validator

from ballsight.config.settings import Metres
from ballsight.geometry.court import BALL_DIAMETER_M
from ballsight.geometry.frame import Detection, Hint
from ballsight.geometry.lens import CX, CY
from ballsight.geometry.mount import Viewpoint
from ballsight.geometry.optics import StoredCalibration
from ballsight.geometry.rig import Rig
from ballsight_proto import BallState, Knot

MAX_SIGHTINGS = 12  # for a frame; it bounds the service's time
MAX_CUE_S = 0.4  # an older prediction would miss its window
FALL_M_S2 = np.array([0, 0, -10.0])


class CameraReport(BaseModel):
    """Of one frame. It says all that is needed, so that any may be lost."""

    model_config = ConfigDict(allow_inf_nan=False)

    name: str
    origin: str
    status: Annotated[str, Field(max_length=32)]
    advice: Annotated[str, Field(max_length=300)] | None = None
    t_capture_ns: Annotated[int, Field(ge=-(2**62), le=2**62)] | None = None
    calibration: StoredCalibration | None = None
    offsets_px: tuple[float, float] = (0.0, 0.0)  # of disparity and rows, as the court's lines show them
    pose: tuple[Metres, Metres, Metres, float, float, float] | None = None
    believed: list[Detection] = Field([], max_length=2)  # its own ball in play
    detections: list[Detection] = Field([], max_length=MAX_SIGHTINGS)  # any others

    @model_validator(mode="after")
    def _is_whole(self) -> CameraReport:
        optics = self.calibration
        for one in (*self.believed, *self.detections):
            if not (optics and self.pose and self.t_capture_ns is not None):
                raise ValueError("a detection needs the camera's calibration, its pose and an instant")
            inside = 0 <= one.eye < optics.eyes and abs(one.u_px) + abs(one.v_px) < 2 * (
                optics.width_px + optics.height_px
            )
            if not (inside and min(one.diameter_px, one.confidence, one.sigma_px) > 0):
                raise ValueError("a detection is outside the picture, or has no size, confidence or error")
        return self

    @classmethod
    def of(
        cls, name: str, state: BallState, rig: Rig | None, believed: Sequence[Detection], seen: Sequence[Detection]
    ) -> CameraReport:
        others = sorted((one for one in seen if one not in believed), key=lambda one: -one.confidence)
        return cls(
            name=name,
            origin=state.origin,
            status=state.status,
            advice=state.health.advice if state.health else None,
            t_capture_ns=state.t_capture_ns,
            calibration=rig and StoredCalibration.of(rig.calibration),
            offsets_px=(rig.calibration.lenses[1] - rig.lenses[1])[[CX, CY]].tolist() if rig else (0, 0),
            pose=rig and rig.pose.tolist(),
            believed=list(believed),
            detections=others[:MAX_SIGHTINGS],
        )


def cued_hints(view: Viewpoint, cues: Sequence[Knot]) -> list[Hint]:
    hints = []
    for cue in cues:
        if view.rig and abs(ahead_s := (view.t_ns - cue.t_ns) / 1e9) < MAX_CUE_S:
            position_m = cue.position + ahead_s * (cue.velocity + ahead_s / 2 * FALL_M_S2)
            for eye in range(view.rig.eyes):
                if place := view.rig.project(eye, position_m):
                    hints.append(Hint(eye, *place[:2], BALL_DIAMETER_M * view.rig.focal_px / place.depth_m, 0.0, 0.0))
    return hints
