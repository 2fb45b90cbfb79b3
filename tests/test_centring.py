"""Centring, on balls that are drawn finely and then reduced, which owes nothing to its own model."""

import cv2
import numpy as np
import pytest

from ballsight.detect.centring import Centring, learnt_background
from ballsight.detect.far_centring import NO_BALL_SIGMA_PX, centre_far_balls
from ballsight.detect.history import History
from ballsight.geometry.frame import LEFT, Detection
from ballsight.sim.filming import ball_light

FINE, SIDE_PX = 8, 64
YELLOW, DARK = (0.15, 0.85, 0.7), (0.03, 0.12, 0.1)


def backdrop(kind, t_s=0.0):
    light = np.full(
        (SIDE_PX * FINE, SIDE_PX * FINE, 3), (0.85, 0.8, 0.75) if kind == "sky" else (0.3, 0.14, 0.06), np.float32
    )
    if kind == "edge":
        light[:, SIDE_PX * FINE // 2 :] = 0.02
    if kind == "player":  # whose dark arm swings behind the ball
        left = round(FINE * (SIDE_PX / 2 - 3 + 5 * np.sin(15 * t_s)))
        light[:, left : left + 6 * FINE] = 0.02
    return light


def photograph(light, rng, noise, through=1.0):
    small = cv2.resize(
        cv2.GaussianBlur(light * through, (0, 0), FINE / 2), (SIDE_PX,) * 2, interpolation=cv2.INTER_AREA
    )
    levels = (
        255 * small ** (1 / 2.2) + cv2.GaussianBlur(rng.normal(0, 2 * noise, small.shape[:2]), (0, 0), 0.6)[..., None]
    )
    levels += 0.5 * (levels - cv2.blur(levels, (3, 3)))  # the camera's sharpening
    return np.clip(levels + 0.5, 0, 255).astype(np.uint8)


def centre_many(
    ground="court", colour=YELLOW, diameter_px=4.0, streak_px=0.0, noise=2.0, net=False, shift_px=0.0, learnt=False
):
    """The errors of 60 centres across the picture, and their stated standard deviations."""
    rng, centring, results = np.random.default_rng(0), Centring(learnt_background), []
    v, u = (np.indices((SIDE_PX * FINE,) * 2, np.float32) + 0.5) / FINE - 0.5
    through = np.where((u % 1.7 < 0.3) | (v % 1.7 < 0.3), np.float32(0.1), np.float32(1))[..., None] if net else 1.0
    history = History(photograph(np.roll(backdrop(ground), round(shift_px * FINE), 1), rng, 0, through), 1)
    for frame in range(60):
        u_px, v_px = SIDE_PX / 2 + rng.uniform(-1.5, 1.5, 2)
        places = np.linspace(-0.5, 0.5, 1 + int(streak_px)) * streak_px
        cover = np.mean([np.hypot(u - u_px - at, v - v_px) < diameter_px / 2 for at in places], 0, np.float32)[
            ..., None
        ]
        shade = np.clip(1 - 0.5 * (v - np.float32(v_px)) / diameter_px, 0, 2)[..., None]
        light = backdrop(ground, frame / 60) * (1 - cover) + cover * shade * np.float32(colour)
        history.push(photograph(light, rng, noise, through))
        rough_px = rng.normal((u_px, v_px), 0.25).tolist()
        rough = Detection(LEFT, *rough_px, diameter_px * rng.uniform(0.85, 1.15), 0.9, "", 0.3)
        found = centre_far_balls(history, [rough])[rough] if learnt else centring.centre(history, rough)
        centring.settle([found])
        results.append((found.u_px - u_px, found.sigma_px))
    return np.array(results).T


@pytest.mark.parametrize(
    ("case", "limit_px"),
    [
        ({}, 0.04),
        ({"diameter_px": 2.0}, 0.05),
        ({"diameter_px": 20.0}, 0.04),
        ({"ground": "sky", "colour": DARK}, 0.04),
        ({"ground": "edge"}, 0.06),
        ({"ground": "edge", "shift_px": 0.5}, 0.07),
        ({"net": True}, 0.07),
        ({"streak_px": 8.0}, 0.12),
        ({"noise": 8.0}, 0.1),
    ],
    ids=str,
)
def test_centres_are_sharp_and_their_stated_error_is_the_real_one(case, limit_px):
    errors_px, sigmas_px = centre_many(**case)
    assert np.sqrt(np.mean(errors_px**2)) < limit_px
    assert 0.25 < np.sqrt(np.mean((errors_px / sigmas_px) ** 2)) < 1.6


@pytest.mark.parametrize("place_px", [(0.0, 0.0), (63.4, 30.0), (30.0, 63.4), (30.0, 30.0)])
@pytest.mark.parametrize("level", [0, 255])
def test_a_blank_picture_leaves_the_networks_centre(place_px, level):
    history, one = History(np.full((64, 64, 3), level, np.uint8), 1), Detection(LEFT, *place_px, 3.0, 0.9, "", 0.26)
    assert Centring(learnt_background).centre(history, one) == one


@pytest.mark.parametrize(
    ("case", "limit_px"),
    [
        ({}, 0.04),
        ({"diameter_px": 2.0}, 0.05),
        ({"ground": "sky", "colour": DARK}, 0.04),
        ({"ground": "edge"}, 0.06),
        ({"ground": "edge", "shift_px": 0.5}, 0.07),
        ({"net": True}, 0.07),
        ({"noise": 8.0}, 0.1),
    ],
    ids=str,
)
def test_the_network_centres_far_balls_as_sharply_and_knows_its_error(case, limit_px):
    errors_px, sigmas_px = centre_many(**case, learnt=True)
    assert np.sqrt(np.mean(errors_px**2)) < limit_px
    assert 0.25 < np.sqrt(np.mean((errors_px / sigmas_px) ** 2)) < 1.6


def test_in_front_of_a_moving_player_the_network_is_sharper_than_the_fit():
    fitted_px, learnt_px = (centre_many("player", diameter_px=2.5, learnt=learnt)[0] for learnt in (False, True))
    assert np.std(learnt_px) < 0.7 * np.std(fitted_px)


def test_the_network_leaves_large_balls_and_the_edges_to_the_fit_and_trusts_no_blank():
    history, far = History(np.full((64, 128, 3), 90, np.uint8), 2), Detection(LEFT, 30.0, 30.0, 3.0, 0.9, "", 0.26)
    others = [far._replace(diameter_px=12.0), far._replace(u_px=61.0), far._replace(v_px=2.0)]
    sharper = centre_far_balls(history, [*others, far])
    assert list(sharper) == [far]
    assert sharper[far].sigma_px > NO_BALL_SIGMA_PX


@pytest.mark.parametrize("diameter_px", [0.7, 1.5, 3.0, 9.0])
def test_the_simulator_draws_a_ball_where_it_is_and_no_brighter(diameter_px):
    for place_px in 11 + np.random.default_rng(0).random((30, 2)):
        green = ball_light(np.zeros((24, 24, 3), np.float32), tuple(place_px), diameter_px, (0.0, 0.0))[..., 1]
        centre_px = [green.sum(axis) @ np.arange(24) / green.sum() for axis in (0, 1)]
        assert np.abs(centre_px - place_px).max() < 0.025
        assert green.sum() == pytest.approx(0.78 * np.pi / 4 * diameter_px**2, rel=0.04)
