"""A rally that answers: the opponent plays, a controller's racket may return, and the opponent plays that back."""

import math
from collections.abc import Sequence

import numpy as np

from ballsight.geometry import court
from ballsight.sim.opponent import Shot, play_shot, with_net
from ballsight.sim.physics import RADIUS_M, TICK_S, Trajectory, fly
from ballsight.sim.rally import PAUSE_S
from ballsight_proto.game import Racket, ShotResult

RESTITUTION = 0.8
FRESH_BALL = ("serve", "machine")
GONE_X_M = -1.0  # behind the camera
ANSWER_X_M, ANSWER_HEIGHT_M = 24.5, 1.0  # the opponent hits a ball that has bounced, once it is this far or this low


class Match:
    def __init__(self, strokes: Sequence[str], seed: int, count: int | None, racket_radius_m: float) -> None:
        self._strokes, self._seed, self._count, self._radius_m = strokes, seed, count, racket_radius_m
        self.flights: tuple[Trajectory, ...] = ()
        self.result: ShotResult | None = None
        self._number, self._t_s = 0, 0.0
        self._coming: Shot | None = None
        self._play_next(2 * PAUSE_S)

    def ball_at(self, t_s: float) -> np.ndarray | None:
        return next((at for flight in self.flights if (at := flight.at(t_s)) is not None), None)

    def is_over(self, t_s: float) -> bool:
        return not self._coming and t_s > self.flights[-1].t_end_s + PAUSE_S

    def advance(self, t_s: float, racket: Racket | None) -> None:
        """The racket holds its state from the last call's instant until this one."""
        t_from_s, self._t_s = self._t_s, t_s
        if not (shot := self._coming):
            return
        flight = shot.flights[0]
        if racket and (returned := self._hit(flight, racket, t_from_s, t_s)):
            self.flights = (*self.flights[: -len(shot.flights)], flight.until(returned.t_start_s), *with_net(returned))
            x_m, y_m, _ = returned.contacts[0][1].tolist()
            good = self.flights[-1] is returned and court.NET_X_M < x_m < court.LENGTH_M + RADIUS_M
            good &= abs(y_m) < court.SINGLES_HALF_WIDTH_M + RADIUS_M
            self._finish(shot, "returned" if good else "mishit", returned if good else None)
        elif t_s >= shot.flights[-1].t_end_s:
            self._finish(shot, "untouched", None)

    def _hit(self, flight: Trajectory, racket: Racket, t_from_s: float, t_s: float) -> Trajectory | None:
        """The strings are a disc that has no friction."""
        first, last = (max(0, math.floor((t - flight.t_start_s) / TICK_S)) for t in (t_from_s, t_s))
        path_m = flight.positions_m[first : last + 1] - racket.position
        normal = np.array(racket.normal) / math.hypot(*racket.normal)
        above_m = path_m @ normal
        for tick in np.flatnonzero(above_m[:-1] * above_m[1:] < 0).tolist():
            step_m, part = path_m[tick + 1] - path_m[tick], above_m[tick] / (above_m[tick] - above_m[tick + 1])
            if np.linalg.norm(at_m := path_m[tick] + part * step_m) <= self._radius_m:
                velocity_m_s = step_m / TICK_S
                velocity_m_s -= (1 + RESTITUTION) * ((velocity_m_s - racket.velocity) @ normal) * normal
                return fly(flight.t_start_s + (first + tick + part) * TICK_S, at_m + racket.position, velocity_m_s)
        return None

    def _finish(self, shot: Shot, outcome: str, returned: Trajectory | None) -> None:
        self.result = ShotResult(shot=self._number, stroke=shot.stroke, outcome=outcome, inside_by_m=shot.inside_by_m)
        self._coming = None
        if self._number != self._count:
            self._play_next(self.flights[-1].t_end_s + PAUSE_S, returned)

    def _play_next(self, t_fresh_s: float, returned: Trajectory | None = None) -> None:
        self._number += 1
        rng, shot = np.random.default_rng((self._seed, self._number)), None
        stroke = str(rng.choice(self._strokes))
        if returned and stroke not in FRESH_BALL:
            t_s, start_m = _answer_at(returned)
            if shot := play_shot(rng, t_s, stroke, start_m):
                self.flights = (*self.flights[:-1], returned.until(t_s))
        shot = shot or play_shot(rng, t_fresh_s, stroke)
        assert shot
        if gone := shot.flights[0].crossing(GONE_X_M):
            shot = shot._replace(flights=(shot.flights[0].until(gone[0]),))
        self._coming = shot
        self.flights = (*(flight for flight in self.flights if flight.t_end_s > self._t_s - PAUSE_S), *shot.flights)


def _answer_at(returned: Trajectory) -> tuple[float, np.ndarray]:
    first = math.ceil((returned.contacts[0][0] - returned.t_start_s) / TICK_S)
    (x_m, _, z_m), falling = returned.positions_m[first:-1].T, np.diff(returned.positions_m[first:, 2]) < 0
    tick = first + int(np.argmax((x_m > ANSWER_X_M) | (falling & (z_m < ANSWER_HEIGHT_M))))
    return returned.t_start_s + tick * TICK_S, returned.positions_m[tick]


def in_words(result: ShotResult) -> str:
    margin_m = result.inside_by_m
    where = "in the net" if margin_m is None else f"{abs(margin_m):.2f} m {'in' if margin_m > 0 else 'out'}"
    return f"shot {result.shot}: {result.stroke}, {where}, {result.outcome}"
