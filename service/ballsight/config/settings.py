"""The schema of the settings."""

import os
import re
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationInfo,
    model_validator,
)

from ballsight.config.choices import DetectorName, PredictorName

MAX_COLOURS = MAX_OTHER_CAMERAS = 8
USUAL_REBOUND_M = 1.41  # from a drop of 2.54 m
# The middle of each range that the ITF allows. A red or an orange ball is half yellow, and its colour is their blend.
BALL_PRESETS: dict[str, dict[str, Any]] = {
    "green": {"mass_kg": 0.049, "diameter_m": 0.066, "rebound_m": 1.27},
    "orange": {"mass_kg": 0.0415, "diameter_m": 0.064, "rebound_m": 1.12, "colour": "#f5b43c"},
    "red": {"mass_kg": 0.0425, "diameter_m": 0.075, "rebound_m": 0.97, "colour": "#f0823c"},
}


def _beside_settings(path: Path, info: ValidationInfo) -> Path:
    if not path.name:
        raise ValueError("give a file's name")
    return (Path(info.context).absolute() if info.context else Path()) / os.path.expanduser(path)  # noqa: PTH111, as Path's own raises on ~typo


File = Annotated[Path, Field(strict=False), AfterValidator(_beside_settings)]
Lower = BeforeValidator(lambda word: word.strip().lower() if isinstance(word, str) else word)
OneOrMore = BeforeValidator(lambda given: given if isinstance(given, list | tuple) else [given])
Upper = BeforeValidator(lambda word: word.strip().upper() if isinstance(word, str) else word)
Metres = Annotated[float, Field(ge=-100, le=100)]
Length = Annotated[float, Field(ge=0.1, le=100)]
Pair = Annotated[
    tuple[Annotated[float, Field(ge=-1e5, le=1e5)], Annotated[float, Field(ge=-1e5, le=1e5)]], Field(strict=False)
]
Colour = Annotated[str, Field(pattern="^#[0-9a-f]{6}$"), Lower]
Degrees = Annotated[float, Field(ge=-360, le=360)]
SidePx = Annotated[int, Field(ge=32, le=8192)]
FocalPx = Annotated[float, Field(ge=50, le=50_000)]
StrokeName = Annotated[Literal["drive", "lob", "serve", "out", "net", "machine"], Lower]
CameraName = Annotated[str, Field(pattern=r"^\w[\w-]{0,31}$")]


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, strict=True)


class CameraSettings(_Section):
    calibration: Annotated[tuple[File, ...], Field(strict=False, min_length=1, max_length=2), OneOrMore] | None = None
    position: Annotated[tuple[Metres, Metres, Annotated[Metres, Field(gt=0)]], Field(strict=False)] | None = None
    yaw_deg: Degrees = 0.0
    pitch_deg: Degrees = 0.0
    roll_deg: Degrees = 0.0
    serial: int | None = Field(None, ge=1)
    images: Annotated[Literal["raw", "rectified"], Lower] | None = None
    relative_to: Annotated[Literal["court", "base"], Lower] | None = None
    row_time_us: float | None = Field(None, ge=0, le=200)
    resolution: Annotated[Literal["HD2K", "HD1200", "HD1080", "HD720", "SVGA", "VGA"], Upper] | None = None
    size_px: Annotated[tuple[SidePx, SidePx], Field(strict=False)] | None = None
    fps: float | None = Field(None, ge=1, le=1000)
    exposure_us: float | None = Field(None, gt=0, le=66_000)
    gain: float | None = Field(None, ge=0, le=100)
    capture_delay_ms: float | None = Field(None, ge=0, le=1000)
    capture_delay_sigma_ms: float = Field(2.0, ge=0, le=100)
    capture_delay_fps: int | None = Field(None, ge=1, le=1000)

    @model_validator(mode="before")
    @classmethod
    def _without_retired_keys(cls, keys: Any) -> Any:
        return {name: value for name, value in keys.items() if name != "gpu_images"} if isinstance(keys, dict) else keys


def _source_beside_settings(source: str, info: ValidationInfo) -> str:
    if re.fullmatch(r"zed(:\d+)?|sim|\d+|\w+://.*", source):
        return source
    if (whole := _beside_settings(Path(source), info)).exists():
        return str(whole)
    return ",".join(str(_beside_settings(Path(eye), info)) for eye in source.split(","))


class OtherCameraSettings(CameraSettings):
    source: Annotated[str, AfterValidator(_source_beside_settings)] | None = None
    focal_px: FocalPx | None = None

    @property
    def is_remote(self) -> bool:
        return bool(self.source and self.source.startswith(("tcp://", "ipc://")))


class InterceptSettings(_Section):
    plane_x: Metres = 2.0
    height: float | None = Field(None, ge=0.1, le=4)

    @model_validator(mode="after")
    def _one_of_two(self) -> InterceptSettings:
        if self.height is not None and "plane_x" in self.model_fields_set:
            raise ValueError("give plane_x or height, not both")
        return self


class CourtSettings(_Section):
    surface: Annotated[Literal["hard", "clay", "grass"], Lower] = "hard"
    doubles: bool = False
    net: bool = True
    lines: bool = True
    wall_x: Metres | None = None


