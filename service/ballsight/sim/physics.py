"""The simulator's truth. On purpose it shares no code with the filter, and follows other published laws."""

import math
from dataclasses import dataclass

import numpy as np

TICK_S = 0.002
RADIUS_M = 0.033
_AIR_PER_M = 0.0359


@dataclass(frozen=True, eq=False)
class Trajectory:
    """Positions every tick from `t_start_s`, and each ground contact as an instant and a point."""

    t_start_s: float
    positions_m: np.ndarray
    contacts: tuple[tuple[float, np.ndarray], ...] = ()

    @property
    def t_end_s(self) -> float:
        return self.t_start_s + (len(self.positions_m) - 1) * TICK_S

    def at(self, t_s: float) -> np.ndarray | None:
        if not self.t_start_s <= t_s < self.t_end_s:
            return None
        tick, part = divmod((t_s - self.t_start_s) / TICK_S, 1)
        before, after = self.positions_m[min(int(tick), len(self.positions_m) - 2) :][:2]
        position: np.ndarray = before + part * (after - before)
        return position

    def crossing(self, x_m: float) -> tuple[float, np.ndarray] | None:
        """When and where it first passes this distance from the baseline."""
        side = self.positions_m[:, 0] - x_m
        ticks = np.flatnonzero(side[:-1] * side[1:] <= 0)
        if not len(ticks):
            return None
        tick = int(ticks[0])
        part = side[tick] / (side[tick] - side[tick + 1])
        before, after = self.positions_m[tick : tick + 2]
        return self.t_start_s + (tick + part) * TICK_S, before + part * (after - before)

    def until(self, t_s: float) -> Trajectory:
        ticks = math.ceil((t_s - self.t_start_s) / TICK_S) + 1
        return Trajectory(self.t_start_s, self.positions_m[:ticks], tuple(c for c in self.contacts if c[0] < t_s))


def fly(
    t_start_s: float,
    position_m: np.ndarray,
    velocity_m_s: np.ndarray,
    topspin_rad_s: float = 0.0,
    drag: float = 0.55,
    wind_m_s: tuple[float, float] = (0.0, 0.0),
    bounces: int = 2,
) -> Trajectory:
    """Until ground contact number `bounces`. Lift is Cross's 0.6 S; the bounce is planar, with his angle law."""
    (x, y, z), (vx, vy, vz), spin = position_m.tolist(), velocity_m_s.tolist(), topspin_rad_s
    ground_speed = math.hypot(vx, vy) + 1e-9
    axis_x, axis_y = -vy / ground_speed, vx / ground_speed
    points, contacts = [(x, y, z)], list[tuple[float, np.ndarray]]()
    while len(contacts) < bounces:
        ux, uy = vx - wind_m_s[0], vy - wind_m_s[1]
        slowing, lift = _AIR_PER_M * drag * math.sqrt(ux * ux + uy * uy + vz * vz), _AIR_PER_M * 0.6 * RADIUS_M * spin
        ax, ay = lift * axis_y * vz - slowing * ux, -lift * axis_x * vz - slowing * uy
        az = lift * (axis_x * uy - axis_y * ux) - slowing * vz - 9.81
        vx, vy, vz = vx + ax * TICK_S, vy + ay * TICK_S, vz + az * TICK_S
        x, y, z = x + vx * TICK_S, y + vy * TICK_S, z + vz * TICK_S
        if z < RADIUS_M:
            late_s = (z - RADIUS_M) / vz
            x, y = x - vx * late_s, y - vy * late_s
            contacts.append((t_start_s + len(points) * TICK_S - late_s, np.array([x, y, RADIUS_M])))
            forward = math.hypot(vx, vy) + 1e-9
            restitution = max(0.74, 0.95 - 0.005 * math.degrees(math.atan2(-vz, forward)))
            limit = 0.65 * (1 + restitution) * -vz
            loss = min(max(1.1 * 0.355 * (forward - RADIUS_M * spin), -limit), limit)
            vx, vy, vz = vx * (1 - loss / forward), vy * (1 - loss / forward), -restitution * vz
            spin += loss / (0.55 * RADIUS_M)
            x, y, z = x + vx * late_s, y + vy * late_s, RADIUS_M + vz * late_s
        points.append((x, y, z))
    return Trajectory(t_start_s, np.array(points), tuple(contacts))
