"""Runs every compiled routine once, so that no frame waits for one to load."""

import numpy as np

from ballsight.config.settings import CourtSettings, Settings
from ballsight.detect.alignment import Alignment
from ballsight.detect.base_shake import Landmarks
from ballsight.detect.centring import Centring, riding_backgrounds
from ballsight.detect.far_centring import centre_far_balls
from ballsight.detect.ftoc import find_by_outline
from ballsight.detect.history import History
from ballsight.detect.knock import GLIMPSES, KnockWatch
from ballsight.detect.motion import largest_change
from ballsight.flight.conditions import Conditions
from ballsight.flight.forecast import Target, forecast
from ballsight.flight.measurements import make_measurement
from ballsight.flight.milestones import milestones
from ballsight.flight.model import MAX_KNOTS, MOTION_SIZE, VELOCITY, propagate, roll_out
from ballsight.flight.origin import Origin, with_origin
from ballsight.flight.parabola import fit_parabola
from ballsight.geometry.base_poses import PoseHistory
from ballsight.geometry.frame import LEFT, RIGHT, Detection, Hint
from ballsight.geometry.lens import make_lens
from ballsight.geometry.mount import Viewpoint
from ballsight.geometry.optics import Calibration
from ballsight.geometry.rig import Rig, court_from_camera
from ballsight.survey.court_fit import refine
from ballsight.survey.court_search import rough_poses
from ballsight.survey.ridges import whiteness
from ballsight.track.in_court import CourtTracker
from ballsight.track.ledger import Ledger
from ballsight_proto import BasePose


def warm_up(settings: Settings, *, stereo: bool) -> None:
    image = np.random.default_rng(0).integers(0, 2, (96, 256, 3), np.uint8) * np.uint8(255)
    history = History(image, 2)
    largest_change(image, image, 1, 1, 0)
    history.learn_background([])
    history.has_contrast(speck := Detection(LEFT, 40.0, 40.0, 2.2, 0.9, "yolobr", 0.2))
    find_by_outline(history, Hint(LEFT, 40.0, 40.0, 8.0, 8.0, 1.0))
    if not stereo:
        return
    centre_far_balls(history, [speck, speck._replace(eye=RIGHT)])
    lens = make_lens(100, 100, 64, 48)
    calibration = Calibration(128, 96, (lens, lens), np.eye(3), np.array([-0.12, 0, 0]))
    rig = Rig.at(calibration, np.array([0, 0, 1.5]), court_from_camera(0, 0, 0), 0)
    rig.with_offsets(0.0, 0.0).shaken(np.zeros(6)).pose_at_row(LEFT, 0.0)
    watch = KnockWatch()
    for glimpse in range(GLIMPSES):
        watch.settle(image, glimpse * 10**8, rig)
    watch.check(image, 0, rig)
    rough_poses(white := whiteness(image), lens, [100.0])
    refine(white, lens, rig.pose)
    tracker = CourtTracker(Ledger(), settings)
    if settings.base:
        alignment, base = Alignment(rig), PoseHistory(settings.base)
        for step in range(3):
            base.add(BasePose(t_ns=step, position=(0, step, 0), quaternion_xyzw=(0, 0, 0, 1)))
            if motion := base.at(step):
                riding = rig.on_base(motion._replace(rates=np.zeros(6)))
                alignment.apply(history, riding, 0)
                history.fill()
        history.was_there(speck)
        rig = riding
        Landmarks().check(image, 0, rig)
    for frame in range(5):
        view, u_px = Viewpoint(frame * 16_000_000, rig), 60.0 + frame
        pair = [Detection(eye, u_px - 4 * eye, 40.0, 2.2, 0.9, "yolobr", 0.2) for eye in (LEFT, RIGHT)]
        Centring(riding_backgrounds).centre(history, pair[LEFT])
        tracker.predict(view)
        tracker.update(view, pair, lambda _: None)
        tracker.conclude(settings.intercept)
        tracker.resume(view)
        tracker.catch_up(view, [], lambda _: None)
    near_m, conditions = rig.triangulate(*pair), Conditions(settings)
    state, covariance = conditions.prior(0.0, near_m)
    state[VELOCITY], sure = (-8.0, 0.0, 1.0), 1e-9 * covariance
    forecast(state, sure, (state, sure), conditions, 0, 0, Target(CourtSettings(net=False), settings.intercept, None))
    roll_out(state, conditions.physics, 0.1, MAX_KNOTS)
    propagate(state, conditions.physics, 0.1)
    milestones(state, conditions.physics, 0, 0, 0.0, 0.0)
    with_origin(state, covariance, state, 0.1, Origin(0.0, 0.01, state, np.eye(3)))
    conditions.launches.learn(-np.ones(MOTION_SIZE), np.eye(MOTION_SIZE))
    conditions.launches.reweigh(state, covariance, conditions.physics, 0.1, 1.0)
    conditions.placement.reweigh(state, covariance, conditions.physics)
    fit_parabola(np.array([make_measurement(rig, t_s, pair, near_m, 0.0) for t_s in (0.0, 0.1)]), near_m, near_m)
