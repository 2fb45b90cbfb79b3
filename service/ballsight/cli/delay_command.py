import itertools
import logging
import time
from argparse import Namespace
from collections.abc import Iterator
from contextlib import ExitStack, closing

from ballsight.app.opening import open_source
from ballsight.camera.feeds import Reader, in_order, newest
from ballsight.camera.pose_file import PoseFile
from ballsight.common.errors import InputError
from ballsight.config.checks import check_pose_frame
from ballsight.config.settings_file import load_settings, write_settings
from ballsight.geometry.frame import Frame
from ballsight.geometry.rig import Rig
from ballsight.publish.publisher import Publisher
from ballsight.tools.calibrate.lag import find_delay, picture_steps
from ballsight_proto import BasePose

log = logging.getLogger(__name__)

MIN_SIGMA_MS = 0.5


def main(arguments: Namespace) -> None:
    settings = load_settings(arguments.config)
    if not settings.base:
        raise InputError("the delay is measured against the base's poses: add [base] to the settings")
    check_pose_frame(settings)
    poses = PoseFile(arguments.poses) if arguments.poses else []
    source, settings = open_source(arguments.source, settings, endless=not poses)
    with ExitStack() as stack:
        reader = stack.enter_context(closing(Reader(source)))
        if not source.calibration:
            raise InputError("the delay needs the lens: set camera.calibration")
        source.require_rate()
        if source.real_time == bool(poses):
            raise InputError("a recording needs --poses, and a camera takes them from base.pose_endpoint")
        rig = Rig.from_settings(source.calibration, settings.camera)
        publisher = stack.enter_context(closing(Publisher(arguments.endpoint, settings))) if source.real_time else None

        sent: list[BasePose] = []

        def recorded() -> Iterator[Frame]:
            t_end_ns = None
            for frame in in_order(reader):
                if frame.t_capture_ns > (t_end_ns := t_end_ns or frame.t_capture_ns + arguments.duration * 1e9):
                    return
                yield frame

        def live(publisher: Publisher) -> Iterator[Frame]:
            t_end_s = time.monotonic() + arguments.duration
            for item in itertools.takewhile(lambda _: time.monotonic() < t_end_s, newest(reader, source.fps)):
                publisher.send_fault("measuring_delay", source.origin)  # a client sends no pose until it hears one
                source.follow(taken := publisher.poses.take() if publisher.poses else ())
                sent.extend(taken)
                if isinstance(item, Frame):
                    yield item

        if publisher:
            log.info("turn the base to and fro for %g s, while it sends its poses", arguments.duration)
        delay_s, sigma_s = find_delay(
            picture_steps(live(publisher) if publisher else recorded(), rig, source.delay.ns), poses or sent
        )
    delay_ms, sigma_ms = round(1e3 * delay_s, 1), max(MIN_SIGMA_MS, round(1e3 * sigma_s, 1))
    print(f"The camera's delay is {delay_ms} ms, give or take {sigma_ms}.")
    if not source.delay.basis:
        print("This source's stamps have no delay taken off, so nothing was written: shift the poses by that much.")
        return
    keys = {"capture_delay_ms": delay_ms, "capture_delay_sigma_ms": sigma_ms, "capture_delay_fps": round(source.fps)}
    write_settings(arguments.config, {"camera": keys})
    print(f"Wrote it to {arguments.config}, in place of {source.delay.ns / 1e6:.1f} ms ({source.delay.basis}).")
