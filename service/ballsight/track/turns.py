"""Where one flight turns into the next, and what turned it."""

import math

import numpy as np

from ballsight.flight.model import VELOCITY, X
from ballsight.geometry import court
from ballsight.track.court_track import CourtTrack

# Two flights are compared at instants from just before the old one's last measurement to the new one's first.
MEETING_INSTANTS, MEETING_LEAD_S = 17, 0.02
MEETING_SIGMA_M = 0.06  # a racket carries the ball about this far
MAX_MEETING_SIGMAS = 4.0
# A turn is at the net or the wall if it is this near, beside its own error.
OBSTACLE_M, OBSTACLE_SIGMAS = 0.25, 3.0
CORD_M = 0.1  # a ball this far above the net can still clip the cord
GROUND_M = 0.15  # a lower turn may be a bounce
TURN_SIGMA_M_S = 0.7  # by which two fits of one flight differ, beside their covariances
SKID_SIGMA_M_S, MAX_SKID_SIGMAS = 2.0, 3.0  # a bounce changes the level velocity this little; a racket, more
MIN_HIT_SIGMAS = 2.0  # a smaller change of velocity is the same flight, found again


def meeting(predecessor: CourtTrack, successor: CourtTrack) -> tuple[float, float]:
    """When the two flights are nearest, and their distance then in standard deviations."""
    old, new = predecessor.flight, successor.flight
    t_last_s = predecessor.context.seconds(predecessor.t_measured_ns)
    times_s = np.linspace(t_last_s - MEETING_LEAD_S, new.t_start_s, MEETING_INSTANTS)
    # Position at time t is position + (t - now) * velocity, so its covariance follows from the 6x6.
    both = old.covariance[:6, :6] + new.covariance[:6, :6]
    reach = np.eye(3, 6) + (times_s - new.t_s)[:, None, None] * np.eye(3, 6, k=3)
    gaps = reach @ (old.state[:6] - new.state[:6])
    covariances = reach @ both @ reach.transpose(0, 2, 1) + MEETING_SIGMA_M**2 * np.eye(3)
    distances = np.einsum("ni,ni->n", gaps, np.linalg.solve(covariances, gaps[..., None])[..., 0])
    nearest = int(distances.argmin())
    return float(times_s[nearest]), math.sqrt(distances[nearest])


def name_turn(predecessor: CourtTrack, successor: CourtTrack, place_m: np.ndarray) -> str | None:
    """The kind of event that turned one flight into the other, if they differ."""
    old, new, layout = predecessor.flight, successor.flight, predecessor.context.settings.court
    x_m, y_m, z_m = place_m.tolist()
    near_m = OBSTACLE_M + OBSTACLE_SIGMAS * math.sqrt(old.covariance[X, X])
    if layout.net and abs(x_m - court.NET_X_M) < near_m and z_m < court.net_height_m(y_m) + CORD_M:
        return "net"
    if layout.wall_x is not None and abs(x_m - layout.wall_x) < near_m:
        return "wall"
    change = new.state[VELOCITY] - old.state[VELOCITY]
    covariance = new.covariance[VELOCITY, VELOCITY] + old.covariance[VELOCITY, VELOCITY] + TURN_SIGMA_M_S**2 * np.eye(3)
    skid = change[:2] @ np.linalg.solve(covariance[:2, :2] + SKID_SIGMA_M_S**2 * np.eye(2), change[:2])
    if z_m < GROUND_M and skid < MAX_SKID_SIGMAS**2:
        return "bounce"
    # So far away, three measurements hardly show a change of speed. But a ball that bounced there is returned.
    returned = predecessor.bounces and x_m > court.NET_X_M
    return "hit" if returned or change @ np.linalg.solve(covariance, change) > MIN_HIT_SIGMAS**2 else None
