import math
import statistics
import tempfile
import threading
from argparse import Namespace
from contextlib import closing
from pathlib import Path

import cv2

from ballsight.app.assembly import assemble
from ballsight.app.live import serve
from ballsight.app.options import Options
from ballsight.app.playing import Terms, play
from ballsight.app.service import Outputs
from ballsight.common.files import replacing, require_suffix
from ballsight.config.settings import Settings
from ballsight.publish.game_link import GameLink
from ballsight.publish.publisher import Publisher
from ballsight.publish.sockets import PRIVATE_ENDPOINT
from ballsight.sim.filming import SimSource
from ballsight.sim.match import in_words
from ballsight.sim.physics import Trajectory
from ballsight.sim.rally import drives
from ballsight.tools.view.overlay import Overlay
from ballsight_proto import BallState, Subscriber, time_to_go_s
from ballsight_proto.example import rally
from ballsight_proto.game import Game

LEAD_S, RALLY_SHOTS = 0.3, 3


def main(arguments: Namespace) -> int:
    require_suffix(arguments.picture, (".jpg", ".jpeg"))
    print("Rendering a court and warming up. The first start also compiles, which takes a minute or two.", flush=True)
    with (
        closing(Publisher(PRIVATE_ENDPOINT)) as publisher,
        Subscriber(publisher.endpoint, accept=["sim"]) as subscriber,
    ):
        source = SimSource(drives(arguments.seed))
        pipeline = assemble(source, Settings(camera=source.camera), arguments.device, arguments.search, real_time=True)
        print(f"Each shot as a subscriber on {publisher.endpoint} had it, {LEAD_S} s before the bounce:\n")
        print("shot  predicted x, y (m)  true x, y (m)  miss (m)  time error (ms)", flush=True)
        shots, misses_m = list(source.rally.shots), list[float]()
        held: BallState | None = None
        for sent in serve(source, pipeline, publisher):
            while shots and (sent.frame or 0) / source.fps > shots[0].contacts[0][0] - LEAD_S:
                misses_m.append(_compare(len(misses_m) + 1, held, shots.pop(0), source.fps))
            held = subscriber.latest(0.01)
    print(f"\nMedian miss: {statistics.median(misses_m):.3f} m over {len(misses_m)} simulated shots.")
    _rally(arguments)
    return 0 if min(misses_m) < math.inf else 1


def _rally(arguments: Namespace) -> None:
    print("\nNow the example controller plays against the simulator:\n", flush=True)
    settings, picture = (
        Settings().with_keys("sim", racket_endpoint=PRIVATE_ENDPOINT, truth_endpoint=PRIVATE_ENDPOINT),
        None,
    )
    with closing(Publisher(PRIVATE_ENDPOINT)) as publisher, closing(GameLink(settings)) as link:
        threading.Thread(target=rally, args=[Game(*link.endpoints)], daemon=True).start()
        overlay, terms = Overlay(), Terms(arguments.seed, RALLY_SHOTS, stepped=True)
        for frame, state, rig, result in play(terms, settings, Options.of(arguments), Outputs(), publisher, link):
            landing = (ball := state.ball) and ball.intercept and not ball.bounces_since_hit and ball.landing
            if landing and time_to_go_s(landing, frame.t_capture_ns) > LEAD_S:
                picture = overlay.draw(frame.image, state, rig)
            if result:
                print(in_words(result), flush=True)
    if picture is not None:
        path = arguments.picture or Path(tempfile.mkdtemp(prefix="ballsight-")) / "rally.jpg"
        with replacing(path) as partial:
            partial.write_bytes(cv2.imencode(".jpg", picture)[1].tobytes())
        print(f"\n{path} shows what the tracker saw.")
    print("Next, run `ballsight play`, and in another terminal `python -m ballsight_proto.example`: docs/simulator.md.")


def _compare(number: int, state: BallState | None, shot: Trajectory, fps: float) -> float:
    t_landing_s, (x_m, y_m, _) = shot.contacts[0]
    if not (state and state.ball and state.ball.landing and state.frame and state.t_capture_ns):
        print(f"{number:4d}  {'none':>18s}  {x_m:6.2f} {y_m:6.2f}", flush=True)
        return math.inf
    landing = state.ball.landing
    miss_m = math.dist(landing.position[:2], (x_m, y_m))
    late_ms = (landing.t_ns - state.t_capture_ns) / 1e6 - (t_landing_s - state.frame / fps) * 1e3
    guess = "{:11.2f} {:6.2f}".format(*landing.position)
    print(f"{number:4d}  {guess}  {x_m:6.2f} {y_m:6.2f}  {miss_m:8.3f}  {late_ms:+15.1f}", flush=True)
    return miss_m
