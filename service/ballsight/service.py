"""The frame loop."""

import gc
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace

from ballsight.camera.feeds import Reader, at_own_pace, newest, unpaced
from ballsight.camera.source import Fault, Source
from ballsight.frame import Frame
from ballsight.perception import Eyes
from ballsight.pipeline import Pipeline
from ballsight.publish.publisher import Publisher
from ballsight_proto import BallState

SWEEP_EVERY = 100  # messages
Watcher = Callable[[Frame | Fault, BallState], None]  # called after each message, and must not wait


@contextmanager
def _no_automatic_collection() -> Iterator[None]:
    gc.collect()
    gc.freeze()  # so that a sweep walks only what the loop has made
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


def _feed(source: Source, reader: Reader, paced: bool) -> Iterator[Frame | Fault]:
    if source.real_time:
        return newest(reader, source.fps)
    return at_own_pace(reader, source.delay.ns) if paced else unpaced(reader)


def serve(
    source: Source,
    pipeline: Pipeline[Eyes],
    publisher: Publisher,
    watchers: Sequence[Watcher] = (),
    *,
    paced: bool = True,
) -> Generator[BallState, None, None]:
    """Publishes until the source ends, and closes it. Yields each state once it is out and tidied up after."""
    with _no_automatic_collection(), closing(Reader(source)) as reader:
        for item in _feed(source, reader, paced):
            pipeline.mark("wait")
            pipeline.warnings = source.warnings
            if publisher.poses:
                poses, pipeline.poses_dropped = publisher.poses.take(), publisher.poses.dropped
                source.follow(poses)
                item = replace(item, poses=poses or item.poses)
            state = pipeline.fault(item.status, item.poses) if isinstance(item, Fault) else pipeline.step(item)
            state = publisher.send(state)
            pipeline.mark("publish")
            pipeline.settle()
            for watch in watchers:
                watch(item, state)
            if state.seq % SWEEP_EVERY == 0:
                gc.collect()
            pipeline.mark("settle")
            yield state
