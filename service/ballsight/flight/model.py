"""The one flight model: gravity, drag, Magnus lift, spin decay, and bounces that slide or grip."""

import math

import numba
import numpy as np

from ballsight.config.settings import Settings

# The state. Motion first, then what is constant over a flight, then the camera's own errors.
X, Y, Z, VX, VY, VZ, WX, WY, WZ = range(9)
DRAG, WIND_X, WIND_Y, RESTITUTION, FRICTION, SKID, SWERVE, LIFT_DRAG, LIFT_GAIN, DISPARITY_PX, ROW_PX = range(9, 20)
POSITION, VELOCITY, SPIN = slice(0, 3), slice(3, 6), slice(6, 9)
MOTION_SIZE, FLIGHT_SIZE, STATE_SIZE = 9, 18, 20
# Blocks of this many errors follow. A moving base's are in standard deviations: six of its pose, then the poses' clock.
POSE_ERRORS = 7
# Then each other camera has one: three turns in milliradians, its focal length in thousandths, its offsets, its clock.
PAN, TILT, ROLL, ZOOM, OTHER_DISPARITY_PX, OTHER_ROW_PX, LAG_S = range(POSE_ERRORS)
# A knot is the motion, then these.
T_S, BOUNCES = 9, 10
KNOT_SIZE = 11
# The physics: constants that are set, never estimated.
RADIUS_M, AIR_PER_M, LIFT_SLOPE, LIFT_SATURATION, SPIN_DECAY_PER_M, RESTITUTION_PER_DEG = range(6)

GRAVITY_M_S2 = 9.81
INERTIA = 0.55  # of m R^2
STEP_S = 0.1  # at this step a whole 50 m/s serve is right within 1 mm
MAX_KNOTS = 56  # enough for the forecast's horizon, and two for each bounce
ROLLING_M_S = 0.6  # a smaller rebound would land again within one step
NUDGE = 1e-6  # for forward differences
# Lift is Stepanek's 1 / (2.022 + 0.981 / S), for the spin ratio S. Spin decay is Cross and Lindsey's 2 % in 6.4 m.
STEPANEK_CONSTANT, STEPANEK_SLOPE, DECAY_PER_M = 2.022, 0.981, 0.0032
# A steeper ball rebounds less. That was measured between these angles, and a surface is quoted at the middle one.
REBOUND_PER_DEG, FLATTEST_DEG, QUOTED_DEG, STEEPEST_DEG = -0.002, 15.0, 30.0, 45.0
MAX_DRAG = 2.0  # a trial fit with a larger coefficient would make the integration unstable
CONTACT_STEPS = 6  # of Newton's method, to find the instant of a bounce
MIN_FALL_M_S = 0.01  # keeps those steps finite for a ball that only grazes the ground
MIN_STEP_S = 1e-6  # so that even a flight of no duration has two knots
MIN_CUBIC_S = 2e-3  # between knots that are closer, a cubic is ill-conditioned


def make_physics(settings: Settings) -> np.ndarray:
    radius_m = settings.ball.diameter_m / 2
    air_per_m = settings.air.density_kg_m3 * math.pi * radius_m**2 / (2 * settings.ball.mass_kg)
    lift = 1 / STEPANEK_SLOPE, STEPANEK_CONSTANT / STEPANEK_SLOPE
    return np.array([radius_m, air_per_m, *lift, DECAY_PER_M, REBOUND_PER_DEG])


def first_error(settings: Settings, camera: int) -> int:
    """Where in the state the errors of this other camera start. The first of them is camera 0."""
    return STATE_SIZE + POSE_ERRORS * (camera + bool(settings.base))


Vector = tuple[float, float, float]


@numba.njit(cache=True, nogil=True, error_model="numpy")
def _acceleration(state: np.ndarray, physics: np.ndarray, velocity: Vector, spin: Vector) -> Vector:
    vx, vy, vz = velocity[0] - state[WIND_X], velocity[1] - state[WIND_Y], velocity[2]
    wx, wy, wz = spin
    speed = math.sqrt(vx * vx + vy * vy + vz * vz + 1e-12)
    lx, ly, lz = wy * vz - wz * vy, wz * vx - wx * vz, wx * vy - wy * vx
    ratio = physics[RADIUS_M] * math.sqrt(lx * lx + ly * ly + lz * lz) / (speed * speed)
    slope = physics[LIFT_SLOPE] / (1 + physics[LIFT_SATURATION] * ratio)  # the lift coefficient is slope * ratio
    # Published laws of lift part ways at high spin, which a fast ball has after its bounce.
    lift = physics[AIR_PER_M] * physics[RADIUS_M] * slope * (1 + state[LIFT_GAIN] * min(ratio, 1.0))
    drag = physics[AIR_PER_M] * min(max(state[DRAG] + state[LIFT_DRAG] * slope * ratio, 0.0), MAX_DRAG) * speed
    return lift * lx - drag * vx, lift * ly - drag * vy, lift * lz - drag * vz - GRAVITY_M_S2


