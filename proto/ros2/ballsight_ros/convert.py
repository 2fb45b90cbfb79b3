"""Between ballsight's messages and the fields of standard ROS ones. It imports nothing of ROS."""

from collections.abc import Sequence
from typing import Any

from ballsight_proto import Ball, BasePose, Knot, Landing

TOPICS = {
    "ball": "nav_msgs/msg/Odometry",
    "landing": "geometry_msgs/msg/PoseWithCovarianceStamped",
    "first_bounce": "geometry_msgs/msg/PoseWithCovarianceStamped",
    "intercept": "geometry_msgs/msg/PoseWithCovarianceStamped",
    "path": "nav_msgs/msg/Path",
    "status": "diagnostic_msgs/msg/DiagnosticStatus",
}
Fields = dict[str, Any]


def _header(t_ns: int, frame_id: str) -> Fields:
    return {"stamp": dict(zip(("sec", "nanosec"), divmod(t_ns, 10**9), strict=True)), "frame_id": frame_id}


def _xyz(vector: Sequence[float]) -> Fields:
    return dict(zip("xyz", vector, strict=True))


def _pose(position: Sequence[float]) -> Fields:
    return {"position": _xyz(position), "orientation": {"x": 0.0, "y": 0.0, "z": 0.0, "w": 1.0}}


def _covariance(block: Sequence[Sequence[float]], first: int = 0) -> list[float]:
    """ROS's flat 6x6, with `block` on its diagonal from axis `first`."""
    flat = [0.0] * 36
    for row, values in enumerate(block, first):
        flat[6 * row + first : 6 * row + first + len(values)] = values
    return flat


def _moment(moment: Landing, first_axis: int, frame_id: str) -> Fields:
    pose = {"pose": _pose(moment.position), "covariance": _covariance(moment.covariance, first_axis)}
    return {"header": _header(moment.t_ns, frame_id), "pose": pose}


def _stamped(knot: Knot, frame_id: str) -> Fields:
    return {"header": _header(knot.t_ns, frame_id), "pose": _pose(knot.position)}


def ball_fields(ball: Ball, t_ns: int, frame_id: str, *, hits_at_height: bool) -> dict[str, Fields]:
    """By topic. A landing or intercept is stamped with the instant at which it will happen."""
    if not (ball.position and ball.velocity and ball.spin and ball.covariance):
        return {}
    place, speed = [row[:3] for row in ball.covariance[:3]], [row[3:] for row in ball.covariance[3:]]
    twist = {"linear": _xyz(ball.velocity), "angular": _xyz(ball.spin)}
    fields: dict[str, Fields] = {
        "ball": {
            "header": _header(t_ns, frame_id),
            "child_frame_id": "ball",  # its axes are the court's
            "pose": {"pose": _pose(ball.position), "covariance": _covariance(place)},
            "twist": {"twist": twist, "covariance": _covariance(speed)},
        },
        "path": {"header": _header(t_ns, frame_id), "poses": [_stamped(knot, frame_id) for knot in ball.path or ()]},
    }
    if ball.landing:
        fields["landing"] = _moment(ball.landing, 0, frame_id)
    if ball.first_bounce:
        fields["first_bounce"] = _moment(ball.first_bounce, 0, frame_id)
    if ball.intercept:
        fields["intercept"] = _moment(ball.intercept, 0 if hits_at_height else 1, frame_id)
    return fields


def status_fields(objection: str | None) -> Fields:
    level, message = (b"\x01", objection) if objection else (b"\x00", "tracking")
    return {"level": level, "name": "ballsight", "message": message, "hardware_id": "", "values": []}


def base_pose(stamp: Any, place: Any, turn: Any, covariance: Sequence[float], plane_x: float | None) -> BasePose:
    return BasePose(
        t_ns=stamp.sec * 10**9 + stamp.nanosec,
        position=(place.x, place.y, place.z),
        quaternion_xyzw=(turn.x, turn.y, turn.z, turn.w),
        covariance=[list(covariance[row : row + 6]) for row in range(0, len(covariance), 6)] or None,
        plane_x=plane_x,
    )
