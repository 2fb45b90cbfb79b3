"""The message. Vectors are in the court frame, in SI units; instants are nanoseconds; unknown is None."""

import math
from bisect import bisect_right
from operator import attrgetter
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, field_validator

Vector2 = tuple[float, float]
Vector3 = tuple[float, float, float]
Vector6 = tuple[float, float, float, float, float, float]
Matrix6 = tuple[Vector6, Vector6, Vector6, Vector6, Vector6, Vector6]
Metres = Annotated[float, Field(ge=-100, le=100)]
_INSTANT = attrgetter("t_ns")


class Message(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False, serialize_by_alias=True, validate_by_name=True)


class Knot(Message):
    """The ball at one instant."""

    t_ns: int
    position: Vector3
    velocity: Vector3


class Landing(Knot):
    """The next ground contact, with the arriving velocity. `covariance` is over x and y."""

    t_sigma_ns: int
    covariance: tuple[Vector2, Vector2]


class Intercept(Landing):
    """Where the robot can hit. `covariance` is over y and z for a plane, x and y for a height."""

    bounces_before: int
    spin: Vector3
    velocity_covariance: tuple[Vector3, Vector3, Vector3]


class PixelKnot(Message):
    """Where one camera will see the ball."""

    t_ns: int
    pixel: Vector2


class Apex(Message):
    """The highest point after the shot's first bounce."""

    t_ns: int
    position: Vector3


class Ball(Message):
    id: int
    shot_id: int
    bounces_since_hit: int | None = None
    source: str
    t_measured_ns: int
    pixel: Vector2 | None = None
    diameter_px: float | None = None
    confidence: float | None = None
    position: Vector3 | None = None
    velocity: Vector3 | None = None
    spin: Vector3 | None = None
    covariance: Matrix6 | None = None
    landing: Landing | None = None
    first_bounce: Landing | None = None
    intercept: Intercept | None = None
    intercept_reason: str | None = None
    is_in: bool | None = None
    in_probability: float | None = None
    net_clearance_m: float | None = None
    apex: Apex | None = None
    path: tuple[Knot, ...] | None = None
    pixel_path: tuple[PixelKnot, ...] | None = None
    colour: str | None = None
    is_serve: bool | None = None

    def state_at(self, t_ns: int) -> Knot | None:
        """The ball at `t_ns`, by cubic Hermite interpolation; None outside its path."""
        if not self.path or len(self.path) < 2 or not self.path[0].t_ns <= t_ns <= self.path[-1].t_ns:
            return None
        index = min(bisect_right(self.path, t_ns, key=_INSTANT), len(self.path) - 1)
        before, after = self.path[index - 1], self.path[index]
        if t_ns == after.t_ns:
            return after
        span_s, elapsed_s = (after.t_ns - before.t_ns) / 1e9, (t_ns - before.t_ns) / 1e9
        position, velocity = [], []
        for p0, v0, p1, v1 in zip(before.position, before.velocity, after.position, after.velocity, strict=True):
            mean = (p1 - p0) / span_s
            square, cube = (3 * mean - 2 * v0 - v1) / span_s, (v0 + v1 - 2 * mean) / span_s**2
            position.append(p0 + elapsed_s * (v0 + elapsed_s * (square + elapsed_s * cube)))
            velocity.append(v0 + elapsed_s * (2 * square + 3 * elapsed_s * cube))
        return Knot.model_validate({"t_ns": t_ns, "position": position, "velocity": velocity})


class Event(Message):
    """A `hit`, `bounce`, `net`, `wall` or `lost`. Repeated for a second under the same `id`."""

    id: int
    kind: str
    ball_id: int
    t_ns: int
    position: Vector3 | None = None
    pixel: Vector2 | None = None
    wall_position: Vector2 | None = None
    speed: float | None = None


class CameraHealth(Message):
    """Of another camera than the main one. Its sightings are used only while `status` is `ok`."""

    status: str
    heard: bool
    advice: str | None = None
    delay_ms: float | None = None
    time_offset_ms: float
    turn_deg: float
    disparity_offset_px: float


class Health(Message):
    device: str
    frames_dropped: int
    disparity_offset_px: float | None = None
    disparity_offset_sigma_px: float | None = None
    warnings: tuple[str, ...] = ()
    capture_delay: str | None = None
    capture_delay_ms: float | None = None
    poses_dropped: dict[str, int] = {}
    advice: str | None = None
    row_offset_px: float | None = None
    pose_checked_by: str | None = None
    pose_correction_m: float | None = None
    pose_correction_deg: float | None = None
    cameras: dict[str, CameraHealth] = {}
    landing_error_m: float | None = None
    plane_x: float | None = None
    hit_height: float | None = None
    takes_poses: bool | None = None


class BallState(Message):
    """One frame's answer, ball or no ball."""

    schema_version: Literal[1] = Field(1, alias="schema")
    run_id: str
    seq: int
    origin: str
    clock_id: str
    frame: int | None
    t_capture_ns: int | None
    t_arrival_ns: int | None = None
    t_publish_ns: int | None = None
    valid_for_ns: int
    status: str
    ball: Ball | None = None
    others: tuple[Ball, ...] = ()
    events: tuple[Event, ...] = ()
    health: Health | None = None
    side_port: int | None = None


class BasePose(Message):
    """Where the robot's base is: court from base. `covariance` is over position, then turns about the court's axes."""

    t_ns: int = Field(ge=-(2**62), le=2**62)
    position: tuple[Metres, Metres, Metres]
    quaternion_xyzw: tuple[float, float, float, float]
    covariance: Matrix6 | None = None
    plane_x: Metres | None = None

    @field_validator("quaternion_xyzw")
    @classmethod
    def _is_a_rotation(cls, quaternion: tuple[float, ...]) -> tuple[float, ...]:
        if abs(math.hypot(*quaternion) - 1) > 0.01:
            raise ValueError("its length must be 1")
        return quaternion

    @field_validator("covariance")
    @classmethod
    def _has_variances(cls, covariance: Matrix6 | None) -> Matrix6 | None:
        if covariance and any(covariance[axis][axis] < 0 for axis in range(6)):
            raise ValueError("a variance is negative")
        return covariance
