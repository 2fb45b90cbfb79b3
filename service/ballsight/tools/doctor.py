"""Checks for what really breaks. Each finding says how to put it right."""

import itertools
import re
from collections.abc import Callable, Iterator
from contextlib import closing
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from ballsight.app.options import Options
from ballsight.common.errors import InputError
from ballsight.common.packages import numpy_clash
from ballsight.config.settings import Settings

if TYPE_CHECKING:
    from ballsight.camera.source import Source
    from ballsight.geometry.frame import Frame

USB_DEVICES, DRIVER = Path("/sys/bus/usb/devices"), Path("/proc/driver/nvidia")
STEREOLABS, VIDEO_CLASS = "2b03", "0e"
RIVALS = (("onnxruntime", "onnxruntime-gpu"), ("ballsight", "ballsight-proto"))


class Verdict(NamedTuple):
    verdict: str  # ok, note or FAIL
    subject: str
    text: str


def installed() -> set[str]:
    return {re.sub(r"[_.]", "-", package.name or "").lower() for package in metadata.distributions()}


def _packages() -> str:
    for one, other in RIVALS:
        if {one, other} <= installed():
            raise InputError(
                f"{one} and {other} overwrite each other: pip uninstall {one} {other}, then install only one"
            )
    if clash := numpy_clash():
        raise InputError(clash)
    return "no two overwrite each other, and NumPy suits them all"


def _device(asked: str, settings: Settings) -> str:
    from ballsight.app.searches import yolobr_model
    from ballsight.detect.devices import choose_device

    model, has_gpu = (
        yolobr_model(settings.detector),
        DRIVER.exists() or "onnxruntime-gpu" in installed(),
    )
    device, reason, _ = choose_device(("cuda" if has_gpu else "cpu") if asked == "auto" else asked, model)
    return f"the model loads on {device}" + f", and gives what the CPU does; {reason}" * (device != "cpu")


def _usb() -> str:
    # A ZED's hub and IMU are USB 2 by design; only its video needs more.
    devices = [path.parent for path in USB_DEVICES.glob("*/idVendor") if path.read_text().strip() == STEREOLABS]
    cameras = [d for d in devices if any(p.read_text().strip() == VIDEO_CLASS for p in d.glob("*/bInterfaceClass"))]
    for camera in cameras:
        if (speed := float((camera / "speed").read_text())) < 5000:
            raise InputError(f"the ZED is linked at {speed:g} Mbit/s: use a USB 3 port and cable, with no USB 2 hub")
    return "the ZED is on USB 3" if cameras else "no ZED is on USB"


def _ports(endpoint: str, settings: Settings) -> str:
    from ballsight.publish.publisher import Publisher

    with closing(Publisher(endpoint, settings)):
        return f"{endpoint} is free"


def _check(subject: str, check: Callable[[], object], well: str = "") -> Verdict:
    try:
        found = check()
        return Verdict("ok", subject, well or str(found))
    except InputError as error:
        return Verdict("FAIL", subject, " ".join(str(error).splitlines()))


def _pipeline(source: Source, settings: Settings, options: Options) -> None:
    """Just what `run` does before its first frame."""
    from ballsight.app.assembly import assemble

    assemble(source, settings, options.device, options.search, real_time=True)


def _set_up(frame: Frame, settings: Settings) -> Iterator[Verdict]:
    """The checks of `run` that need no ball."""
    from ballsight.audit.auditor import FixedAuditor
    from ballsight.audit.survey_audit import calibration_finding
    from ballsight.audit.wording import warning_sentences
    from ballsight.geometry.rig import Rig
    from ballsight.survey.findings import survey
    from ballsight_proto import Health

    assert frame.calibration
    rig = Rig.from_settings(frame.calibration, settings.camera)
    found = survey(frame.image, frame.up, rig, lines=settings.court.lines and not settings.base, anywhere=True)
    if wrong := calibration_finding(found, frame.calibration):
        yield Verdict("FAIL", "eyes", wrong.advice)
        return
    if eyes := found.eyes:
        yield Verdict("ok", "eyes", f"they fit the calibration, with rows {abs(eyes.row_offset_px):.1f} px apart")
    else:
        yield Verdict("note", "eyes", "the picture has too little detail to compare them")
    if settings.base:
        yield Verdict("note", "pose", "it needs the base's poses, so only run can check it")
        return
    (auditor := FixedAuditor(settings, rig)).take_survey(found, rig)
    health = Health(device="", frames_dropped=0, **auditor.health({"disparity_offset_px": 0, "row_offset_px": 0}))
    if problem := auditor.finding.advice if auditor.finding else warning_sentences(health).get("pose_corrected"):
        yield Verdict("FAIL", "pose", problem)
    elif found.court:
        yield Verdict("ok", "pose", "the court's lines confirm it")
    else:
        checked = "only its tilt is checked, by the IMU" if frame.up else "it is unchecked"
        yield Verdict("note", "pose", f"the court's lines were not found, so {checked}")


