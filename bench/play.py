"""Lets the example controller play the stepped simulator, and counts its returns and the balls that it leaves.

Usage: play.py SEED SHOTS [STROKE ...]
"""

import sys
import threading
from contextlib import closing

import numpy as np

from ballsight.app.options import Options
from ballsight.app.playing import Terms, play
from ballsight.app.service import Outputs
from ballsight.common.process import set_up_process
from ballsight.config.settings_file import checked
from ballsight.publish.game_link import GameLink
from ballsight.publish.publisher import Publisher
from ballsight.publish.sockets import PRIVATE_ENDPOINT
from ballsight_proto import ShotDecider, earliest_within
from ballsight_proto.example import rally
from ballsight_proto.game import Game

CLEARLY_OUT_M, REACH_M, CHI_SQUARED_95 = 0.3, 0.6, 7.815


class WatchedGame(Game):
    """Notes what the helpers said of each shot, beside the truth."""

    def __init__(self, *endpoints):
        super().__init__(*endpoints)
        self.decider, self.left, self.reaches, self.truths = ShotDecider(), set(), [], []

    def step(self, racket):
        if (state := super().step(racket)) and self.truth:
            self.truths += [(self.truth.t_ns, *self.truth.position)] if self.truth.position else []
            ball, number = state.ball, len(self.results) + 1
            if self.decider.decide(state, state.t_capture_ns) == "leave" and ball.velocity[0] < 0:
                self.left |= {number} if self.truth.position and self.truth.position[0] > 2 else set()
            if ball and ball.intercept and 0.3 < (ball.intercept.t_ns - state.t_capture_ns) / 1e9 < 0.32:
                self.reaches += filter(None, [earliest_within(state, ball.intercept.position, REACH_M)])
        return state


def main():
    set_up_process()
    seed, shots, strokes = int(sys.argv[1]), int(sys.argv[2]), sys.argv[3:] or ["drive"]
    endpoints = dict.fromkeys(("racket_endpoint", "truth_endpoint"), PRIVATE_ENDPOINT)
    settings = checked({"sim": {"strokes": strokes} | endpoints})
    with closing(Publisher(PRIVATE_ENDPOINT)) as publisher, closing(GameLink(settings)) as link:
        threading.Thread(target=rally, args=[game := WatchedGame(*link.endpoints)], daemon=True).start()
        moments = play(Terms(seed, shots, stepped=True), settings, Options(device="cpu"), Outputs(), publisher, link)
        results = [moment.result for moment in moments if moment.result]
    good = [one for one in results if (one.inside_by_m or 0) > 0]
    for stroke in sorted({one.stroke for one in good}):
        outcomes = [one.outcome for one in good if one.stroke == stroke]
        print(f"{stroke}: returned {outcomes.count('returned')} of {len(outcomes)}, mishit {outcomes.count('mishit')}")
    out = [one for one in results if (one.inside_by_m or 0) < -CLEARLY_OUT_M]
    for name, group in (("good shots", good), (f"shots over {CLEARLY_OUT_M} m out", out)):
        print(f"{name}: decided to leave {sum(one.shot in game.left for one in group)} of {len(group)}", end="; ")
        print(f"touched {sum(one.outcome != 'untouched' for one in group)}")
    times_ns, *axes_m = np.array(game.truths).T
    misses_m = [[np.interp(k.t_ns, times_ns, axis) for axis in axes_m] - np.array(k.position) for k, _ in game.reaches]
    squares = [miss @ np.linalg.solve(one.covariance, miss) for miss, one in zip(misses_m, game.reaches, strict=True)]
    print(
        f"earliest_within: {np.mean(np.less(squares, CHI_SQUARED_95)):.0%} of {len(squares)} inside the 95 % ellipsoid"
    )


if __name__ == "__main__":
    main()
