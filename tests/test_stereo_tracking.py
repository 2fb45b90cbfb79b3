"""Filter, tracker and forecast, on noisy true centres from physics that the filter does not share."""

import math
from dataclasses import replace

import msgpack
import numpy as np
import pytest

from ballsight.config.settings import CourtSettings, InterceptSettings, Settings
from ballsight.flight.hindsight import EARLY_S, LATE_S, Hindsight, Prediction, scaled
from ballsight.geometry import court
from ballsight.sim import hardships
from ballsight.sim.ideal import detections_of, track_ideally
from ballsight.sim.physics import Trajectory, fly
from ballsight.sim.rally import LOB, SERVE, Rally, drives
from ballsight.tools.evaluate.scenes import summarise, truths_of
from ballsight.track.lifecycle import MAX_TRACKS
from ballsight_proto import decode, encode
from helpers import ball_before, sim_rig


def track(rally, **sections):
    return list(track_ideally(rally, sim_rig(), Settings(**sections)))


def shot(position, velocity, t_s=0.1, **options):
    return fly(t_s, np.array(position, float), np.array(velocity, float), **options)


def turned(first, t_s, velocity):
    """`first` until `t_s`, and from there a new flight."""
    first = first.until(t_s)
    return Rally(0, (first, shot(first.positions_m[-1], velocity, first.t_end_s, bounces=1)))


def events_of(states):
    return list({event.id: event for state in states for event in state.events}.values())


@pytest.fixture(scope="module")
def rally():
    return drives(1, 8)


@pytest.fixture(scope="module")
def states(rally):
    return track(rally)


def test_predictions_are_accurate_and_their_covariances_honest():
    scores = summarise([(truths_of(rally, 2.0), track(rally)) for rally in (drives(seed, 8) for seed in range(3))])
    assert scores["landing_0.3s_m"]["median"] < 0.12
    assert scores["landing_0.3s_ms"]["median"] < 5
    assert scores["intercept_0.3s_m"]["median"] < 0.06
    assert scores["inside_95"] >= 0.9
    assert 0.5 < scores["mahalanobis_squared"] < 3


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("stroke", [SERVE, LOB])
def test_every_covariance_is_symmetric_and_positive(seed, stroke):
    balls = [state.ball for state in track(hardships.occluded(drives(seed, 2, stroke))) if state.ball]
    assert len(balls) > 40
    for ball in balls:
        spots = [spot.covariance for spot in (ball.landing, ball.intercept) if spot]
        for matrix in map(
            np.array, [ball.covariance, *spots, *([ball.intercept.velocity_covariance] if ball.intercept else [])]
        ):
            assert (matrix == matrix.T).all()
            assert np.linalg.eigvalsh(matrix).min() > 0


def test_a_bounce_is_timed_between_frames_and_keeps_the_id(rally, states):
    bounces = [event for event in events_of(states) if event.kind == "bounce"]
    assert {event.kind for event in events_of(states)} == {"bounce", "lost"}
    for event, true in zip(bounces, rally.shots, strict=True):
        t_s, place_m = true.contacts[0]
        assert event.t_ns / 1e9 == pytest.approx(t_s, abs=0.003)
        assert math.dist(event.position, place_m) < 0.12
        assert hardships.ids_in_play(states, true) == {event.ball_id}
        before, after = ball_before(states, t_s - 0.03), ball_before(states, t_s + 0.05)
        assert (before.bounces_since_hit, after.bounces_since_hit, after.shot_id) == (0, 1, before.shot_id)


def test_an_event_is_repeated_for_a_second(states):
    assert sum(any(event.id == 1 for event in state.events) for state in states) in (60, 61)


def test_the_path_passes_through_landing_and_intercept(rally, states):
    ball = ball_before(states, rally.shots[2].contacts[0][0] - 0.3)
    for spot in (ball.landing, ball.intercept):
        assert math.dist(ball.state_at(spot.t_ns).position, spot.position) < 1e-3
    assert ball.state_at(ball.landing.t_ns).velocity[2] < 0 < ball.state_at(ball.landing.t_ns + 1).velocity[2]
    assert ball.landing.position[2] == pytest.approx(0.033, abs=1e-6)
    assert ball.intercept.bounces_before == 1
    assert ball.state_at(ball.path[0].t_ns - 1) is None


def test_net_clearance_and_apex(rally, states):
    true = rally.shots[3]
    t_s, (_, y_m, z_m) = true.crossing(court.NET_X_M)
    clearance_m = z_m - 0.033 - court.net_height_m(y_m)
    assert ball_before(states, t_s - 0.06).net_clearance_m == pytest.approx(clearance_m, abs=0.05)
    lob = shot((10, 0, 1), (-5, 0, 5))
    apex = ball_before(track(Rally(0, (lob,))), lob.contacts[0][0] + 0.15).apex
    assert apex.position[2] == pytest.approx(lob.positions_m[round(lob.contacts[0][0] / 0.002) :, 2].max(), abs=0.03)


