"""The frame loop."""

import gc
from collections.abc import Iterator
from contextlib import closing

from ballsight.camera.feeds import Reader, at_own_pace, newest
from ballsight.camera.source import Fault, Source
from ballsight.pipeline import Pipeline
from ballsight.publish.publisher import Publisher
from ballsight_proto import BallState


def serve(source: Source, pipeline: Pipeline, publisher: Publisher) -> Iterator[BallState]:
    """Publishes until the source ends, and closes it. Yields each state once it is out and tidied up after."""
    gc.collect()
    gc.freeze()  # or a full collection would walk every imported object, in the middle of a flight
    with closing(Reader(source)) as reader:
        for item in (
            newest(reader, source.fps) if source.origin == "live" else at_own_pace(reader, source.capture_delay_ns)
        ):
            pipeline.mark("wait")
            pipeline.warnings = source.warnings
            state = pipeline.fault(item.status) if isinstance(item, Fault) else pipeline.step(item)
            publisher.send(state)
            pipeline.mark("publish")
            pipeline.settle()
            pipeline.mark("settle")
            yield state
