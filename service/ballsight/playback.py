"""Runs a recording through the pipeline, every frame in order."""

from argparse import Namespace
from collections.abc import Iterator
from contextlib import closing, contextmanager

from tqdm import tqdm

from ballsight.assembly import assemble
from ballsight.camera.feeds import Reader, in_order
from ballsight.camera.sources import brings_poses, open_source
from ballsight.errors import InputError
from ballsight.frame import Frame
from ballsight.perception import Perception
from ballsight.pipeline import Pipeline
from ballsight.settings import Settings
from ballsight_proto import BallState


@contextmanager
def playing(
    name: str, settings: Settings, options: Namespace
) -> Iterator[tuple[Pipeline[Perception], Iterator[tuple[Frame, BallState]]]]:
    if settings.base and not brings_poses(name):
        raise InputError(
            f"the settings have [base], and {name} holds no poses: give an MCAP recording, or remove [base]"
        )
    source, settings = open_source(name, settings)
    with closing(Reader(source)) as reader:
        pipeline = assemble(source, settings, options.device, options.search, real_time=False)
        with tqdm(in_order(reader), name, source.frame_count, leave=False, disable=None) as frames:
            yield pipeline, ((frame, pipeline.step(frame)) for frame in frames)
