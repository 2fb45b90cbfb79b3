"""Draws a state over its frame."""

import math
from collections import deque
from itertools import pairwise

import cv2
import numpy as np

from ballsight.geometry import court
from ballsight.geometry.frame import LEFT
from ballsight.geometry.rig import Rig
from ballsight_proto import Ball, BallState, Event, Landing
from ballsight_proto.messages import Vector3

WHITE, GREY, TRAIL = (255, 255, 255), (190, 190, 190), (66, 245, 214)
PATH, LANDING, INTERCEPT = (255, 230, 120), (80, 80, 255), (255, 120, 255)
BY_SOURCE = {"yolobr": (80, 255, 80), "ftoc": (0, 170, 255)}
CALLS = {True: ("in", (80, 255, 80)), False: ("out", LANDING), None: ("", WHITE)}
PATH_STEP_NS = SAME_NS = 20_000_000
SIGMAS_95 = 2.448
TRAIL_NS, MARK_NS = 500_000_000, 2_500_000_000
MAP_SHARE, MAP_FROM_PX = 0.3, 600  # of the picture's width
Colour = tuple[int, int, int]


class Overlay:
    """Give it the frames in order, since it draws the ball's trail and the recent bounces."""

    def __init__(self) -> None:
        self._trail: deque[tuple[int, int, tuple[float, float]]] = deque()  # an instant, a ball's id and its pixel
        self._bounces: dict[int, Event] = {}
        self._calls: dict[int, bool] = {}  # by the event's id

    def draw(self, image: np.ndarray, state: BallState, rig: Rig | None) -> np.ndarray:
        """The left eye, with the ball, its path, the landing's 95 % ellipse, and the court from above."""
        picture, t_ns, ball = image[:, : rig.width_px if rig else None].copy(), state.t_capture_ns or 0, state.ball
        self._remember(state, t_ns)
        for (_, one, start), (_, other, end) in pairwise(self._trail):
            if one == other:
                cv2.line(picture, _point(start), _point(end), TRAIL, 2, cv2.LINE_AA)
        for each in (*state.others, *filter(None, [ball])):
            if each.pixel and each.diameter_px:
                colour = BY_SOURCE.get(each.source, WHITE) if each is ball else GREY
                cv2.circle(picture, _point(each.pixel), round(each.diameter_px * 0.7 + 7), colour, 2, cv2.LINE_AA)
        marks = [(one.position, *CALLS[self._calls.get(key)]) for key, one in self._bounces.items() if one.position]
        for place_m, word, colour in marks:
            if rig and (place := rig.project(LEFT, np.array(place_m))):
                (u_px, v_px) = _point(place)
                cv2.ellipse(picture, (u_px, v_px), (12, 5), 0, 0, 360, colour, 2, cv2.LINE_AA)
                cv2.putText(picture, word, (u_px + 16, v_px + 6), cv2.FONT_HERSHEY_SIMPLEX, 0.7, colour, 2, cv2.LINE_AA)
        if rig and ball:
            _draw_in_perspective(picture, ball, rig)
        if (rig or marks or (ball and ball.position)) and picture.shape[1] >= MAP_FROM_PX:
            _draw_map(picture, ball, marks)
        _write(picture, _captions(state, t_ns))
        return picture

    def _remember(self, state: BallState, t_ns: int) -> None:
        if (ball := state.ball) and ball.pixel:
            self._trail.append((t_ns, ball.id, ball.pixel))
        while self._trail and self._trail[0][0] < t_ns - TRAIL_NS:
            self._trail.popleft()
        bounces = (*self._bounces.values(), *(event for event in state.events if event.kind == "bounce"))
        self._bounces = {event.id: event for event in bounces if event.t_ns > t_ns - MARK_NS}
        for key, event in self._bounces.items():
            if (
                ball
                and ball.first_bounce
                and ball.is_in is not None
                and abs(ball.first_bounce.t_ns - event.t_ns) < SAME_NS
            ):
                self._calls[key] = ball.is_in


