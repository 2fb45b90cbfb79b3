"""A camera beside the main one. Its own pipeline checks its set-up, and reports what it sees."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from ballsight.app.assembly import assemble
from ballsight.app.opening import is_sim, open_source
from ballsight.app.options import Options
from ballsight.app.searches import SearchPlan
from ballsight.camera.feeds import Reader, in_order
from ballsight.camera.source import Fault, Source
from ballsight.common.errors import InputError
from ballsight.config.settings import Settings
from ballsight.detect.knock import KnockWatch
from ballsight.geometry.frame import Frame
from ballsight.geometry.reports import CameraReport
from ballsight_proto import Knot


@contextmanager
def naming(camera: str) -> Iterator[None]:
    """The checks speak of [camera], so an error says which camera it is about."""
    try:
        yield
    except InputError as error:
        raise InputError(f"[other_cameras.{camera}]: {error}") from error


def source_of(name: str, settings: Settings, main_source: str) -> str:
    """A simulated camera films the main one's rally."""
    if not (source := settings.other_cameras[name].source):
        raise InputError("it has no source: set one")
    if is_sim(source) != is_sim(main_source):
        raise InputError(
            'a simulated camera sees only a simulated ball: use sim for the main camera, and source = "sim"'
        )
    if is_sim(source) and not settings.other_cameras[name].position:
        raise InputError("a simulated camera needs a place: set position and yaw_deg")
    if not is_sim(source) and Path(source).is_file() and Path(source).resolve() == Path(main_source).resolve():
        raise InputError(f"its source {source} is the main camera's video: give this camera's own")
    return main_source if is_sim(source) else source


class OtherCamera:
    def __init__(
        self,
        name: str,
        source: Source,
        settings: Settings,
        options: Options,
        *,
        real_time: bool,
        plan: SearchPlan | None = None,
        knock: KnockWatch | None = None,
    ) -> None:
        """`settings` are those for this camera alone."""
        if not (source.calibration or settings.one_camera):
            raise InputError("it needs calibration for a stereo camera, or focal_px for a single one: set one")
        self._name, self._source = name, source
        self.pipeline = assemble(
            source, settings, options.device, options.search, real_time=real_time, plan=plan, knock=knock
        )

    def look(self, item: Frame | Fault, cues: Sequence[Knot]) -> CameraReport:
        pipeline, now = self.pipeline, self._source.state
        state = (
            pipeline.fault(item, now)
            if isinstance(item, Fault)
            else pipeline.step(replace(item, cues=tuple(cues)), now)
        )
        pipeline.settle()
        return pipeline.report(self._name, state)


class PlayedCamera:
    """Another camera's recording, kept in step with the main one's by their time stamps."""

    def __init__(self, name: str, settings: Settings, options: Options, main_source: str) -> None:
        with naming(name):
            if settings.other_cameras[name].is_remote:
                raise InputError("this command needs a recording, and the source is an address: use ballsight run")
            source, own = open_source(source_of(name, settings, main_source), settings.for_camera(name))
            self._reader = Reader(source)
            try:
                self._camera = OtherCamera(name, source, own, options, real_time=False)
            except BaseException:
                self.close()
                raise
        self._frames = in_order(self._reader)
        self._next = next(self._frames, None)

    def reports_until(self, t_ns: int, cues: Sequence[Knot]) -> Iterator[CameraReport]:
        while self._next and self._next.t_capture_ns <= t_ns:
            yield self._camera.look(self._next, cues)
            self._next = next(self._frames, None)

    def close(self) -> None:
        self._reader.close()