class BallSettings(_Section):
    preset: Annotated[Literal["yellow", "green", "orange", "red"], Lower] = "yellow"
    colour: Colour | None = None
    mass_kg: float = Field(0.0577, ge=0.02, le=0.2)
    diameter_m: float = Field(0.066, ge=0.03, le=0.12)
    drag_coefficient: float = Field(0.55, ge=0.2, le=1.2)
    rebound_m: float = Field(USUAL_REBOUND_M, ge=0.5, le=2.0)

    @model_validator(mode="before")
    @classmethod
    def _from_preset(cls, keys: Any) -> Any:
        return BALL_PRESETS.get(str(keys.get("preset")).strip().lower(), {}) | keys if isinstance(keys, dict) else keys


class AirSettings(_Section):
    density_kg_m3: float = Field(1.21, ge=0.5, le=1.6)


class DetectorSettings(_Section):
    name: Annotated[DetectorName, Lower] = "yolobr"
    model: File | None = None
    ftoc: bool = True
    differencing: bool = True
    colours: Annotated[tuple[Colour, ...], Field(strict=False, min_length=1, max_length=MAX_COLOURS)] = ("#b4cd46",)
    verify: bool = False
    verifier: File | None = None


class PredictorSettings(_Section):
    name: Annotated[PredictorName, Lower] = "flight"
    trials: File | None = None


class OneCameraSettings(_Section):
    focal_px: FocalPx


class WallSettings(_Section):
    corners_px: Annotated[tuple[Pair, Pair, Pair, Pair], Field(strict=False)]
    size_m: Annotated[tuple[Length, Length], Field(strict=False)]
    zones: dict[str, Annotated[tuple[Metres, Metres, Metres, Metres], Field(strict=False)]] = Field({}, max_length=32)
    rally_gap_s: float = Field(4.0, gt=0)

    @model_validator(mode="after")
    def _is_in_order(self) -> WallSettings:
        corners = [complex(*corner) for corner in self.corners_px]
        sides = [corners[n] - corners[n - 1] for n in range(4)]
        clockwise = all((sides[n - 1].conjugate() * sides[n]).imag > 0 for n in range(4))
        down = sides[2] - sides[0]  # a wall's sides stay upright, from whatever angle it is seen
        if not (clockwise and down.imag > abs(down.real)):
            raise ValueError("give the corners in the order top left, top right, bottom right, bottom left")
        if not all(left < right and bottom < top for left, bottom, right, top in self.zones.values()):
            raise ValueError("give each zone as left, bottom, right, top")
        return self


class BaseSettings(_Section):
    pose_endpoint: str = "tcp://127.0.0.1:5556"
    position_sigma_m: float = Field(0.02, ge=0, le=0.5)
    angle_sigma_deg: float = Field(0.2, ge=0, le=5)
    clock_sigma_ms: float = Field(4.0, ge=0, le=50)


class NetworkSettings(_Section):
    keys: File | None = None
    open: bool = False
    side_port: int | None = Field(None, ge=1, le=65535)

    @model_validator(mode="after")
    def _one_of_two(self) -> NetworkSettings:
        if self.keys and self.open:
            raise ValueError("give keys or open, not both")
        return self


class ServiceSettings(_Section):
    restart_after_s: float = Field(10.0, ge=1, le=600)


class SimSettings(_Section):
    strokes: Annotated[tuple[StrokeName, ...], Field(strict=False, min_length=1, max_length=100), OneOrMore] = (
        "drive",
    )
    shake_px: float = Field(0.0, ge=0, le=5)
    flicker: float = Field(0.0, ge=0, le=0.5)
    rain_per_s: float = Field(0.0, ge=0, le=100)
    racket_radius_m: float = Field(0.13, ge=0.01, le=1)
    racket_endpoint: str = "tcp://127.0.0.1:5557"
    truth_endpoint: str = "tcp://127.0.0.1:5558"


class Settings(_Section):
    camera: CameraSettings = CameraSettings()
    other_cameras: dict[CameraName, OtherCameraSettings] = Field({}, max_length=MAX_OTHER_CAMERAS)
    intercept: InterceptSettings = InterceptSettings()
    court: CourtSettings = CourtSettings()
    ball: BallSettings = BallSettings()
    air: AirSettings = AirSettings()
    detector: DetectorSettings = DetectorSettings()
    predictor: PredictorSettings = PredictorSettings()
    one_camera: OneCameraSettings | None = None
    wall: WallSettings | None = None
    base: BaseSettings | None = None
    network: NetworkSettings = NetworkSettings()
    service: ServiceSettings = ServiceSettings()
    sim: SimSettings = SimSettings()

    def files(self) -> list[Path]:
        """Those that the settings name."""
        sections = [*(section for _, section in self if isinstance(section, _Section)), *self.other_cameras.values()]
        values = [value for section in sections for _, value in section]
        return [
            one for value in values for one in (value if isinstance(value, tuple) else [value]) if isinstance(one, Path)
        ]

    def for_camera(self, name: str) -> Settings:
        """As the process of that other camera has them: it stands still, and only finds balls."""
        other = self.other_cameras[name]
        keys = other.model_dump(exclude_unset=True, exclude={"source", "focal_px"})
        one_camera = OneCameraSettings(focal_px=other.focal_px) if other.focal_px else None
        shared = {name: getattr(self, name) for name in ("intercept", "court", "ball", "air", "detector", "service")}
        return Settings(camera=CameraSettings(**keys), one_camera=one_camera, **shared)

    def with_keys(self, section: str, **keys: Any) -> Settings:
        return self.model_copy(update={section: getattr(self, section).model_copy(update=keys)})


SECTIONS: dict[str, Any] = {
    name: (*get_args(field.annotation), field.annotation)[0] for name, field in Settings.model_fields.items()
} | {"other_cameras": OtherCameraSettings}
