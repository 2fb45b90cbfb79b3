"""A slow computer gives up some of the search for new balls, and puts off work on whole pictures."""

import numpy as np

from ballsight.app.pace import Headroom
from ballsight.detect.history import History
from ballsight.sim.filming import SimSource
from ballsight.sim.rally import drives
from helpers import landing_misses_m, make_pipeline

PERIOD_NS = 20_000_000


class Computer:
    """Stands in for the clock, and for a pipeline whose search takes `search_ms`."""

    def __init__(self):
        self.now_ns, self.search_ms, self.hurries = 0, 0, []
        self._headroom = Headroom(1e9 / PERIOD_NS, lambda: self.now_ns)

    def settle(self, *, hurry):
        self.hurries.append(hurry)
        self.now_ns += 0 if hurry else self.search_ms * 10**6

    def run(self, frames, search_ms, answer_ms=3, paced=True):
        self.search_ms, self.hurries = search_ms, []
        for _ in range(frames):
            self._headroom.settle(self, self.now_ns - answer_ms * 10**6 if paced else None)
        return "".join("h" if hurry else "s" for hurry in self.hurries)


def test_the_search_is_left_out_only_while_it_would_delay_the_next_frame():
    computer = Computer()
    assert computer.run(6, search_ms=15) == "ssssss"
    assert computer.run(6, search_ms=15, answer_ms=8) == "hhshhs"
    assert computer.run(7, search_ms=30) == "shhshhs"
    assert computer.run(15, search_ms=5).endswith("ssssss")
    assert computer.run(6, search_ms=30, paced=False) == "ssssss"


def test_shots_are_followed_on_a_computer_that_is_always_in_a_hurry():
    source = SimSource(drives(3, 2))
    pipeline, states = make_pipeline(source), []
    headroom = Headroom(source.fps, lambda: 10**9)
    for frame in source.frames():
        states.append(pipeline.step(frame, source.state))
        headroom.settle(pipeline, 0)
    assert pipeline.frames_hurried > 0.6 * len(states)
    assert max(landing_misses_m(states, source.rally.shots)) < 0.25


def test_earlier_images_follow_the_scene_whichever_boxes_were_asked_for():
    scene = np.random.default_rng(0).integers(0, 256, (80, 160, 3), np.uint8)
    history, box = History(scene, 2), np.s_[20:60, 20:60]
    for index, (right_px, down_px) in enumerate([(3, -2), (0, 0), (-3, 2), (4, 1), (2, 2), (0, 0), (0, 0)]):
        scene = np.roll(scene, (down_px, right_px), (0, 1))
        history.push(scene, (right_px, down_px))
        if index % 3:
            history.fill(box)
            assert all((image[box] == scene[box]).all() for image in history.images)
    history.fill()
    assert all((image[12:-12, 12:-12] == scene[12:-12, 12:-12]).all() for image in history.images)
