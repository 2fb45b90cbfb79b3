"""A recording's video as a source, with its calibration, time stamps and poses."""

from collections import deque
from collections.abc import Iterator

from ballsight.camera.source import Source
from ballsight.common.errors import InputError
from ballsight.geometry.frame import Frame
from ballsight.geometry.reports import CameraReport
from ballsight.record.excerpts import Decoder
from ballsight.record.reader import Recording
from ballsight_proto import BasePose

HELD_FRAMES = 64  # more than are ever read ahead


class RecordedSource(Source):
    def __init__(self, recording: Recording) -> None:
        self._recording, self.fps, self.delay = recording, recording.opening.fps, recording.opening.run.delay
        self._reports: deque[tuple[int, list[CameraReport]]] = deque(maxlen=HELD_FRAMES)
        self._frames = self._decode()
        self._first = next(self._frames, None)
        if not self._first:
            raise InputError(f"{recording.path} holds no video: use ballsight replay, or its SVO2 file")
        self.calibration = self._first.calibration
        self._set_size(*self._first.image.shape[1::-1])

    def _decode(self) -> Iterator[Frame]:
        decode = Decoder()
        poses: list[BasePose] = []
        reports: list[CameraReport] = []
        for entry in self._recording.entries():
            poses, state = poses + entry.poses, entry.state
            reports += [report.model_copy(update={"origin": self.origin}) for report in entry.reports]
            if entry.video and state.frame is not None and state.t_capture_ns is not None:
                if (image := decode(entry.video)) is None:
                    continue
                self._reports.append((state.frame, reports))
                yield Frame(image, state.frame, state.t_capture_ns, None, entry.calibration, poses=tuple(poses))
                poses, reports = [], []

    def reports_until(self, index: int) -> list[CameraReport]:
        reports = []
        while self._reports and self._reports[0][0] <= index:
            reports += self._reports.popleft()[1]
        return reports

    def read(self) -> Frame | None:
        first, self._first = self._first, None
        return first or next(self._frames, None)