@numba.njit(cache=True, nogil=True)
def _plus(a: Vector, b: Vector, times: float) -> Vector:
    return a[0] + times * b[0], a[1] + times * b[1], a[2] + times * b[2]


@numba.njit(cache=True, nogil=True, error_model="numpy")
def _step(state: np.ndarray, physics: np.ndarray, before: np.ndarray, step_s: float, after: np.ndarray) -> None:
    """One Runge-Kutta step through the air, from one knot to the next."""
    velocity, spin = (before[VX], before[VY], before[VZ]), (before[WX], before[WY], before[WZ])
    half_decay = physics[SPIN_DECAY_PER_M] * math.sqrt(before[VX] ** 2 + before[VY] ** 2 + before[VZ] ** 2) * step_s / 2
    middle_spin = _plus(spin, spin, -half_decay)
    last_spin = _plus(middle_spin, middle_spin, -half_decay)
    a = _acceleration(state, physics, velocity, spin)
    b = _acceleration(state, physics, _plus(velocity, a, step_s / 2), middle_spin)
    c = _acceleration(state, physics, _plus(velocity, b, step_s / 2), middle_spin)
    d = _acceleration(state, physics, _plus(velocity, c, step_s), last_spin)
    for axis in range(3):
        after[X + axis] = before[X + axis] + step_s * (velocity[axis] + step_s / 6 * (a[axis] + b[axis] + c[axis]))
        after[VX + axis] = velocity[axis] + step_s / 6 * (a[axis] + 2 * b[axis] + 2 * c[axis] + d[axis])
        after[WX + axis] = last_spin[axis]
    after[T_S], after[BOUNCES] = before[T_S] + step_s, before[BOUNCES]


@numba.njit(cache=True, nogil=True, error_model="numpy")
def bounce(state: np.ndarray, physics: np.ndarray, knot: np.ndarray) -> None:
    """Apply the ground's impulse to `knot`: a rigid ball that slides, or grips if friction allows."""
    radius_m, fall = physics[RADIUS_M], -knot[VZ]
    incidence_deg = math.degrees(math.atan2(fall, math.hypot(knot[VX], knot[VY])))
    restitution = state[RESTITUTION] + physics[RESTITUTION_PER_DEG] * (
        min(max(incidence_deg, FLATTEST_DEG), STEEPEST_DEG) - QUOTED_DEG
    )
    restitution = min(max(restitution, 0.0), 1.0)
    energy = _energy(knot, radius_m)
    slip_x, slip_y = knot[VX] - radius_m * knot[WY], knot[VY] + radius_m * knot[WX]
    friction = max(state[FRICTION], 0.0) * (1 + restitution) * fall / (math.hypot(slip_x, slip_y) + 1e-12)
    share = min(INERTIA / (1 + INERTIA), friction)
    vx, vy = knot[VX] - share * slip_x, knot[VY] - share * slip_y
    knot[WX] -= share * slip_y / (INERTIA * radius_m)
    knot[WY] += share * slip_x / (INERTIA * radius_m)
    # A real ball deforms and a real court is uneven: skid and swerve are what the rigid model leaves out.
    knot[VX], knot[VY] = (1 - state[SKID]) * vx - state[SWERVE] * vy, (1 - state[SKID]) * vy + state[SWERVE] * vx
    knot[VZ] = restitution * fall
    excess = math.sqrt(_energy(knot, radius_m) / (energy + 1e-12))
    if excess > 1:
        for index in range(VX, MOTION_SIZE):
            knot[index] /= excess
    knot[BOUNCES] += 1


