"""Every predictor on the same points: how far it puts the ball, at the true instant of landing, from the true place."""

import math
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import flights
import numpy as np
from matplotlib.figure import Figure

from ballsight.app.options import Options
from ballsight.app.playback import Playback
from ballsight.common.quantiles import quantile
from ballsight.config.choices import PREDICTORS
from ballsight.config.settings_file import load_settings
from ballsight.geometry.frame import LEFT
from ballsight.geometry.rig import Rig
from ballsight.methods.prediction import ThrowPoint, measured_point
from ballsight.methods.predictors import maker
from ballsight.sim.ideal import detections_of, track_ideally
from ballsight.sim.physics import RADIUS_M
from ballsight.tools.evaluate.scenes import Truth, read_shots, truths_of
from ballsight_proto import Ball

COUNTS = (5, 10, 15, 20, 25, 30, 35, 40)
SHOWN = (10, 20, 30, 40)

LEARNING_THROWS = 10


class Throw(NamedTuple):
    points: list[ThrowPoint]
    own_m: list[np.ndarray | None]  # the flight model's answer after each point
    stored: np.ndarray  # as `ballsight trials` would keep it
    t_landing_s: float
    landing: np.ndarray


def _throws(
    steps: list[tuple[int, Ball | None, list]], truths: list[Truth], rig: Rig, *, pixels: bool
) -> Iterator[Throw]:
    for truth in (truth for truth in truths if truth.kind == "landing"):
        t_ns, landing_m = round(truth.t_s * 1e9), np.array([*truth.place_m, RADIUS_M])
        shot_id = next((ball.shot_id for t, ball, _ in reversed(steps) if t < t_ns and ball), None)
        own = [(t, ball, seen) for t, ball, seen in steps if ball and ball.shot_id == shot_id and len(seen) == 2]
        if not (own and (place := rig.project(LEFT, landing_m))):
            continue
        points = [measured_point((t - own[0][0]) / 1e9, seen, None if pixels else rig) for t, _, seen in own]
        stored = [(p.t_s, *(p.place if pixels else ball.position)) for p, (_, ball, _) in zip(points, own, strict=True)]
        answers = [(knot := ball.state_at(t_ns)) and np.array(knot.position) for _, ball, _ in own]
        if pixels:
            answers = [
                None if a is None or not (p := rig.project(LEFT, a)) else np.array([p.u_px, -p.v_px]) for a in answers
            ]
        landing = np.array([place.u_px, -place.v_px]) if pixels else landing_m
        yield Throw(points, answers, np.array(stored), (t_ns - own[0][0]) / 1e9, landing)


def _measured_flights(path: Path) -> list[Throw]:
    throws = []
    for rally in flights.rallies(path, 10**6):  # as one session, which the filter learns from
        seen = list(detections_of(rally, flights.RIG))
        states = track_ideally(rally, flights.RIG, flights.SETTINGS, seen)
        steps = [(state.t_capture_ns, state.ball, pair) for state, pair in zip(states, seen, strict=True)]
        throws += _throws(steps, truths_of(rally, flights.PLANE_X_M), flights.RIG, pixels=False)
    return throws[LEARNING_THROWS:]


def _scenes(data: Path) -> tuple[list[list[Throw]], list[list[Throw]]]:
    both = [], []
    for scene in sorted(path.parent for path in data.glob("scenes/*/shots.csv")):
        name, steps = str(scene / "video.mp4"), []
        with closing(Playback(name, load_settings(scene / "config.toml"), Options(device="cpu"))) as playback:
            pipeline = playback.pipeline
            steps += [(frame.t_capture_ns, state.ball, pipeline.measured(state.ball)) for frame, state in playback]
        for pixels, groups in enumerate(both):
            groups.append(list(_throws(steps, read_shots(scene / "shots.csv"), pipeline.rig, pixels=bool(pixels))))
    return both


def _errors(name: str, groups: list[list[Throw]]) -> list[float]:
    """The median after each count of points. A throw's library is the rest of its group."""
    errors = {count: [] for count in COUNTS}
    for group in groups:
        for throw in group:
            others = [other.stored for other in group if other is not throw]
            predictor = None if name == "flight" else maker(name, lambda others=others: others)()
            for count, point in enumerate(throw.points[: COUNTS[-1]], 1):
                if predictor:
                    predictor.add(point)
                if count in errors and point.t_s < throw.t_landing_s:
                    guess = predictor.ahead(np.array([throw.t_landing_s]))[0] if predictor else throw.own_m[count - 1]
                    errors[count].append(math.inf if guess is None else math.dist(guess, throw.landing))
    return [quantile(values, 0.5) for values in errors.values()]


def scores(data: Path, models: Path) -> Iterator[tuple]:
    in_metres, in_pixels = _scenes(data)
    sets = {"Measured flights (m)": [_measured_flights(next(data.glob("flights/*/flights.csv")))]}
    sets |= {"Scenes (m)": in_metres, "Scenes, left eye (px)": in_pixels}
    medians = {title: {name: _errors(name, groups) for name in PREDICTORS} for title, groups in sets.items()}
    yield "Predictor", *(f"{title}, {sum(map(len, groups))} throws" for title, groups in sets.items())
    for name in PREDICTORS:
        yield (
            name,
            *(
                " / ".join(f"{table[name][COUNTS.index(n)]:.{2 if '(m)' in t else 0}f}" for n in SHOWN)
                for t, table in medians.items()
            ),
        )
    figure = Figure(figsize=(11, 3.6), layout="constrained")
    for axes, (title, table) in zip(figure.subplots(1, 3), medians.items(), strict=True):
        for name, errors in table.items():
            axes.plot(COUNTS, errors, "o-", markersize=3, label=name)
        axes.set(title=title, xlabel="points seen, at 60 a second", ylabel="median error at the landing", yscale="log")
        axes.yaxis.set_major_formatter("{x:g}")
        axes.grid(alpha=0.3)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside right upper")
    figure.savefig(models / "predictors.png", dpi=90)
