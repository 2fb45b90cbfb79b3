"""Cuts a run's states into shots, and scores each one's predictions against what was then seen."""

import math
from bisect import bisect_right
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ballsight.geometry.court import NET_X_M
from ballsight.tools.evaluate.scenes import Miss, Scene, Truth, misses, misses_by_instant, summarise_misses
from ballsight_proto import Ball, BallState, Event, sigma_m

LEADS_S = np.arange(1, 21) / 20
OVER_NS = 1_500_000_000  # events come late, and a ball may be out of play for a while
HIT_WITHIN_NS, EVENT_SLACK_NS = 400_000_000, 100_000_000
SEEN_WITHIN_NS = 80_000_000  # a crossing counts as seen if the ball was measured so shortly before it
MIN_SIGHTINGS = 15  # a ball that was seen less often was only glimpsed, and is mostly some other thing
SPEED_KNOWN = 0.08  # the largest standard deviation, as a share
NET_DROP_M = 0.5  # a ball that comes down this near the net has fallen from it
KMH_PER_M_S, RPM_PER_RAD_S = 3.6, 30 / math.pi


@dataclass
class ScoredShot:
    span_ns: tuple[int, int]  # of publishing
    time_s: float  # into the session
    coming: bool
    speed_kmh: float
    spin_rpm: float | None  # topspin is positive
    bounce_m: tuple[float, ...] | None
    is_in: bool | None
    remark: str
    by_lead: dict[str, list[Miss]]  # for each kind of prediction, at `LEADS_S`
    by_instant: dict[str, list[Miss]]
    sigmas_m: list[float | None]  # of the landing, at `LEADS_S`
    number: int = 0  # these two are given once all shots are in
    notes: list[str] = field(default_factory=list)

    @property
    def error_m(self) -> float | None:
        found = self.by_instant.get("landing_0.3s")
        return found[0].distance_m if found else None


class ShotLog:
    """Give it every state in order, and then `finish`. It keeps the states of the last few shots only."""

    def __init__(self) -> None:
        self.shots: list[ScoredShot] = []
        self._open: dict[int, list[BallState]] = {}
        self._events: dict[int, Event] = {}
        self._t_first_ns: int | None = None

    def note(self, state: BallState) -> None:
        if (t_ns := state.t_capture_ns) is not None:
            self._t_first_ns = t_ns if self._t_first_ns is None else self._t_first_ns
            self._events |= {event.id: event for event in state.events}
            if (ball := state.ball) and ball.position:
                self._open.setdefault(ball.shot_id, []).append(state)
            self._close_until(t_ns - OVER_NS)

    def finish(self, notes: list[tuple[float, str]]) -> None:
        """A note goes to the last shot that came toward the robot, since its swing starts another."""
        self._close_until(2**63)
        self.shots.sort(key=lambda shot: shot.time_s)
        for number, shot in enumerate(self.shots, 1):
            shot.number = number
        coming = [shot for shot in self.shots if shot.coming]
        for t_s, text in notes:
            if count := bisect_right(coming, t_s, key=lambda shot: shot.time_s):
                coming[count - 1].notes.append(text)

    def _close_until(self, t_ns: int) -> None:
        for shot_id in [key for key, shot in self._open.items() if (shot[-1].t_capture_ns or 0) < t_ns]:
            states = self._open.pop(shot_id)
            if _is_a_shot(balls := [state.ball for state in states if state.ball]):
                self.shots.append(self._score(states, balls))
            oldest_ns = min([t_ns, *(one[0].t_capture_ns or 0 for one in self._open.values())])
            self._events = {key: one for key, one in self._events.items() if one.t_ns > oldest_ns - OVER_NS}

    def _score(self, states: list[BallState], balls: list[Ball]) -> ScoredShot:
        t_from_ns, t_to_ns = states[0].t_capture_ns or 0, states[-1].t_capture_ns or 0
        own = [one for one in self._events.values() if one.ball_id == balls[0].id and one.position]
        hits_ns = [one.t_ns for one in own if one.kind == "hit" and abs(one.t_ns - t_from_ns) < HIT_WITHIN_NS]
        t_hit_s = max(hits_ns) / 1e9 if hits_ns else math.nan
        during = [one for one in own if t_from_ns < one.t_ns < t_to_ns + EVENT_SLACK_NS]
        bounce = min((one for one in during if one.kind == "bounce"), key=lambda one: one.t_ns, default=None)
        netted = any(one.kind == "net" for one in during) or bool(bounce and _is_at_the_net(bounce))
        bounce = None if netted else bounce
        truths = list(filter(None, [_crossing(states, t_hit_s)]))
        if bounce and bounce.position:
            truths.append(Truth("landing", bounce.t_ns / 1e9, bounce.position[:2], t_hit_s))
        scenes: list[Scene] = [(truths, states)]
        flying = [
            one
            for one, state in zip(balls, states, strict=True)
            if not bounce or (state.t_capture_ns or 0) < bounce.t_ns
        ] or balls
        return ScoredShot(
            span_ns=(states[0].t_publish_ns or t_from_ns, states[-1].t_publish_ns or t_to_ns),
            time_s=(t_from_ns - (self._t_first_ns or 0)) / 1e9,
            coming=_is_coming(balls),
            speed_kmh=KMH_PER_M_S * math.hypot(*next(filter(_has_known_speed, flying), flying[-1]).velocity or ()),
            spin_rpm=_topspin_rpm(flying[-1]),
            bounce_m=bounce.position if bounce else None,
            is_in=next((one.is_in for one in reversed(balls) if one.is_in is not None), None),
            remark=_remark(balls, bounce, netted),
            by_lead={one.kind: [misses(scenes, one.kind, lead_s)[0] for lead_s in LEADS_S.tolist()] for one in truths},
            by_instant=misses_by_instant(scenes),
            sigmas_m=[_sigma_at(states, bounce.t_ns - lead_s * 1e9) for lead_s in LEADS_S.tolist()] if bounce else [],
        )


