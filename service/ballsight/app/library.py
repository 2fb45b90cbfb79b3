"""The library's one class: frames in as arrays, states out."""

import os
import time
from collections.abc import Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path
from types import TracebackType
from typing import Literal

from ballsight.app.assembly import assemble
from ballsight.app.camera_hub import CameraHub
from ballsight.app.live import add_poses
from ballsight.app.options import Options
from ballsight.app.other_camera import OtherCamera, naming
from ballsight.app.warm_up import warm_up
from ballsight.camera.arrays import ArraySource, Image, checked_eyes, checked_instant, whole_size_px
from ballsight.common.errors import InputError
from ballsight.config.checks import check_camera_name, check_settings
from ballsight.config.choices import DEVICES, SEARCHES
from ballsight.config.settings_file import load_settings
from ballsight.detect.perception import Perception
from ballsight.pipeline import Pipeline
from ballsight.publish.orders import take_orders
from ballsight.publish.publisher import Publisher
from ballsight_proto import BallState, BasePose

# A live stamp is on this computer's monotonic clock. Any other clock is far outside these.
LIVE_AHEAD_NS, LIVE_BEHIND_NS = 50_000_000, 120_000_000_000


class Tracker:
    """Follows the ball through one camera's frames, and gives the states that `ballsight track` would.

    `config` is the path of a settings file. Without one, it is one camera with no pose, and the ball has only pixels.
    `device` and `search` are those of the command line. With `publish`, an endpoint such as "tcp://127.0.0.1:5555",
    each state also goes to subscribers as a live one, on which a robot may act. `calibration` is one or two files, in
    place of `camera.calibration`.

    Use a tracker from one thread, and close it, or use it in a `with` block.
    """

    def __init__(
        self,
        config: str | os.PathLike[str] | None = None,
        *,
        device: Literal["auto", "cpu", "cuda", "tensorrt"] = "auto",
        search: Literal["full", "windows"] | None = None,
        publish: str | None = None,
        calibration: Sequence[str | os.PathLike[str]] = (),
    ) -> None:
        for name, value, allowed in (("device", device, DEVICES), ("search", search, (None, *SEARCHES))):
            if value not in allowed:
                raise InputError(f"{name} must be one of {', '.join(map(repr, allowed))}, not {value!r}")
        settings = load_settings(None if config is None else Path(config))
        if calibration:
            files = [calibration] if isinstance(calibration, str | os.PathLike) else calibration
            settings = settings.with_keys("camera", calibration=tuple(map(Path, files)))
        self._settings = settings
        check_settings(settings, stereo=settings.camera.calibration is not None)
        self._device, self._search, self._closed = device, search, False
        with ExitStack() as sockets:
            self._publisher = sockets.enter_context(closing(Publisher(publish, settings))) if publish else None
            # For the remote cameras.
            self._hub = sockets.enter_context(closing(CameraHub(settings, Options(), {}))) if publish else None
            self._sockets = sockets.pop_all()
        self._others: dict[str, tuple[ArraySource, OtherCamera]] = {}
        self._running: tuple[ArraySource, Pipeline[Perception]] | None = None
        # What a state does not need is done after `step` has returned, while the caller waits for its next frame.
        self._worker, self._settling = ThreadPoolExecutor(1, "ballsight"), Future[None]()
        self._settling.set_result(None)

    def step(self, image: Image, t_capture_ns: int, poses: Iterable[BasePose] = ()) -> BallState:
        """The state at one frame. The first call also loads the model, which takes a second or more.

        `image` is uint8, BGR or grey. A stereo camera's eyes lie side by side, or come as a pair (left, right). The
        pixels are copied, so the array may be reused at once. `t_capture_ns` is the middle of the exposure, and must
        grow from call to call. `poses` are those of a moving base that have come since the last call.

        Bad input raises `TypeError` or `InputError`, and leaves the tracker as it was.
        """
        if self._closed:
            raise InputError("this tracker is closed: make a new one")
        eyes, t_capture_ns, poses = checked_eyes(image), checked_instant(t_capture_ns), tuple(poses)
        self._check(len(eyes), t_capture_ns, poses)
        source, pipeline = self._running = self._running or self._start(*whole_size_px(eyes))
        source.put(eyes, t_capture_ns, poses)
        frame = source.read()
        assert frame
        self._settling.result()
        if self._publisher:
            state = self._publisher.send(pipeline.step(*add_poses(frame, self._publisher, source)))
        else:
            state = pipeline.step(frame, source.state)
        self._settling = self._worker.submit(self._settle, pipeline)
        return state

    def add(self, camera: str, image: Image, t_capture_ns: int) -> None:
        """A frame of `[other_cameras.NAME]`, stamped by the main camera's clock. It counts from the next `step` on.

        The image is as for `step`, and so are the errors.
        """
        if self._closed:
            raise InputError("this tracker is closed: make a new one")
        check_camera_name(self._settings, camera)
        eyes, t_capture_ns = checked_eyes(image), checked_instant(t_capture_ns)
        with naming(camera):
            if camera not in self._others:
                own, live = self._settings.for_camera(camera), self._publisher is not None
                source = ArraySource(own.camera, *whole_size_px(eyes), live=live)
                options = Options(device=self._device, search=self._search)
                self._others[camera] = source, OtherCamera(camera, source, own, options, real_time=live)
            source, other = self._others[camera]
            source.put(eyes, t_capture_ns, ())
        self._settling.result()
        frame, pipeline = source.read(), self._running[1] if self._running else None
        assert frame
        report = other.look(frame, pipeline.cues() if pipeline else ())
        if pipeline:
            pipeline.hear([report])

    def _settle(self, pipeline: Pipeline[Perception]) -> None:
        pipeline.settle()
        if self._hub:
            self._hub.exchange(pipeline)
        else:
            pipeline.hear([])

    def _check(self, eyes: int, t_capture_ns: int, poses: tuple[BasePose, ...]) -> None:
        if eyes > 1 and not self._settings.camera.calibration:
            raise InputError("two eyes need a stereo calibration: set camera.calibration, or give one image")
        if wrong := [pose for pose in poses if not isinstance(pose, BasePose)]:
            raise TypeError(f"poses must be a list of ballsight_proto.BasePose, and one is a {type(wrong[0]).__name__}")
        if poses and not self._settings.base:
            raise InputError("poses need a [base] section in the settings, which makes [camera] the mount on the base")
        if self._publisher and not -LIVE_AHEAD_NS < (age_ns := time.monotonic_ns() - t_capture_ns) < LIVE_BEHIND_NS:
            apart = f"{abs(age_ns) / 1e9:.3f} s {'behind' if age_ns > 0 else 'ahead of'}"
            raise InputError(f"to publish, t_capture_ns must be time.monotonic_ns() at the exposure; it is {apart} now")

    def _start(self, width_px: int, height_px: int) -> tuple[ArraySource, Pipeline[Perception]]:
        live = self._publisher is not None
        source = ArraySource(self._settings.camera, width_px, height_px, live=live)
        pipeline = assemble(source, self._settings, self._device, self._search, real_time=live)
        if self._publisher:
            take_orders(self._publisher.side, pipeline)
        else:  # a caller's frames may be live all the same, and none should wait for code to load
            warm_up(self._settings, stereo=source.calibration is not None)
        return source, pipeline

    def close(self) -> None:
        self._closed = True
        self._worker.shutdown()
        self._sockets.close()
        self._running = self._publisher = self._hub = None

    def __enter__(self) -> Tracker:
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, traceback: TracebackType | None) -> None:
        self.close()
