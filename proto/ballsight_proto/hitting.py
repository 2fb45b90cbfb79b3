"""What a hitting controller asks of a ball: how long, how sure, where within reach, and whether to play it."""

import math
from collections.abc import Sequence
from typing import Literal, NamedTuple

from ballsight_proto.messages import Ball, BallState, Knot, Landing

STEP_NS = 5_000_000  # a ball flies 10 cm in it
LEAVE_BELOW, GO_ABOVE = 0.05, 0.9  # the probability of landing in
KNOWN_M = 0.25  # leaving is final, so it waits until the bounce is known this well
DUE_S = 0.25  # or until the intercept is this near; a ball that is still in doubt by then is played
Decision = Literal["wait", "go", "leave"]


class Reach(NamedTuple):
    knot: Knot
    covariance: list[list[float]]  # of the position at that instant, 3 by 3


def time_to_go_s(moment: Knot, now_ns: int) -> float:
    return (moment.t_ns - now_ns) / 1e9


def sigma_m(moment: Landing) -> float:
    """The standard deviation of a landing or an intercept, in the direction where it is largest."""
    (aa, ab), (_, bb) = moment.covariance
    return math.sqrt((aa + bb) / 2 + math.hypot((aa - bb) / 2, ab))


def earliest_within(
    state: BallState, centre_m: Sequence[float], reach_m: float, not_before_ns: int = 0
) -> Reach | None:
    """The first point of the ball's path that lies in this sphere. It needs an intercept, which gives the error."""
    if not ((ball := state.ball) and ball.path and (hit := ball.intercept)):
        return None
    for t_ns in range(max(not_before_ns, ball.path[0].t_ns), ball.path[-1].t_ns, STEP_NS):
        if (knot := ball.state_at(t_ns)) and math.dist(knot.position, centre_m) <= reach_m:
            break
    else:
        return None
    # The intercept's error across its plane, its error in time along the flight, and what the velocity's adds.
    first = 0 if state.health and state.health.hit_height is not None else 1
    apart_s, late_s, speeds = time_to_go_s(knot, hit.t_ns), hit.t_sigma_ns / 1e9, knot.velocity
    covariance = [
        [speeds[a] * speeds[b] * late_s**2 + hit.velocity_covariance[a][b] * apart_s**2 for b in range(3)]
        for a in range(3)
    ]
    for a, b in ((0, 0), (0, 1), (1, 0), (1, 1)):
        covariance[first + a][first + b] += hit.covariance[a][b]
    return Reach(knot, covariance)


class ShotDecider:
    """For each shot the answer only moves on: from wait to go or leave, and from go to leave."""

    def __init__(self) -> None:
        self._shot: tuple[str, int] | None = None
        self._decision: Decision = "wait"

    def decide(self, state: BallState | None, now_ns: int) -> Decision:
        """With no state to act on it is `wait`, and the shot's decision is kept for the next one."""
        if not (state and (ball := state.ball)):
            return "wait"
        if (shot := (state.run_id, ball.shot_id)) != self._shot:
            self._shot, self._decision = shot, "wait"
        if self._decision != "leave" and (now := _judge(ball, now_ns)) != "wait":
            self._decision = now
        return self._decision


def _judge(ball: Ball, now_ns: int) -> Decision:
    if ball.intercept_reason == "going_away":
        return "wait"
    due = ball.intercept and time_to_go_s(ball.intercept, now_ns) < DUE_S
    known = ball.first_bounce and sigma_m(ball.first_bounce) < KNOWN_M
    if (due or known) and ball.in_probability is not None and ball.in_probability < LEAVE_BELOW:
        return "leave"
    return "go" if due or (ball.intercept and (ball.in_probability or 0) > GO_ABOVE) else "wait"
