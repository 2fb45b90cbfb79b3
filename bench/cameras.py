"""What each arrangement of cameras gives on simulated drives: python bench/cameras.py [SHOTS]"""

import sys
from contextlib import closing
from pathlib import Path

from ballsight.app.options import Options
from ballsight.app.playback import Playback
from ballsight.common.process import set_up_process
from ballsight.config.settings_file import parse_settings
from ballsight.tools.evaluate.scenes import summarise, truths_of

BEHIND = "position = [-0.5, 0.2, 1.4]\nyaw_deg = 0\npitch_deg = 0\nroll_deg = 0\n"
# x, y, z and yaw: beside the court, at the other side, and further along each.
PLACES = [(8, -8, 2.2, 58), (8, 8, 2.2, -58), (20, -8, 2.5, 110), (20, 8, 2.5, -110), (-2, -6, 3, 20)]
SINGLE = "focal_px = 700\n"


def others(count: int, more: str = "") -> str:
    return "".join(
        f'[other_cameras.c{index}]\nsource = "sim"\nposition = [{x}, {y}, {z}]\nyaw_deg = {yaw}\npitch_deg = -2\n{more}'
        for index, (x, y, z, yaw) in enumerate(PLACES[:count])
    )


ARRANGEMENTS = {
    "One single camera behind the baseline": f"[one_camera]\n{SINGLE}",
    "One stereo camera behind the baseline": "",
    "Two single cameras, one beside the court": f"[one_camera]\n{SINGLE}" + others(1, SINGLE),
    "A stereo camera, and a single one beside the court": others(1, SINGLE),
    "Two stereo cameras": others(1),
    "Six stereo cameras": others(5),
}


def main(shots: int) -> None:
    print("| Cameras | 0.2 s after the hit | 0.4 s after | 0.3 s before the bounce | Confidently wrong | Inside 95 % |")
    for name, more in ARRANGEMENTS.items():
        settings = parse_settings(f"[camera]\n{BEHIND}{more}", Path(name))
        with closing(Playback(f"sim:200:{shots}", settings, Options(device="cpu"))) as playback:
            scores = summarise([(truths_of(playback.source.rally, 2.0), [state for _, state in playback])])
        cells = ["{median:.2f} / {p90:.2f}".format(**scores[f"landing_{at}s_m"]) for at in ("hit+0.2", "hit+0.4", 0.3)]
        print(
            f"| {name} | {' | '.join(cells)} | {scores['confidently_wrong']:.3f} | {scores['inside_95']:.2f} |",
            flush=True,
        )


if __name__ == "__main__":
    set_up_process()
    main(int(sys.argv[1]) if sys.argv[1:] else 16)
