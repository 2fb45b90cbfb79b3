"""Runs a recording through the pipeline, every frame in order."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from tqdm import tqdm

from ballsight.app.assembly import assemble
from ballsight.app.opening import brings_poses, open_source
from ballsight.app.options import Options, is_recording
from ballsight.app.other_camera import PlayedCamera
from ballsight.camera.feeds import Reader, in_order
from ballsight.camera.pose_file import PoseFile, with_poses
from ballsight.common.addresses import without_secrets
from ballsight.common.errors import InputError
from ballsight.config.checks import check_poses
from ballsight.config.settings import Settings
from ballsight.geometry.frame import Frame
from ballsight_proto import BallState


class Playback:
    """Iterate over it once, for each frame and its state."""

    def __init__(self, name: str, settings: Settings, options: Options, poses_file: Path | None = None) -> None:
        check_poses(settings, poses_file)
        if settings.base and not (poses_file or brings_poses(name)):
            raise InputError(
                f"the settings have [base], and {without_secrets(name)} holds no poses: "
                "give --poses to track, or an MCAP recording"
            )
        self._name, self._poses = name, PoseFile(poses_file) if poses_file else None
        self.source, self.settings = open_source(name, settings)
        self._reader, self._others = Reader(self.source), list[PlayedCamera]()
        try:
            self.pipeline = assemble(self.source, self.settings, options.device, options.search, real_time=False)
            for camera in () if is_recording(name) else settings.other_cameras:
                self._others.append(PlayedCamera(camera, settings, options, name))
        except BaseException:
            self.close()
            raise

    def __iter__(self) -> Iterator[tuple[Frame, BallState]]:
        frames = with_poses(in_order(self._reader), self._poses) if self._poses else in_order(self._reader)
        for frame in frames:
            yield frame, self.pipeline.step(frame, self.source.state)
            if self.settings.other_cameras:
                self.pipeline.settle()
                cues, reports = self.pipeline.cues(), self.source.reports_until(frame.index)
                reports += [report for one in self._others for report in one.reports_until(frame.t_capture_ns, cues)]
                self.pipeline.hear(reports)

    def with_progress(self) -> Iterable[tuple[Frame, BallState]]:
        return tqdm(self, self._name, self.source.frame_count, leave=False, unit=" frames", disable=None)

    def close(self) -> None:
        self._reader.close()
        for one in self._others:
            one.close()
