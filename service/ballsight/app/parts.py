"""The one place that knows which parts one camera, a fixed stereo camera and a riding one each need."""

from collections.abc import Callable, Iterator

from ballsight.app.searches import SearchPlan
from ballsight.audit.auditor import Auditor, FixedAuditor, RidingAuditor
from ballsight.config.settings import Settings
from ballsight.detect.knock import KnockWatch
from ballsight.detect.lookout import FixedLookout, RidingLookout
from ballsight.detect.panning import PanLookout
from ballsight.detect.perception import ImagePerception, Perception
from ballsight.detect.single import SingleDetector
from ballsight.detect.stereo import RidingDetector, StereoDetector
from ballsight.geometry.base_poses import PoseHistory
from ballsight.geometry.mount import BaseMount, Mount
from ballsight.geometry.optics import Calibration
from ballsight.geometry.rig import Rig
from ballsight.pipeline import Parts
from ballsight.track.fusion import MultiCameraTracker
from ballsight.track.ledger import Ledger
from ballsight.track.revision import Reviser

SizePx = tuple[int, int]  # of the whole picture


def choose_perception(
    settings: Settings, plan: SearchPlan, size_px: SizePx, rig: Rig | None, *, real_time: bool, knock: KnockWatch | None
) -> ImagePerception:
    """`knock` is an earlier watch of this camera, which knows where it stood."""
    ftoc, diameter_m, lines = settings.detector.ftoc, settings.ball.diameter_m, settings.court.lines
    if not rig or rig.eyes == 1:
        single = SingleDetector(plan.make, *size_px, has_pose=rig is not None)
        return ImagePerception(single, PanLookout() if rig and lines else None, ftoc=ftoc)
    if settings.base:
        riding = RidingLookout(lines=lines, real_time=real_time)
        return ImagePerception(RidingDetector(plan.make, rig, diameter_m), riding, ftoc=ftoc)
    if not (knock and knock.suits(rig.height_px, 2 * rig.width_px)):
        knock = KnockWatch()
    lookout = FixedLookout(knock, lines=lines, real_time=real_time)
    return ImagePerception(StereoDetector(plan.make, rig, diameter_m), lookout, ftoc=ftoc)


class PartChooser[AnyPerception: Perception]:
    def __init__(
        self,
        settings: Settings,
        size_px: SizePx,
        perceive: Callable[[Rig | None], AnyPerception],
        *,
        live: bool = False,
    ) -> None:
        self._settings, self._size_px, self._perceive, self._live = settings, size_px, perceive, live
        self._poses = PoseHistory(settings.base) if settings.base else None  # they outlast a change of calibration

    def __call__(self, calibration: Calibration | None, ledger: Ledger) -> Parts[AnyPerception]:
        revisers = list(self._revisers(ledger, None if calibration else self._size_px))
        if not calibration:
            return self._for_one_eye(ledger, revisers)
        rig = Rig.from_settings(calibration, self._settings.camera)
        mount = BaseMount(rig, self._poses) if self._poses else Mount(rig)
        auditor = RidingAuditor(self._settings) if self._poses else FixedAuditor(self._settings, rig)
        return Parts(
            mount, self._perceive(rig), MultiCameraTracker(ledger, self._settings, live=self._live), auditor, revisers
        )

    def _for_one_eye(self, ledger: Ledger, revisers: list[Reviser]) -> Parts[AnyPerception]:
        # These bring filterpy, and with it SciPy's statistics, which take half a second to load.
        from ballsight.track.in_pixels import PixelTracker
        from ballsight.track.one_eye import OneEyeTracker

        if not (lens := self._settings.one_camera):
            return Parts(Mount(None), self._perceive(None), PixelTracker(ledger), Auditor(), revisers)
        rig = Rig.from_settings(Calibration.of_one_eye(lens.focal_px, *self._size_px), self._settings.camera)
        tracker = OneEyeTracker(ledger, self._settings, live=self._live)
        return Parts(Mount(rig), self._perceive(rig), tracker, Auditor(), revisers)

    def _revisers(self, ledger: Ledger, one_camera_px: SizePx | None) -> Iterator[Reviser]:
        """Each is imported only if it is chosen."""
        settings = self._settings
        if settings.wall:
            from ballsight.wall.wall_events import WallWatch

            yield WallWatch(settings, self._size_px, ledger)
        if settings.predictor.name != "flight":
            from ballsight.methods.predictors import OtherPredictor

            yield OtherPredictor(settings, one_camera_px)