@numba.njit(cache=True, nogil=True)
def _energy(knot: np.ndarray, radius_m: float) -> float:
    spin_squared = knot[WX] ** 2 + knot[WY] ** 2 + knot[WZ] ** 2
    return float(knot[VX] ** 2 + knot[VY] ** 2 + knot[VZ] ** 2 + INERTIA * radius_m**2 * spin_squared)


@numba.njit(cache=True, nogil=True, error_model="numpy")
def roll_out(state: np.ndarray, physics: np.ndarray, duration_s: float, max_bounces: int) -> np.ndarray:
    """Knots from now until `duration_s` or just after `max_bounces`. A bounce has two, at one instant."""
    knots, radius_m = np.zeros((MAX_KNOTS, KNOT_SIZE)), physics[RADIUS_M]
    for index in range(MOTION_SIZE):
        knots[0, index] = state[index]
    count = 1
    while count < MAX_KNOTS - 1 and (count == 1 or knots[count - 1, T_S] < duration_s - 1e-9):
        before, after = knots[count - 1], knots[count]
        step_s = min(STEP_S, max(duration_s - before[T_S], MIN_STEP_S))
        _step(state, physics, before, step_s, after)
        count += 1
        if before[Z] <= radius_m + 1e-9 and abs(before[VZ]) < ROLLING_M_S:
            after[Z], after[VZ] = before[Z], 0.0
        elif after[Z] < radius_m and after[VZ] < 0:
            for _ in range(CONTACT_STEPS):
                step_s = max(0.0, step_s - (after[Z] - radius_m) / min(after[VZ], -MIN_FALL_M_S))
                _step(state, physics, before, step_s, after)
            for index in range(KNOT_SIZE):
                knots[count, index] = after[index]
            bounce(state, physics, knots[count])
            count += 1
            if knots[count - 1, BOUNCES] >= max_bounces:
                break
    return knots[:count]


@numba.njit(cache=True, nogil=True, error_model="numpy")
def rewound(state: np.ndarray, physics: np.ndarray, duration_s: float) -> np.ndarray:
    """The motion this long ago, of a ball that has been in the air since."""
    knots, steps = np.zeros((2, KNOT_SIZE)), 1 + int(duration_s / (2 * STEP_S))
    for index in range(MOTION_SIZE):
        knots[0, index] = state[index]
    for step in range(steps):
        _step(state, physics, knots[step % 2], -duration_s / steps, knots[1 - step % 2])
    return knots[steps % 2, :MOTION_SIZE].copy()


@numba.njit(cache=True, nogil=True, error_model="numpy")
def between(before: np.ndarray, after: np.ndarray, t_s: float, axis: int) -> tuple[float, float]:
    """Position and velocity along one axis, on the cubic through two knots or just beyond them."""
    span_s, elapsed_s = after[T_S] - before[T_S], t_s - before[T_S]
    p0, v0, v1 = before[X + axis], before[VX + axis], after[VX + axis]
    if span_s < MIN_CUBIC_S:
        return after[X + axis] + v1 * (t_s - after[T_S]), v1
    mean = (after[X + axis] - p0) / span_s
    square, cube = (3 * mean - 2 * v0 - v1) / span_s, (v0 + v1 - 2 * mean) / span_s**2
    position = p0 + elapsed_s * (v0 + elapsed_s * (square + elapsed_s * cube))
    return position, v0 + elapsed_s * (2 * square + 3 * elapsed_s * cube)


@numba.njit(cache=True, nogil=True)
def nudged(state: np.ndarray, index: int) -> np.ndarray:
    copy = state.copy()
    copy[index] += NUDGE
    return copy


@numba.njit(cache=True, nogil=True)
def propagate(state: np.ndarray, physics: np.ndarray, duration_s: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The state after `duration_s`, its Jacobian, and the knots on the way."""
    knots = roll_out(state, physics, duration_s, MAX_KNOTS)
    later, jacobian = state.copy(), np.eye(len(state))
    for row in range(MOTION_SIZE):
        later[row] = knots[-1, row]
    for column in range(FLIGHT_SIZE):
        last = roll_out(nudged(state, column), physics, duration_s, MAX_KNOTS)[-1]
        if last[BOUNCES] == knots[-1, BOUNCES]:  # else the nudge crossed a bounce, and the slope is not defined
            for row in range(MOTION_SIZE):
                jacobian[row, column] = (last[row] - later[row]) / NUDGE
    return later, jacobian, knots
