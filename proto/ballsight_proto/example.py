"""A controller that keeps up a rally with `ballsight play`. Run it with `python -m ballsight_proto.example`."""

import math
from collections.abc import Sequence
from contextlib import closing

from ballsight_proto.game import Game, Racket
from ballsight_proto.hitting import ShotDecider, sigma_m
from ballsight_proto.messages import Intercept

SPEED_M_S, HOME_M = 3.0, (2.0, 0.0, 1.0)  # of the robot's hand, and where it waits
WORTH_MOVING_M = 1.0  # a rougher prediction is not followed
RETURN_M_S, RETURN_S, RESTITUTION = (17.0, 7.0), 1.1, 0.8  # forward and up; the time that it takes; of the strings


def swing(place_m: Sequence[float], hit: Intercept) -> Racket:
    """The strings face along the change of the ball's velocity, and move fast enough to cause it."""
    wanted = RETURN_M_S[0], -hit.position[1] / RETURN_S, RETURN_M_S[1] - (hit.position[2] - 1) / RETURN_S
    change = [after - before for after, before in zip(wanted, hit.velocity, strict=True)]
    normal = [part / math.hypot(*change) for part in change]
    arriving = sum(part * speed for part, speed in zip(normal, hit.velocity, strict=True))
    speed_m_s = arriving + math.hypot(*change) / (1 + RESTITUTION)
    return Racket.model_validate({"position": place_m, "normal": normal, "velocity": [speed_m_s * n for n in normal]})


def rally(game: Game) -> None:
    decider, place_m, racket, t_ns = ShotDecider(), list(HOME_M), None, None
    while state := game.step(racket):
        assert state.t_capture_ns is not None
        step_s, t_ns = (state.t_capture_ns - (t_ns or state.t_capture_ns)) / 1e9, state.t_capture_ns
        decision, hit = decider.decide(state, t_ns), state.ball.intercept if state.ball else None
        goal_m = hit.position if hit and decision != "leave" and sigma_m(hit) < WORTH_MOVING_M else HOME_M
        share = min(1.0, SPEED_M_S * step_s / (math.dist(place_m, goal_m) + 1e-9))
        place_m = [now + share * (goal - now) for now, goal in zip(place_m, goal_m, strict=True)]
        if decision != "go":
            racket = None
        elif hit:  # otherwise the swing goes on as it was
            racket = swing(place_m, hit)


if __name__ == "__main__":
    with closing(Game()) as played:
        rally(played)
