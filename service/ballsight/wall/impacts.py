"""A practice's impacts, as rows of a table."""

import csv
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from ballsight.config.settings import WallSettings
from ballsight_proto import Event


class Impact(NamedTuple):
    impact: int
    rally: int
    time_s: float
    u_px: float
    v_px: float
    x_m: float
    y_m: float
    zone: str | None
    speed_m_s: float | None
    court_x_m: float | None
    court_y_m: float | None
    court_z_m: float | None


def zones_at(wall: WallSettings, x_m: float, y_m: float) -> list[str]:
    return [
        name for name, (left, low, right, high) in wall.zones.items() if left <= x_m <= right and low <= y_m <= high
    ]


def impacts_of(events: Iterable[Event], t_first_ns: int, wall: WallSettings) -> list[Impact]:
    impacts: list[Impact] = []
    for event in events:
        if event.pixel and event.wall_position:
            t_s, (x_m, y_m) = (event.t_ns - t_first_ns) / 1e9, event.wall_position
            rally = impacts[-1].rally + (t_s > impacts[-1].time_s + wall.rally_gap_s) if impacts else 1
            inside = iter(zones_at(wall, x_m, y_m))
            court_m = event.position or (None, None, None)
            impacts.append(
                Impact(len(impacts) + 1, rally, t_s, *event.pixel, x_m, y_m, next(inside, None), event.speed, *court_m)
            )
    return impacts


def _cell(value: object) -> object:
    if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")):
        return "'" + value  # or a spreadsheet would run it
    return round(value, 3) if isinstance(value, float) else value


def write_csv(impacts: Sequence[Impact], source: str, path: Path) -> None:
    with path.open("w", encoding="utf-8", errors="replace", newline="") as file:
        # With text quoted, no separator that a spreadsheet chooses can split a formula out of it.
        table = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
        table.writerows([(*Impact._fields, "source"), *([*map(_cell, (*impact, source))] for impact in impacts)])
