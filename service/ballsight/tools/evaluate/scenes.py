"""Scores predicted landings and intercepts against true ones, by the time still to go."""

import math
from bisect import bisect_right
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ballsight.common.quantiles import quantile
from ballsight.common.tables import read_table
from ballsight.sim.rally import Rally
from ballsight_proto import BallState

LEADS_S = (0.8, 0.5, 0.3, 0.15)
AFTER_HIT_S = (0.2, 0.4)
AXES = {"landing": "xy", "intercept": "yz"}
CHI_SQUARED_95 = 5.991  # for two degrees of freedom
# A landing is expected from this long after the hit until this long before the bounce.
EXPECTED_AFTER_S, EXPECTED_UNTIL_S = 0.15, 0.05
# A landing is confidently wrong if it is off by more than both of these.
WRONG_M, WRONG_SIGMAS = 0.3, 5.0


class Truth(NamedTuple):
    kind: str
    t_s: float
    place_m: tuple[float, float]  # along `AXES[kind]`
    t_hit_s: float = math.nan  # when the shot was struck, if that is known
    axes: str = ""  # if they are others


class Miss(NamedTuple):
    """Infinite where nothing was predicted."""

    distance_m: float = math.inf
    time_ms: float = math.inf
    mahalanobis_squared: float | None = None


Scene = tuple[Sequence[Truth], Sequence[BallState]]


def read_shots(path: Path) -> list[Truth]:
    names = {kind: [f"t_{kind}", *(f"{kind}_{axis}" for axis in axes)] for kind, axes in AXES.items()}
    rows = read_table(path, [name for three in names.values() for name in three], optional=("t_start",))
    return [Truth(kind, row[t], (row[a], row[b]), row["t_start"]) for row in rows for kind, (t, a, b) in names.items()]


def truths_of(rally: Rally, plane_x_m: float) -> list[Truth]:
    truths = []
    for shot in rally.shots:
        if shot.contacts:
            t_s, (x_m, y_m, _) = shot.contacts[0]
            truths.append(Truth("landing", t_s, (x_m, y_m), shot.t_start_s))
        if crossing := shot.crossing(plane_x_m):
            truths.append(Truth("intercept", crossing[0], (crossing[1][1], crossing[1][2]), shot.t_start_s))
    return truths


def miss(truth: Truth, state: BallState | None) -> Miss:
    guess = getattr(state.ball, truth.kind) if state and state.ball else None
    if not guess:
        return Miss()
    offset = np.array([guess.position["xyz".index(axis)] for axis in truth.axes or AXES[truth.kind]]) - truth.place_m
    squared = float(offset @ np.linalg.solve(guess.covariance, offset))
    return Miss(math.hypot(*offset), abs(guess.t_ns / 1e6 - truth.t_s * 1e3), squared)


def _count_until(states: Sequence[BallState], t_s: float) -> int:
    return bisect_right(states, t_s * 1e9, key=lambda state: state.t_capture_ns or 0)


def _miss_at(truth: Truth, states: Sequence[BallState], t_s: float) -> Miss:
    """Of the newest state captured by then. Before the hit, any prediction is about another shot."""
    count = _count_until(states, t_s)
    return Miss() if t_s <= truth.t_hit_s or not count else miss(truth, states[count - 1])


def _of_kind(scenes: Sequence[Scene], kind: str) -> list[tuple[Truth, Sequence[BallState]]]:
    return [(truth, states) for truths, states in scenes for truth in truths if truth.kind == kind]


def misses(scenes: Sequence[Scene], kind: str, lead_s: float) -> list[Miss]:
    """`lead_s` before each event."""
    return [_miss_at(truth, states, truth.t_s - lead_s) for truth, states in _of_kind(scenes, kind)]


def _misses_after_hit(scenes: Sequence[Scene], kind: str, age_s: float) -> list[Miss]:
    timed = [(truth, states) for truth, states in _of_kind(scenes, kind) if truth.t_hit_s + age_s < truth.t_s]
    return [_miss_at(truth, states, truth.t_hit_s + age_s) for truth, states in timed]


def _trust(scenes: Sequence[Scene]) -> dict[str, float]:
    """The shares of the frames between hit and bounce that have a landing, and a confidently wrong one."""
    found = []
    for truth, states in _of_kind(scenes, "landing"):
        if not math.isnan(truth.t_hit_s):
            span_s = truth.t_hit_s + EXPECTED_AFTER_S, truth.t_s - EXPECTED_UNTIL_S
            first, last = (_count_until(states, t_s) for t_s in span_s)
            found += [miss(truth, state) for state in states[first:last]]
    answers = [(one.distance_m, one.mahalanobis_squared) for one in found if one.mahalanobis_squared is not None]
    wrong = sum(distance_m > WRONG_M and squared > WRONG_SIGMAS**2 for distance_m, squared in answers)
    return {"answered": len(answers) / len(found), "confidently_wrong": wrong / len(found)} if found else {}


def misses_by_instant(scenes: Sequence[Scene]) -> dict[str, list[Miss]]:
    found: dict[str, list[Miss]] = {}
    for kind in AXES:
        found |= {f"{kind}_{lead_s}s": misses(scenes, kind, lead_s) for lead_s in LEADS_S}
        found |= {f"{kind}_hit+{age_s}s": _misses_after_hit(scenes, kind, age_s) for age_s in AFTER_HIT_S}
    return found


def summarise_misses(by_instant: dict[str, list[Miss]]) -> dict[str, Any]:
    summary: dict[str, Any] = {}
    squares: list[float] = []
    for name, found in by_instant.items():
        squares += [one.mahalanobis_squared for one in found if one.mahalanobis_squared is not None]
        for unit, errors in (("m", [one.distance_m for one in found]), ("ms", [one.time_ms for one in found])):
            if errors:
                summary[f"{name}_{unit}"] = {"median": quantile(errors, 0.5), "p90": quantile(errors, 0.9)}
    summary["inside_95"] = sum(square <= CHI_SQUARED_95 for square in squares) / len(squares) if squares else None
    return summary | {"mahalanobis_squared": quantile(squares, 0.5) if squares else None}


def summarise(scenes: Sequence[Scene]) -> dict[str, Any]:
    return summarise_misses(misses_by_instant(scenes)) | _trust(scenes)
