"""The court's named points, and the file that says where they are seen."""

import math
import re
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from ballsight.common.errors import InputError
from ballsight.common.tables import read_table
from ballsight.geometry import court
from ballsight.geometry.frame import in_picture
from ballsight.geometry.optics import Calibration
from ballsight.geometry.rig import Rig
from ballsight.tools.calibrate.pose_fit import Point
from ballsight.tools.view.picking import Click, Question

EYES = {"": 0, "left": 0, "l": 0, "0": 0, "right": 1, "r": 1, "1": 1}
MAX_POINTS = 1000


def _landmarks() -> dict[str, tuple[float, float, float]]:
    """Each is the middle of the paint where two lines meet. Left and right are as the robot sees them."""
    inset_m, found = court.LINE_M / 2, {}
    singles_m, doubles_m = court.SINGLES_HALF_WIDTH_M - inset_m, court.DOUBLES_HALF_WIDTH_M - inset_m
    sides = {
        "singles-left": singles_m,
        "singles-right": -singles_m,
        "doubles-left": doubles_m,
        "doubles-right": -doubles_m,
    }
    for half, sign in (("near", -1), ("far", 1)):
        service_m, base_m = (court.NET_X_M + sign * (x_m - inset_m) for x_m in (court.SERVICE_LINE_M, court.NET_X_M))
        for side, y_m in (("left", singles_m), ("centre", 0.0), ("right", -singles_m)):
            found[f"{half}-service-{side}"] = (service_m, y_m, 0.0)
        found |= {f"{half}-baseline-{side}": (base_m, y_m, 0.0) for side, y_m in sides.items()}
    return found | {f"net-{side}": (court.NET_X_M, y_m, 0.0) for side, y_m in (sides | {"centre": 0.0}).items()}


LANDMARKS = _landmarks()
LANDMARK_QUESTION = Question(
    "Calibrate",
    "Pick a point on the map, click it in each eye, and refine it in the close-up: the middle of the paint where two "
    "lines meet. Give five or more; near ones count most.",
    list(LANDMARKS),
    eyes=2,
    places_m=LANDMARKS,
)


def as_clicks(rig: Rig, eyes: int) -> list[Click]:
    """Where the near half's points would be clicked."""
    near = {
        name: np.array(place_m) for name, place_m in LANDMARKS.items() if not name.startswith(("far", "net-singles"))
    }
    seen = {name: [rig.project(eye, place_m) for eye in range(eyes)] for name, place_m in near.items()}
    return [
        Click(name, eye, place.u_px, place.v_px)
        for name, places in seen.items()
        if all(one and in_picture(one.u_px, one.v_px, rig.width_px, rig.height_px) for one in places)
        for eye, place in enumerate(places)
        if place
    ]


def as_points(clicks: Iterable[Click]) -> list[Point]:
    return [Point(name, LANDMARKS[name], eye, (u_px, v_px)) for name, eye, u_px, v_px in clicks]


def read_points(path: Path, calibration: Calibration) -> list[Point]:
    rows, points = read_table(path, ("u", "v"), words=("point", "eye"), optional=("x", "y", "z")), list[Point]()
    if len(rows) > MAX_POINTS:
        raise InputError(f"{path} is past the limit of {MAX_POINTS} points: check the path")
    for row in rows:
        where, name = f"{path}, line {row['line']}", re.sub(r"[\s_-]+", "-", row["point"]).replace("center", "centre")
        place_m = LANDMARKS.get(name)
        if not math.isnan(row["x"] + row["y"]):
            place_m = (row["x"], row["y"], 0.0 if math.isnan(row["z"]) else row["z"])
        if not place_m or max(map(abs, place_m)) > 100:
            raise InputError(f"{where}: give x and y in metres, or one of these points: {', '.join(LANDMARKS)}")
        if row["eye"] not in EYES:
            raise InputError(f"{where}: eye is {row['eye']!r}; write left or right")
        if not (-0.5 <= row["u"] < calibration.width_px and -0.5 <= row["v"] < calibration.height_px):
            raise InputError(f"{where}: the pixel is outside an eye's picture; count u from that eye's own left edge")
        point = Point(f"{name or 'the point'} on line {row['line']}", place_m, EYES[row["eye"]], (row["u"], row["v"]))
        if any(point[1:3] == other[1:3] for other in points):
            raise InputError(f"{where}: that point is already given for this eye; remove one of the two")
        points.append(point)
    return points
