"""Scores predicted landings and intercepts against true ones, by the time still to go."""

import math
from bisect import bisect_right
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ballsight.quantiles import quantile
from ballsight.sim.rally import Rally
from ballsight.tables import read_table
from ballsight_proto import BallState

LEADS_S = (0.8, 0.5, 0.3, 0.15)
AXES = {"landing": "xy", "intercept": "yz"}
CHI_SQUARED_95 = 5.991  # for two degrees of freedom


class Truth(NamedTuple):
    kind: str
    t_s: float
    place_m: tuple[float, float]  # along `AXES[kind]`


class Miss(NamedTuple):
    """Infinite where nothing was predicted."""

    distance_m: float = math.inf
    time_ms: float = math.inf
    mahalanobis_squared: float | None = None


Scene = tuple[Sequence[Truth], Sequence[BallState]]


def read_shots(path: Path) -> list[Truth]:
    names = {kind: [f"t_{kind}", *(f"{kind}_{axis}" for axis in axes)] for kind, axes in AXES.items()}
    rows = read_table(path, [name for three in names.values() for name in three])
    return [Truth(kind, row[t], (row[a], row[b])) for row in rows for kind, (t, a, b) in names.items()]


def truths_of(rally: Rally, plane_x_m: float) -> list[Truth]:
    truths = []
    for shot in rally.shots:
        if shot.contacts:
            t_s, (x_m, y_m, _) = shot.contacts[0]
            truths.append(Truth("landing", t_s, (x_m, y_m)))
        if crossing := shot.crossing(plane_x_m):
            truths.append(Truth("intercept", crossing[0], (crossing[1][1], crossing[1][2])))
    return truths


def miss(truth: Truth, state: BallState | None) -> Miss:
    guess = getattr(state.ball, truth.kind) if state and state.ball else None
    if not guess:
        return Miss()
    offset = np.array([guess.position["xyz".index(axis)] for axis in AXES[truth.kind]]) - truth.place_m
    squared = float(offset @ np.linalg.solve(guess.covariance, offset))
    return Miss(math.hypot(*offset), abs(guess.t_ns / 1e6 - truth.t_s * 1e3), squared)


def misses(scenes: Sequence[Scene], kind: str, lead_s: float) -> list[Miss]:
    """Of the newest state captured at least `lead_s` before each event."""
    found = []
    for truths, states in scenes:
        for truth in truths:
            if truth.kind == kind:
                count = bisect_right(states, (truth.t_s - lead_s) * 1e9, key=lambda state: state.t_capture_ns or 0)
                found.append(miss(truth, states[count - 1] if count else None))
    return found


def summarise(scenes: Sequence[Scene]) -> dict[str, Any]:
    summary: dict[str, Any] = {}
    squares: list[float] = []
    for kind in AXES:
        for lead_s in LEADS_S:
            if found := misses(scenes, kind, lead_s):
                squares += [one.mahalanobis_squared for one in found if one.mahalanobis_squared is not None]
                for unit, errors in (("m", [one.distance_m for one in found]), ("ms", [one.time_ms for one in found])):
                    summary[f"{kind}_{lead_s}s_{unit}"] = {
                        "median": quantile(errors, 0.5),
                        "p90": quantile(errors, 0.9),
                    }
    summary["inside_95"] = sum(square <= CHI_SQUARED_95 for square in squares) / len(squares) if squares else None
    summary["mahalanobis_squared"] = quantile(squares, 0.5) if squares else None
    return summary
