"""The flight model against published figures, an independent integrator, and its own invariants."""

import math

import numpy as np
import pytest
from filterpy.kalman import ExtendedKalmanFilter
from scipy.integrate import solve_ivp

from ballsight.config.settings import Settings
from ballsight.flight import model
from ballsight.flight.conditions import SURFACES, Conditions
from ballsight.flight.kalman_step import updated
from ballsight.flight.measurements import SHARED_SIGMA_PX, linearise, make_measurement, residuals
from ballsight.flight.milestones import INTERCEPT, LANDING, milestones
from ballsight.flight.model import POSITION, SPIN, T_S, VELOCITY, VX, VZ, WY, X, Z
from ballsight.flight.parabola import fit_parabola
from ballsight.flight.placement import Placement
from ballsight.flight.refit import robust_weights
from ballsight.geometry.frame import Detection
from helpers import sim_rig

PHYSICS = model.make_physics(Settings())
RADIUS_M = 0.033


def state_of(position, velocity, spin=(0, 0, 0), drag=0.55, surface=SURFACES["hard"]):
    state = np.zeros(model.STATE_SIZE)
    state[POSITION], state[VELOCITY], state[SPIN], state[model.DRAG] = position, velocity, spin, drag
    state[[model.RESTITUTION, model.FRICTION]] = surface
    return state


def physics_with(**constants):
    physics = PHYSICS.copy()
    for name, value in constants.items():
        physics[getattr(model, name)] = value
    return physics


def after_shots_to(bounces_x_m, speed_m_s, speed_sigma_m_s):
    """Where a flight lands by itself and with those shots in mind, and the variance of its speed then."""
    placement, state = Placement(), state_of((23, 0, 1), (-speed_m_s, 0, 5.5))
    for x_m in bounces_x_m:
        placement.learn(x_m)
    covariance = np.eye(model.STATE_SIZE) * 1e-9
    covariance[VX, VX] = speed_sigma_m_s**2
    reweighed, covariance = placement.reweigh(state, covariance, PHYSICS)
    return *(model.roll_out(one, PHYSICS, 4.0, 1)[-1, X] for one in (state, reweighed)), covariance[VX, VX]


def test_a_rough_flight_is_drawn_to_where_the_shots_have_landed():
    alone_m, short_m, variance = after_shots_to([7, 8, 9] * 4, 19, 3)
    _, deep_m, _ = after_shots_to([1, 2, 3] * 4, 19, 3)
    assert deep_m + 0.5 < alone_m < short_m - 0.5 < 8
    assert variance < 3**2


@pytest.mark.parametrize("speed_sigma_m_s", [0.2, 0.6, 1.5])
def test_a_ball_that_is_known_to_be_going_out_is_not_drawn_into_the_court(speed_sigma_m_s):
    alone_m, reweighed_m, variance = after_shots_to([5, 6, 7] * 10, 26, speed_sigma_m_s)
    assert -1.5 < alone_m <= reweighed_m < 0
    assert variance >= 0.99 * speed_sigma_m_s**2


def aimed(speed, elevation_deg):
    return speed * math.cos(math.radians(elevation_deg)), 0, speed * math.sin(math.radians(elevation_deg))


def landing(state, physics):
    return model.roll_out(state, physics, 5.0, 1)[-2]


def bounced(state, physics=PHYSICS):
    knot = np.append(state[: model.MOTION_SIZE], (0, 0))
    model.bounce(state, physics, knot)
    return knot


def random_state(rng):
    state = state_of(
        rng.uniform((8, -2, 0.6), (20, 2, 2)), rng.uniform((-25, -2, 0), (-12, 2, 5)), rng.normal(0, 120, 3)
    )
    state[model.DRAG :] += rng.normal(0, 0.03, model.STATE_SIZE - model.DRAG)
    return state


def test_itf_drop_from_254_cm_rebounds_135_to_147_cm():
    knots = model.roll_out(state_of((0, 0, 2.54 + RADIUS_M), (0, 0, 0)), PHYSICS, 5.0, 2)
    rising = knots[knots[:, model.BOUNCES] == 1]
    top = rising[np.abs(rising[:, VZ]).argmin()]
    assert 1.35 < top[Z] + top[VZ] ** 2 / (2 * 9.81) - RADIUS_M < 1.47