@pytest.mark.parametrize(("sideways_m_s", "doubles", "inside"), [(0, False, True), (5, False, False), (5, True, True)])
def test_in_or_out_stays_that_of_the_first_bounce(sideways_m_s, doubles, inside):
    true = shot((17, 0, 1.2), (-12, sideways_m_s, 4.5))
    states = track(Rally(0, (true,)), court=CourtSettings(doubles=doubles))
    for t_s in (true.contacts[0][0] - 0.2, true.contacts[0][0] + 0.1):
        ball = ball_before(states, t_s)
        assert ball.is_in is inside
        assert ball.in_probability == pytest.approx(float(inside), abs=0.05)


def test_a_hitting_height_replaces_the_plane():
    true = shot((11, 0, 1), (-5, 0.5, 5))
    ball = ball_before(track(Rally(0, (true,)), intercept=InterceptSettings(height=0.7)), true.contacts[0][0] + 0.3)
    assert ball.intercept.position[2] == pytest.approx(0.7)
    assert ball.intercept.velocity[2] < 0
    assert math.dist(true.at(ball.intercept.t_ns / 1e9), ball.intercept.position) < 0.1


@pytest.mark.parametrize(
    ("position", "velocity", "reason"),
    [
        ((4, 0, 1), (15, 0, 5), "going_away"),
        ((19, 0, 0.9), (-14, 0, 1.6), "into_net"),
        ((11, 1, 1), (-2, 0, 2), "second_bounce"),
    ],
)
def test_no_intercept_comes_with_its_reason(position, velocity, reason):
    ball = ball_before(track(Rally(0, (shot(position, velocity),))), 0.55)
    assert (ball.intercept, ball.intercept_reason) == (None, reason)
    assert (ball.landing is None) == (reason == "into_net")


@pytest.mark.parametrize("t_s", [0.8039, 0.8099, 0.8159])
def test_a_hit_keeps_the_id_and_resets_the_velocity_within_three_frames(t_s):
    states = track(turned(shot((12.5, 0.5, 1.5), (-12, 0, 3)), t_s, (18, -2, 6)))
    before, after = ball_before(states, t_s), ball_before(states, t_s + 3 / 60)
    assert (after.id, after.bounces_since_hit) == (before.id, 0)
    assert after.shot_id != before.shot_id
    assert math.dist(after.velocity, (17.7, -2, 5.5)) < 3
    hit = events_of(states)[0]
    assert (hit.kind, hit.ball_id) == ("hit", before.id)
    assert hit.t_ns / 1e9 == pytest.approx(t_s, abs=0.006)


def test_the_opponents_hit_is_seen_at_twenty_metres():
    states = track(turned(shot((8, 0.5, 1.5), (16, 0, 4)), 1.0, (-22, 1, 5)))
    hits = [event for event in events_of(states) if event.kind == "hit"]
    assert [event.t_ns / 1e9 for event in hits] == [pytest.approx(1.0, abs=0.02)]
    assert ball_before(states, 1.0 + 6 / 60).velocity[0] < -5


@pytest.mark.parametrize(("kind", "x_m"), [("net", court.NET_X_M), ("wall", 8.0)])
def test_net_and_wall_are_named(kind, x_m):
    first = shot((x_m - 5.5, 0.5, 0.9), (11, 1, 2.2))
    t_s, _ = first.crossing(x_m)
    rebound = (-1, 0.2, -0.3) if kind == "net" else (-6, 0.6, -1.5)
    states = track(turned(first, t_s, rebound), court=CourtSettings(wall_x=x_m if kind == "wall" else None))
    event = events_of(states)[0]
    assert (event.kind, event.ball_id) == (kind, 1)
    assert event.t_ns / 1e9 == pytest.approx(t_s, abs=0.017)


@pytest.mark.parametrize("offset_px", [-0.5, 0.4])
def test_disparity_drift_is_learnt_from_the_first_shots(offset_px):
    rally = replace(drives(2, 8), disparity_offset_px=offset_px)
    scores = summarise([(truths_of(rally, 2.0)[4:], track(rally))])
    assert scores["landing_0.3s_m"]["median"] < 0.15


def test_other_balls_do_not_steal_the_play():
    rally = hardships.crowded(drives(4, 4))
    rolling = Trajectory(0, np.linspace((9, 2, 0.033), (3, -1, 0.033), 2500))
    states = track(replace(rally, strays=(*rally.strays, rolling)))
    for true in rally.shots:
        (ball_id,) = hardships.ids_in_play(states, true)
        ball = ball_before(states, true.contacts[0][0] - 0.1)
        assert ball.id == ball_id
        assert math.dist(ball.landing.position, true.contacts[0][1]) < 0.3
    assert max(len(state.others) for state in states) >= 2
    assert all(other.path is None for state in states for other in state.others)


@pytest.mark.parametrize(
    "positions_m",
    [
        np.tile((5, 1, 0.033), (1000, 1)),
        np.tile((5, 1, 1.0), (1000, 1)),
        np.linspace((9, 2, 0.033), (3, -1, 0.033), 1000),
    ],
    ids=["resting", "on a bench", "rolling"],
)
def test_a_ball_that_does_not_fly_is_never_in_play(positions_m):
    assert not any(state.ball for state in track(Rally(0, (), (Trajectory(0, positions_m),))))