def _is_a_shot(balls: list[Ball]) -> bool:
    return len({ball.t_measured_ns for ball in balls}) >= MIN_SIGHTINGS


def _is_at_the_net(bounce: Event) -> bool:
    return bool(bounce.position and abs(bounce.position[0] - NET_X_M) < NET_DROP_M)


def _is_coming(balls: list[Ball]) -> bool:
    return (balls[-1].position or (0,))[0] < (balls[0].position or (0,))[0]


def _has_known_speed(ball: Ball) -> bool:
    variance = sum(ball.covariance[axis][axis] for axis in (3, 4, 5)) if ball.covariance else math.inf
    return variance < (SPEED_KNOWN * math.hypot(*ball.velocity or ())) ** 2


def _topspin_rpm(ball: Ball) -> float | None:
    if not (ball.spin and ball.velocity):
        return None
    (wx, wy, _), (vx, vy, _) = ball.spin, ball.velocity
    return RPM_PER_RAD_S * (wy * vx - wx * vy) / (math.hypot(vx, vy) or 1)


def _sigma_at(states: list[BallState], t_ns: float) -> float | None:
    ball = next((state.ball for state in reversed(states) if (state.t_capture_ns or 0) <= t_ns), None)
    return sigma_m(ball.landing) if ball and ball.landing else None


def _crossing(states: list[BallState], t_hit_s: float) -> Truth | None:
    """Where the ball met the hitting plane or height, unless that was changed during the shot."""
    targets = {(state.health.plane_x, state.health.hit_height) for state in states if state.health}
    ball = next((state.ball for state in reversed(states) if state.ball and state.ball.intercept), None)
    if len(targets) > 1 or not (ball and (hit := ball.intercept)) or hit.t_ns - ball.t_measured_ns > SEEN_WITHIN_NS:
        return None
    at_height = any(height for _, height in targets)
    return Truth(
        "intercept", hit.t_ns / 1e9, hit.position[:2] if at_height else hit.position[1:], t_hit_s, "xy" * at_height
    )


def _remark(balls: list[Ball], bounce: Event | None, netted: bool) -> str:
    unseen = sum(ball.source == "coast" for ball in balls) / len(balls)
    remarks = {
        "serve": balls[-1].is_serve,
        "met the net": netted,
        "no bounce was seen": not (bounce or netted),
        f"unseen in {unseen:.0%} of its frames": unseen > 0.3,
        "no intercept": _is_coming(balls) and not any(ball.intercept for ball in balls),
    }
    return ", ".join(text for text, applies in remarks.items() if applies)


def figures_of(shots: list[ScoredShot]) -> dict[str, Any]:
    pooled: dict[str, list[Miss]] = {}
    for shot in shots:
        for name, found in shot.by_instant.items():
            pooled.setdefault(name, []).extend(found)
    return {"shots": len(shots), "bounces": sum(bool(shot.bounce_m) for shot in shots)} | summarise_misses(pooled)