@pytest.mark.parametrize(
    ("rpm", "elevation_deg", "published", "recomputed"),
    [(0, 7.4, (22.77, 15.2), (22.654, 15.61, 0.9639)), (4000, 15.2, (22.77, 24.1), (22.373, 24.51, 0.9709))],
)
def test_cross_2020_trajectories(rpm, elevation_deg, published, recomputed):
    air_per_m = 1.21 * math.pi * RADIUS_M**2 / (2 * 0.057)
    physics = physics_with(AIR_PER_M=air_per_m, LIFT_SLOPE=0.6, LIFT_SATURATION=0, SPIN_DECAY_PER_M=0)
    end = landing(state_of((0, 0, 1 + RADIUS_M), aimed(30, elevation_deg), (0, rpm * math.pi / 30, 0)), physics)
    angle_deg = math.degrees(math.atan2(-end[VZ], end[VX]))
    assert end[X] == pytest.approx(published[0], abs=0.45)
    assert angle_deg == pytest.approx(published[1], abs=0.5)
    assert end[X] == pytest.approx(recomputed[0], abs=0.005)
    assert angle_deg == pytest.approx(recomputed[1], abs=0.01)
    assert end[T_S] == pytest.approx(recomputed[2], abs=2e-4)


def test_a_spinless_ball_that_grips_keeps_0_645_of_its_forward_speed():
    assert bounced(state_of((0, 0, RADIUS_M), (10, 0, -10)))[VX] == pytest.approx(6.45, abs=0.005)


def test_openstax_serve_in_a_vacuum():
    end = landing(state_of((0, 0, 2.5 + RADIUS_M), aimed(170 / 3.6, -6.1)), physics_with(AIR_PER_M=0))
    assert (end[X], end[T_S]) == pytest.approx((17.22, 0.367), rel=2e-3)


def test_itf_pace_test_slides_throughout():
    state = state_of((0, 0, RADIUS_M), (28.838, 0, -8.269), surface=(0.81, 0.63))
    after = bounced(state, physics_with(RESTITUTION_PER_DEG=0))
    assert after[[VX, VZ, WY]] == pytest.approx((19.409, 6.698, 519.5), rel=2e-4)


def test_the_long_step_agrees_with_a_fine_integrator_on_a_serve():
    def slope(_, motion):
        velocity, spin = motion[3:6], motion[6:]
        speed, across = np.linalg.norm(velocity), np.cross(spin, velocity)
        lift = 1 / (2.022 + 0.981 * speed**2 / (RADIUS_M * np.linalg.norm(across)))
        air = PHYSICS[model.AIR_PER_M] * speed * (lift * speed * across / np.linalg.norm(across) - 0.55 * velocity)
        return [*velocity, *(air - (0, 0, 9.81)), *(-0.0032 * speed * spin)]

    state = state_of((23, 0, 2.9), (-50, 2, -2), (30, -250, 100))
    end = landing(state, PHYSICS)
    fine = solve_ivp(slope, (0, end[T_S]), state[:9], rtol=1e-10, atol=1e-10).y[:, -1]
    assert np.abs(fine[:3] - end[POSITION]).max() < 1e-3


@pytest.mark.parametrize("seed", range(5))
def test_a_bounce_adds_no_energy(seed):
    rng = np.random.default_rng(seed)

    def energy(motion):
        return motion[VELOCITY] @ motion[VELOCITY] + 0.55 * RADIUS_M**2 * motion[SPIN] @ motion[SPIN]

    for _ in range(400):
        velocity = rng.uniform((-40, -40, -30), (40, 40, -0.1))
        state = state_of((0, 0, RADIUS_M), velocity, rng.normal(0, 400, 3), surface=rng.uniform(-0.2, 1.3, 2))
        state[[model.SKID, model.SWERVE]] = rng.normal(0, 0.3, 2)
        after = bounced(state)
        assert energy(after) <= energy(state) * (1 + 1e-12)
        assert after[VZ] >= 0


