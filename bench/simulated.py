"""Errors 0.3 s ahead, through the whole pipeline: python bench/simulated.py TABLE [RUNS]

TABLE is hardships, cameras, base or one-camera. Each run is a fresh start and six shots.
"""

import sys
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ballsight.app.assembly import assemble
from ballsight.camera.factory_file import USB_ROW_TIME_US, ZED_MODES
from ballsight.common.process import set_up_process
from ballsight.config.settings import BaseSettings, CameraSettings, OneCameraSettings, Settings
from ballsight.geometry.lens import make_lens
from ballsight.geometry.optics import Calibration
from ballsight.sim import hardships
from ballsight.sim.filming import SimSource
from ballsight.sim.rally import LOB, SERVE, drives
from ballsight.sim.riding import ScriptedSim
from ballsight.tools.evaluate.scenes import summarise, truths_of

Case = Callable[[int], SimSource]


def zed(resolution: str, fps: int, focal_px: float, baseline_m: float = 0.12, *, rolling: bool = True) -> Case:
    width_px, height_px, _ = ZED_MODES[resolution]
    lens = make_lens(focal_px, focal_px, width_px / 2, height_px / 2)
    row_time_us = USB_ROW_TIME_US[height_px] if rolling else 0.0
    calibration = Calibration(width_px, height_px, (lens, lens), np.eye(3), np.array([-baseline_m, 0, 0]), row_time_us)
    return lambda seed: SimSource(drives(seed), CameraSettings(fps=fps), calibration=calibration)


def mounted(position: tuple[float, float, float], yaw_deg: float, pitch_deg: float) -> Case:
    return lambda seed: SimSource(drives(seed), CameraSettings(position=position, yaw_deg=yaw_deg, pitch_deg=pitch_deg))


TABLES: dict[str, dict[str, Case]] = {
    "hardships": {
        "Drives": lambda seed: SimSource(drives(seed)),
        "A 0.2 s occlusion in each shot": lambda seed: SimSource(hardships.occluded(drives(seed))),
        "The left eye blocked for 0.3 s": lambda seed: SimSource(hardships.occluded(drives(seed), 0.3, eyes=(0,))),
        "10 % of frames dropped": lambda seed: SimSource(hardships.dropping(drives(seed))),
        "A corrupt frame in each shot": lambda seed: SimSource(hardships.corrupted(drives(seed))),
        "20 resting balls and a second flying": lambda seed: SimSource(hardships.crowded(drives(seed))),
        "0.5 px of disparity drift": lambda seed: SimSource(replace(drives(seed), disparity_offset_px=0.5)),
        "Serves at 50 m/s": lambda seed: SimSource(drives(seed, stroke=SERVE)),
        "Lobs that leave the picture": lambda seed: SimSource(drives(seed, stroke=LOB)),
    },
    "base": {"A base at 2 m/s and 90 degrees a second": lambda seed: ScriptedSim(drives(seed))},
    "one-camera": {"One camera, focal length 1000 px": zed("HD720", 60, 1000, rolling=False)},
    "cameras": {
        "ZED 2 or 2i 2.1 mm, 720p at 60": zed("HD720", 60, 530),
        "ZED 2, VGA at 100": zed("VGA", 100, 265),
        "ZED 2, 1080p at 30": zed("HD1080", 30, 1060),
        "ZED 2i 4 mm, 720p at 60": zed("HD720", 60, 952),
        "ZED, 720p at 60": zed("HD720", 60, 700),
        "ZED Mini, 720p at 60": zed("HD720", 60, 700, 0.063),
        "ZED X 2.2 mm, 1200p at 60": zed("HD1200", 60, 735, rolling=False),
        "ZED X Mini 2.2 mm, 1200p at 60": zed("HD1200", 60, 735, 0.05, rolling=False),
        "ZED 2, 0.6 m high": mounted((-0.5, 0.2, 0.6), 0, 5),
        "ZED 2, 3 m high and 3 m behind the baseline": mounted((-3, 0, 3), 0, -8),
        "ZED 2, beside the court at the service line": mounted((5.5, -6.5, 1.5), 62, 0),
    },
}


def main(table: str, runs: int) -> None:
    print("| Case | Shots tracked throughout | Landing (m) | Intercept (m) | Inside 95 % |\n|---|---|---|---|---|")
    for name, make in TABLES[table].items():
        scenes, kept = [], []
        for seed in range(100, 100 + runs):
            source = make(seed)
            frames, lens = iter(source.read, None), None
            if table == "one-camera":
                source.calibration, source.width_px, lens = None, 1280, OneCameraSettings(focal_px=1000)
                frames = (replace(frame, image=frame.image[:, :1280].copy()) for frame in frames)
            pipeline = assemble(
                source,
                Settings(
                    camera=source.camera,
                    one_camera=lens,
                    base=BaseSettings() if isinstance(source, ScriptedSim) else None,
                ),
                "cpu",
                None,
                real_time=False,
            )
            states = [pipeline.step(frame, source.state) for frame in frames]
            scenes.append((truths_of(source.rally, 2.0), states))
            kept += [
                len(ids := hardships.ids_in_play(states, shot)) == 1 and None not in ids for shot in source.rally.shots
            ]
        scores = summarise(scenes)
        cells = ["{median:.3f} / {p90:.3f}".format(**scores[f"{kind}_0.3s_m"]) for kind in ("landing", "intercept")]
        print(f"| {name} | {sum(kept)} of {len(kept)} | {' | '.join(cells)} | {scores['inside_95']:.2f} |", flush=True)


if __name__ == "__main__":
    set_up_process()
    main(sys.argv[1], int(sys.argv[2]) if sys.argv[2:] else 4)
