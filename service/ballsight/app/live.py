"""The frame loop."""

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import replace

from ballsight.app.camera_hub import CameraHub
from ballsight.app.pace import Headroom, PaceWatch
from ballsight.camera.feeds import Reader, at_own_pace, newest, unpaced
from ballsight.camera.source import Fault, Source, SourceState
from ballsight.common.process import no_automatic_collection, sweep
from ballsight.common.tracebacks import TracebackLog
from ballsight.detect.perception import Perception
from ballsight.geometry.frame import Frame
from ballsight.pipeline import Pipeline
from ballsight.publish.publisher import Publisher
from ballsight_proto import BallState

Watcher = Callable[[Frame | Fault, BallState], None]  # called after each message, and must not wait


def _feed(source: Source, reader: Reader, paced: bool, hub: CameraHub | None) -> Iterator[Frame | Fault]:
    if source.real_time:
        return newest(reader, source.fps)
    return at_own_pace(reader, source.delay.ns, *([hub.announce_shift] if hub else [])) if paced else unpaced(reader)


def add_poses[Item: Frame | Fault](item: Item, publisher: Publisher, source: Source) -> tuple[Item, SourceState]:
    """With the poses that have come over the socket since the last frame."""
    if not publisher.poses:
        return item, source.state
    source.follow(poses := publisher.poses.take())
    return replace(item, poses=poses or item.poses), source.state._replace(poses_dropped=publisher.poses.dropped)


def serve(
    source: Source,
    pipeline: Pipeline[Perception],
    publisher: Publisher,
    watchers: Sequence[Watcher] = (),
    *,
    hub: CameraHub | None = None,
    paced: bool = True,
    on_stage: Callable[[str], None] = lambda stage: None,
) -> Generator[BallState]:
    """Publishes until the source ends, and closes it. Yields each state once it is out and tidied up after."""
    tracebacks, pace, headroom = TracebackLog(), PaceWatch(source), Headroom(source.fps)
    with no_automatic_collection(), closing(Reader(source)) as reader:
        for item in _feed(source, reader, paced, hub):
            on_stage("wait")
            item, now = add_poses(item, publisher, source)
            state = pipeline.fault(item, now) if isinstance(item, Fault) else pipeline.step(item, now)
            try:
                state = publisher.send(state)
            except Exception as error:
                tracebacks.report("publishing", error)
                state = publisher.send(pipeline.fault(Fault("internal_error"), now))
            on_stage("publish")
            headroom.settle(pipeline, state.t_arrival_ns if paced else None)
            if hub:
                hub.exchange(pipeline)
            if paced:
                pace.note(state)
            for watch in watchers:
                try:
                    watch(item, state)
                except Exception as error:  # the robot's answer is out, and does not depend on any of them
                    tracebacks.report("recording or monitoring", error)
                    source.warn("monitoring_error", "the recording, the metrics or the live page may have gaps")
            sweep(state.seq)
            on_stage("settle")
            yield state