def test_a_carried_ball_gets_no_lasting_prediction():
    states = track(Rally(0, (Trajectory(0, np.linspace((7, 2, 1.0), (4, -1, 1.1), 1500)),)))
    assert not any(state.ball for state in states[30:])
    assert "hit" not in {event.kind for event in events_of(states)}


def test_coasting_has_a_time_limit():
    states = track(Rally(0, (shot((11, 0, 1), (-5, 0, 5)),), hidden_s=((0.5, 9, (0, 1)),)))
    coasting = ball_before(states, 0.7)
    assert (coasting.source, coasting.pixel, coasting.confidence) == ("coast", None, None)
    assert ball_before(states, 0.9) is None
    assert [event.kind for event in events_of(states)] == ["lost"]


@pytest.mark.parametrize("finds", [1, 3])
def test_one_detection_does_not_bring_a_missing_ball_back_into_play(finds):
    rally = Rally(0, (shot((3, 0, 1), (17, 0, 5)),))
    seen = list(detections_of(rally, sim_rig()))
    seen = [*seen[:30], *[[]] * 10, *seen[40 : 40 + finds], *[[]] * 5]
    states = list(track_ideally(rally, sim_rig(), Settings(), seen))
    assert {state.ball.id for state in states[39:] if state.ball} == ({states[29].ball.id} if finds > 1 else set())


def test_a_crowded_message_fits_in_16_kb():
    strays = tuple(shot((9 + n % 3, n - 5, 1), (-4, 0, 1 + n / 2)) for n in range(11))
    states = track(Rally(0, (shot((20, 0, 1), (-11, 0, 14)),), strays))
    assert max(len(state.others) for state in states) == 6
    assert max(len(encode(state)) for state in states) < 15_000


@pytest.mark.parametrize("seed", range(3))
def test_wild_movers_always_give_a_sendable_message(seed):
    """Things that jump, hover, dive underground and outrun any serve."""
    rng, strays = np.random.default_rng(seed), []
    for start_s in np.arange(0, 6, 0.25):
        velocities = np.repeat(rng.normal(0, rng.choice((0.5, 5, 40)), (6, 3)), rng.integers(10, 120, 6), axis=0)
        strays.append(Trajectory(start_s, rng.uniform((0.5, -2, -0.3), (12, 2, 2)) + 0.002 * velocities.cumsum(axis=0)))
    states = track(Rally(seed, (), tuple(strays)))
    assert sum(bool(state.ball or state.others) for state in states) > 100
    assert all(decode(encode(state)) == state for state in states)
    assert all(encode(state) == msgpack.packb(state.model_dump()) for state in states)


def test_hindsight_widens_and_narrows_each_axis_within_limits_and_each_lead_alone():
    hindsight, covariance = Hindsight(), np.array([[0.0101, 0.0099], [0.0099, 0.0101]])
    np.testing.assert_allclose(scaled(covariance, LATE_S, hindsight.scales), covariance, rtol=1e-4)
    for _ in range(30):
        hindsight.learn({LATE_S: Prediction(LATE_S, np.zeros(2), covariance)}, np.array([0.17, 0.17]))
    late, early = (scaled(covariance, to_go_s, hindsight.scales) for to_go_s in (LATE_S, EARLY_S))
    np.testing.assert_allclose(np.linalg.eigvalsh(late), (0.2 * 0.0002, 2.8 * 0.02), rtol=0.05)
    np.testing.assert_allclose(early, covariance, rtol=1e-4)


def test_the_last_shot_sharpens_the_speed_of_its_return():
    def speed_misses_m_s(seed):
        rally = turned(shot((3, 0, 1), (19, 0, 6), bounces=2), 1.6 + seed / 500, (-22, 1, 5))
        t_s = rally.shots[1].t_start_s + 0.3
        true_m_s = (rally.shots[1].at(t_s + 0.002) - rally.shots[1].at(t_s - 0.018))[0] / 0.02
        states = (track(Rally(seed, shots))[: round(t_s * 60)] for shots in (rally.shots, rally.shots[1:]))
        return [ball.velocity[0] - true_m_s for ball in (one[-1].ball for one in states)]

    followed_m_s, alone_m_s = np.sqrt(np.mean(np.square([speed_misses_m_s(seed) for seed in range(10)]), axis=0))
    assert followed_m_s < 0.8 * alone_m_s


def test_a_shot_is_taken_up_at_once_although_other_things_fill_the_list_of_tracks():
    ticks_s = np.arange(500)[:, None] * 0.002
    specks = [Trajectory(0, np.array([9, y_m, 4]) + ticks_s * (0, 0, -2)) for y_m in np.linspace(-5, 5, MAX_TRACKS)]
    rally = Rally(0, (shot((23, 0, 1), (-24, 0, 4), 0.5, bounces=1),), tuple(specks))
    seen = [
        [one._replace(confidence=0.5) if one.diameter_px > 2.5 else one for one in frame]
        for frame in detections_of(rally, sim_rig())
    ]
    states = list(track_ideally(rally, sim_rig(), Settings(), seen))
    assert states[28].ball is None
    assert states[38].ball.position[0] > 17