def _captions(state: BallState, t_ns: int) -> list[tuple[str, Colour]]:
    lines = [(f"frame {state.frame}  {state.status}" + (f"  {state.ball.source}" if state.ball else ""), WHITE)]
    if (ball := state.ball) and ball.velocity:
        lines.append((f"{3.6 * math.hypot(*ball.velocity):.0f} km/h", TRAIL))
        for name, spot, colour in (("lands", ball.landing, LANDING), ("hit", ball.intercept, INTERCEPT)):
            if spot:
                place = "({:.2f}, {:.2f}, {:.2f}) m".format(*spot.position)
                lines.append((f"{name} at {place} in {(spot.t_ns - t_ns) / 1e9:.2f} s", colour))
    return lines


def _write(picture: np.ndarray, lines: list[tuple[str, Colour]]) -> None:
    scale = max(0.45, min(picture.shape[:2]) / 1100)
    for row, (text, colour) in enumerate(lines):
        (width_px, _), _ = cv2.getTextSize(text, cv2.FONT_HERSHEY_SIMPLEX, scale, 1)
        top, bottom = round(40 * scale * row), round(40 * scale * (row + 1))
        picture[top:bottom, : width_px + 16] //= 4
        cv2.putText(
            picture, text, (8, bottom - round(12 * scale)), cv2.FONT_HERSHEY_SIMPLEX, scale, colour, 1, cv2.LINE_AA
        )


def _point(pixel: tuple[float, ...]) -> tuple[int, int]:
    return round(pixel[0]), round(pixel[1])


def _path_m(ball: Ball) -> np.ndarray:
    if not ball.path:
        return np.zeros((0, 3))
    end_ns = (ball.intercept or ball.path[-1]).t_ns
    # From a little ahead, so that the line leaves the ball in view.
    instants_ns = {*range(ball.path[0].t_ns + 2 * PATH_STEP_NS, end_ns, PATH_STEP_NS), end_ns}
    instants_ns |= {ball.landing.t_ns} if ball.landing and ball.landing.t_ns < end_ns else set()
    knots = [ball.state_at(t_ns) for t_ns in sorted(instants_ns)]
    return np.array([knot.position for knot in knots if knot]).reshape(-1, 3)


def _ellipse_m(landing: Landing) -> np.ndarray:
    variances, axes = np.linalg.eigh(landing.covariance)
    angles = np.linspace(0, 2 * np.pi, 41)
    ring = np.column_stack([np.cos(angles), np.sin(angles)]) * SIGMAS_95 * np.sqrt(np.abs(variances)) @ axes.T
    return np.column_stack([ring + landing.position[:2], np.zeros(len(ring))])


def _draw_in_perspective(picture: np.ndarray, ball: Ball, rig: Rig) -> None:
    for points_m, colour in (
        (_path_m(ball), PATH),
        (_ellipse_m(ball.landing) if ball.landing else np.zeros((0, 3)), LANDING),
    ):
        places = [rig.project(LEFT, point_m) for point_m in points_m]
        for start, end in pairwise(places):
            if start and end:
                cv2.line(picture, _point(start), _point(end), colour, 2, cv2.LINE_AA)
    if ball.intercept and (place := rig.project(LEFT, np.array(ball.intercept.position))):
        cv2.drawMarker(picture, _point(place), INTERCEPT, cv2.MARKER_CROSS, 22, 2)


def _draw_map(picture: np.ndarray, ball: Ball | None, marks: list[tuple[Vector3, str, Colour]]) -> None:
    size_m = np.array([court.LENGTH_M + 3, 2 * court.DOUBLES_HALF_WIDTH_M + 1.5])
    px_per_m = min(MAP_SHARE * picture.shape[1] / size_m[0], len(picture) / size_m[1])
    width_px, height_px = (size_m * px_per_m).astype(int)
    inset = picture[-height_px:, -width_px:]
    inset //= 4

    def draw(points_m: object, colour: Colour, thickness: int = 1) -> None:
        pixels = (np.array(points_m, float)[:, :2] * (1, -1) + (1.5, size_m[1] / 2)) * px_per_m
        cv2.polylines(
            inset, [np.clip(pixels, -1e4, 1e4).round().astype(np.int32)], False, colour, thickness, cv2.LINE_AA
        )

    for outline_m in court.OUTLINES_M:
        draw(outline_m, GREY)
    for place_m, _, colour in marks:
        draw([place_m] * 2, colour, 7)
    if ball and ball.position:
        draw([ball.position, *_path_m(ball)], PATH)
        draw([ball.position] * 2, TRAIL, 7)
        if ball.landing:
            draw(_ellipse_m(ball.landing), LANDING, 2)
