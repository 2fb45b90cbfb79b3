"""The frame loop of a simulated match. Each picture depends on the controller's answer to the last."""

import logging
import math
import time
from collections.abc import Iterator
from contextlib import ExitStack
from typing import NamedTuple

from ballsight.app.assembly import assemble
from ballsight.app.options import Options
from ballsight.app.service import Outputs, start_watchers
from ballsight.common.errors import InputError
from ballsight.config.settings import Settings
from ballsight.geometry.frame import Frame
from ballsight.geometry.rig import Rig
from ballsight.publish.game_link import GameLink
from ballsight.publish.publisher import Publisher
from ballsight.sim.match import Match
from ballsight.sim.match_filming import MatchSim
from ballsight_proto import BallState
from ballsight_proto.game import ShotResult, TrueState

log = logging.getLogger(__name__)


class Terms(NamedTuple):
    seed: int = 0
    shots: int | None = None
    stepped: bool = False


class Moment(NamedTuple):
    frame: Frame
    state: BallState
    rig: Rig | None
    result: ShotResult | None  # of a shot that has just ended


def play(
    terms: Terms, settings: Settings, options: Options, outputs: Outputs, publisher: Publisher, link: GameLink
) -> Iterator[Moment]:
    if settings.base or settings.one_camera or settings.other_cameras:
        raise InputError("play simulates one fixed stereo camera: remove [base], [one_camera] and [other_cameras]")
    match = Match(settings.sim.strokes, terms.seed, terms.shots, settings.sim.racket_radius_m)
    source = MatchSim(match, settings, terms.seed)
    settings = settings.model_copy(update={"camera": source.camera})
    pipeline = assemble(source, settings, options.device, options.search, real_time=not terms.stepped)
    with ExitStack() as stack:
        watchers = start_watchers(stack, outputs, source, settings, pipeline, publisher, 0)
        log.info("waiting for a controller on %s", link.endpoints[0])
        link.racket(wait=True)
        index, t_zero_ns, result = 0, 0 if terms.stepped else time.monotonic_ns(), None
        while not match.is_over(t_s := index / source.fps):
            t_ns = t_zero_ns + round(1e9 * t_s)
            if not terms.stepped:
                time.sleep(max(0, t_ns - time.monotonic_ns()) / 1e9)
            # The picture's last rows are exposed up to half a period later.
            match.advance(t_s + 0.5 / source.fps, link.racket(wait=terms.stepped))
            frame = source.film(index, t_ns, None if terms.stepped else time.monotonic_ns())
            state, ball_m = publisher.send(pipeline.step(frame, source.state)), match.ball_at(t_s)
            position_m = None if ball_m is None else ball_m.tolist()
            link.answer(state, TrueState(t_ns=t_ns, position=position_m, result=match.result))
            pipeline.settle()
            for watch in watchers:  # a recording is played by its instants of publishing
                watch(frame, state.model_copy(update={"t_publish_ns": t_ns}) if terms.stepped else state)
            yield Moment(frame, state, pipeline.rig, None if match.result is result else match.result)
            due = 0 if terms.stepped else math.floor((time.monotonic_ns() - t_zero_ns) / 1e9 * source.fps)
            index, result = max(index + 1, due), match.result
