"""What a session's figures suggest doing."""

from typing import Any

from ballsight.common.quantiles import quantile
from ballsight.tools.report.session import Session

# The errors are past what a racket covers 0.3 s ahead, and what a base makes up for in 0.8 s.
LATE_ERROR_M, EARLY_ERROR_M, HONEST_SHARE = 0.15, 0.5, 0.85
MIN_BOUNCES, SEEN_SHARE, DROPPED_SHARE, SLOW_MS = 5, 0.6, 0.01, 16.0


def suggestions(session: Session, figures: dict[str, Any]) -> list[str]:
    def median_m(name: str) -> float:
        return float(figures.get(name, {}).get("median", 0))

    shots, bounces, enough = figures["shots"], figures["bounces"], figures["bounces"] >= MIN_BOUNCES
    dropped = (lost := sum(session.dropped.values())) / (lost + session.messages)
    rules = {
        "No shot was tracked in 3D. That needs a stereo camera or [one_camera], and a pose from ballsight calibrate "
        "court.": not shots,
        "Too few bounces were seen to go by. Record a longer session.": shots and not enough,
        f"Only {bounces} of {shots} shots were seen to bounce. Aim the camera so that it sees the ground where they "
        "land.": bounces < SEEN_SHARE * shots,
        "Even 0.3 s ahead the landing is far off. Shorten the exposure, stiffen the mount, check the [ball] settings, "
        "or add a camera at the side.": enough and median_m("landing_0.3s_m") > LATE_ERROR_M,
        "Early predictions are rough. If the robot must start that early, add a camera at the side of the "
        "court.": enough and median_m("landing_0.8s_m") > EARLY_ERROR_M,
        "The stated errors are too small. Check the pose with ballsight doctor, and check [ball] and court.surface. "
        "Until then, let the controller allow twice the stated error.": enough
        and (figures["inside_95"] or 1) < HONEST_SHARE,
        f"{dropped:.0%} of the frames were dropped. Stop other programs, or choose a smaller size or rate.": dropped
        > DROPPED_SHARE,
        "Some answers took longer than a frame. Run ballsight bench to see what is slow.": session.latencies_ms
        and quantile(session.latencies_ms, 0.99) > SLOW_MS,
    }
    found = [*session.set_up.sentences(), *(text for text, applies in rules.items() if applies)]
    return found or ["Nothing stands out."]
