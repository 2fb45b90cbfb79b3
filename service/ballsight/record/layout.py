"""What a recording holds. Every message is JSON; those of a frame end with its state."""

from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field

from ballsight.camera.delay import Delay
from ballsight.camera.source import MAX_SIDE_PX
from ballsight.survey.findings import Survey

FORMAT = 1
CALIBRATION, POSE, DETECTIONS, VIDEO, REPORT, NOTE, STATE = (
    f"/ballsight/{name}" for name in ("calibration", "pose", "detections", "video", "other_camera", "note", "state")
)
NEARBY_MOTION_KEY = "unrest"  # its name in format 1
VIDEO_SCHEMA = {
    "type": "object",
    "properties": {
        "timestamp": {"type": "object", "properties": {"sec": {"type": "integer"}, "nsec": {"type": "integer"}}},
        "frame_id": {"type": "string"},
        "data": {"type": "string", "contentEncoding": "base64"},
        "format": {"type": "string"},
    },
}


class _Stored(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False, serialize_by_alias=True)


class Note(_Stored):
    """A controller's own words."""

    text: str = Field(max_length=200)


class StoredRun(_Stored):
    run_id: str
    origin: str
    clock_id: str
    device: str
    valid_for_ns: int
    delay: Delay


class Opening(_Stored):
    """The metadata record `ballsight`, under its key `opening`; its key `format` has the version."""

    settings: dict[str, Any]
    run: StoredRun
    width_px: int = Field(le=MAX_SIDE_PX)
    height_px: int = Field(le=MAX_SIDE_PX)
    fps: float = Field(gt=0)
    wall_zero_ns: int  # Unix time when the run's clock read 0


class StoredDetection(_Stored):
    eye: int = Field(ge=0, le=1)
    u_px: float
    v_px: float
    diameter_px: float = Field(gt=0)
    confidence: float = Field(gt=0)
    source: str
    sigma_px: float
    nearby_motion: float = Field(alias=NEARBY_MOTION_KEY)  # format 1 has it, and nothing reads it
    scenery: bool
    colour: str = ""


class StoredRecovery(_Stored):
    sought_px: tuple[float, float]
    found: StoredDetection


class StoredTiming(_Stored):
    fps: float = Field(gt=0)
    delay: Delay


class StoredObservation(_Stored):
    """What one frame showed: `perception.Observation`."""

    camera_moved: bool
    frozen: bool
    scene_motion: list[list[float]] | None
    detections: list[StoredDetection]
    recovered: list[StoredRecovery]
    late: list[StoredDetection]
    failed_in: str | None
    # Recordings of release 0.2 have none of these.
    checking: bool = False
    survey: Survey | None = None
    timing: StoredTiming | None = None  # where it is no longer the opening's
    # Those of release 0.3 lack these.
    shake: tuple[float, float, float, float, float, float] | None = None
    shake_sigma_px: float = Field(0.0, ge=0)
    aim: tuple[float, float, float, Annotated[float, Field(gt=0)]] | None = None  # those of release 0.4 lack it