def central_differences(function, state, columns=model.STATE_SIZE):
    steps = 1e-4 * np.eye(model.STATE_SIZE)[:columns]
    return np.stack([(function(state + step) - function(state - step)) / 2e-4 for step in steps], axis=-1)


@pytest.mark.parametrize("seed", range(8))
def test_jacobians_agree_with_central_differences_through_a_bounce(seed):
    state, rig = random_state(np.random.default_rng(seed)), sim_rig()
    later_s = landing(state, PHYSICS)[T_S] + 0.15
    expected = central_differences(lambda s: model.propagate(s, PHYSICS, later_s)[0], state)
    assert model.propagate(state, PHYSICS, later_s)[1] == pytest.approx(expected, rel=2e-3, abs=2e-3)

    plane_x_m = model.propagate(state, PHYSICS, later_s)[0][X]

    def moments(s):
        return milestones(s, PHYSICS, 0, X, plane_x_m, math.nan)

    expected = central_differences(lambda s: moments(s)[1][[LANDING, INTERCEPT]], state, model.FLIGHT_SIZE)
    assert moments(state)[2][[LANDING, INTERCEPT]] == pytest.approx(expected, rel=2e-3, abs=2e-3)

    pair = [Detection(eye, 600.0 - 5 * eye, 340.0, 3.0, 1.0, "yolobr", 0.1) for eye in (0, 1)]
    measurements = np.array([make_measurement(rig, t_s, pair, np.zeros(3), 0) for t_s in (0.0, 0.13, 0.3)])
    expected = central_differences(lambda s: -residuals(s, PHYSICS, 0.0, measurements).ravel(), state)
    assert linearise(state, PHYSICS, 0.0, measurements)[1] == pytest.approx(expected, rel=2e-3, abs=2e-3)


def test_a_ball_that_stops_bouncing_rolls_on_the_ground():
    knots = model.roll_out(state_of((5, 0, 0.1), (-2, 0, 0)), PHYSICS, 3.0, 50)
    assert knots[-1, T_S] == pytest.approx(3.0)
    assert knots[:, Z].min() == pytest.approx(RADIUS_M, abs=1e-6)
    assert knots[-1, VZ] == 0


def test_the_compiled_kalman_update_is_filterpys():
    rig, conditions = sim_rig(), Conditions(Settings())
    state, covariance = conditions.prior(0.0, np.array([9.0, 1, 1.5]))
    covariance[:6, :6] *= 1e-5
    seen = [Detection(eye, *np.add(rig.project(eye, state[:3])[:2], 0.3 * eye), 4.0, 0.9, "", 0.1) for eye in (0, 1)]
    measurement = make_measurement(rig, 0.0, seen, state[:3], 0.0)[None]
    ours, our_covariance, sigmas, _ = updated(state, covariance, conditions.physics, 0.0, measurement)
    theirs, (misses, jacobian) = (
        ExtendedKalmanFilter(len(state), 4),
        linearise(state, conditions.physics, 0.0, measurement),
    )
    theirs.x, theirs.P = state, covariance
    theirs.update(misses, lambda _: jacobian, lambda _: 0.0, np.diag(1 / robust_weights(sigmas)))
    assert ours == pytest.approx(theirs.x, abs=1e-9) and np.abs(ours - state).max() > 1e-3
    assert our_covariance == pytest.approx(theirs.P, abs=1e-9)


def test_an_error_that_both_eyes_share_costs_a_parabola_no_depth():
    rig, times_s = sim_rig(), np.arange(8) / 60
    places_m = np.array([12.0, 0.5, 1.5]) + np.outer(times_s, (-15, 1, -2))
    pairs = [[Detection(eye, *rig.project(eye, at)[:2], 3.0, 0.9, "", 0.05) for eye in (0, 1)] for at in places_m]
    measurements = np.array([make_measurement(rig, *one, 0.0) for one in zip(times_s, pairs, places_m, strict=True)])
    sigmas_m_s = []
    for shared_px in (0.1, 1.0):
        measurements[..., SHARED_SIGMA_PX] = shared_px
        sigmas_m_s.append(math.sqrt(fit_parabola(measurements, *places_m[[0, -1]]).covariance[VX, VX]))
    assert sigmas_m_s[1] < 1.1 * sigmas_m_s[0]