def _camera(name: str, settings: Settings, options: Options) -> Iterator[Verdict]:
    from ballsight.app.opening import open_source
    from ballsight.camera.exposure import MAX_EXPOSURE_US
    from ballsight.camera.feeds import Reader, newest
    from ballsight.camera.uvc import ZED_EXPOSURE, UvcSource
    from ballsight.geometry.frame import Frame

    try:
        source, settings = open_source(name, settings)
    except InputError as error:
        yield Verdict("FAIL", "camera", str(error))
        return
    exposure_us = source.exposure_us()
    with closing(reader := Reader(source)):
        size = f"{source.width_px}x{source.height_px} at {source.fps:.4g} fps"
        items = itertools.islice(newest(reader, source.fps), 30)
        works = next((item for item in items if isinstance(item, Frame)), None)
        yield Verdict("ok", "camera", size) if works else Verdict("FAIL", "camera", "it gives no frames: replug it")
        yield (built := _check("pipeline", lambda: _pipeline(source, settings, options), "run accepts these settings"))
        if works and built.verdict == "ok" and works.calibration:
            yield from _set_up(works, settings)
        if not (source.calibration or settings.one_camera):
            yield Verdict("FAIL", "calibration", "there is none, so no 3D: set camera.calibration to its SN*.conf")
    if exposure_us is not None and exposure_us > MAX_EXPOSURE_US:
        remedy = f"set {MAX_EXPOSURE_US} or less, in camera.exposure_us or with v4l2-ctl, and raise the gain"
        smear = f"smears a 20 m/s ball by {exposure_us / 500:.0f} cm"
        yield Verdict("FAIL", "exposure", f"{exposure_us:.0f} microseconds {smear}: {remedy}")
    elif exposure_us is not None:
        yield Verdict("ok", "exposure", f"{exposure_us:.0f} microseconds")
    elif isinstance(source, UvcSource) and "exposure_not_set" in source.warnings:
        yield Verdict("note", "exposure", ZED_EXPOSURE)
    if source.delay.basis == "assumed":
        text = f"{source.delay.ns / 1e6:.1f} ms is assumed: measure it with ballsight delay, or a filmed timer"
        yield Verdict("note", "delay", text)


def _other_camera(name: str, main_source: str, settings: Settings, options: Options) -> Iterator[Verdict]:
    from ballsight.app.other_camera import source_of
    from ballsight.publish.camera_inbox import CameraInbox

    camera = settings.other_cameras[name]
    if camera.is_remote:
        well = f"{camera.source} is free; run doctor on that camera's own computer too"
        yield _check("port", lambda: CameraInbox(name, str(camera.source), settings.network).close(), well)
    elif (named := _check("source", lambda: source_of(name, settings, main_source))).verdict != "ok":
        yield named
    else:
        yield from _camera(named.text, settings.for_camera(name), options)


def examine(name: str, options: Options, endpoint: str) -> Iterator[Verdict]:
    yield _check("packages", _packages)
    if numpy_clash():  # nothing else would load
        return
    yield (reading := _check("settings", lambda: options.settings_for(name), "they can be read"))
    settings = options.settings_for(name) if reading.verdict == "ok" else Settings()
    yield _check("device", lambda: _device(options.device, settings))
    yield _check("usb", _usb)
    yield _check("ports", lambda: _ports(endpoint, settings))
    if re.fullmatch(r"zed(:\d+)?|.*\.svo2?", name):
        from ballsight.camera.zed import import_sdk

        yield (sdk := _check("pyzed", import_sdk, "it is the ZED SDK's"))
        if sdk.verdict != "ok":
            return
    yield from _camera(name, settings, options)
    for other in settings.other_cameras:
        for verdict in _other_camera(other, name, settings, options):
            yield verdict._replace(subject=f"{other} {verdict.subject}")
