"""How the time of tracking grows with the number of balls, and a subscriber's costs: python bench/scaling.py"""

import time
import timeit

import numpy as np

from ballsight.common.process import set_up_process
from ballsight.config.settings import CameraSettings, Settings
from ballsight.geometry.rig import Rig
from ballsight.sim.filming import POSE, sim_calibration
from ballsight.sim.ideal import detections_of, track_ideally
from ballsight.sim.physics import fly
from ballsight.sim.rally import Rally
from ballsight_proto import decode, encode

if __name__ == "__main__":
    set_up_process()
    settings = Settings(camera=CameraSettings(**POSE))
    rig = Rig.from_settings(sim_calibration(), settings.camera)
    for count in (1, 1, 2, 5, 10):  # the first loads the compiled code
        starts_m = [np.array([10 + ball % 2, 0.7 * ball - 3, 1 + 0.5 * (ball % 3)]) for ball in range(count)]
        rally = Rally(0, tuple(fly(0, start_m, np.array([-5.0, 0, 4])).until(1.4) for start_m in starts_m))
        seen, states, stamps_s = list(detections_of(rally, rig)), [], [time.perf_counter()]
        for state in track_ideally(rally, rig, settings, seen, lambda: stamps_s.append(time.perf_counter())):  # noqa: B023
            states.append(state)
            stamps_s.append(time.perf_counter())
        before_ms, after_ms = 1e3 * np.median(np.diff(stamps_s).reshape(-1, 2), axis=0)
        print(f"{count} balls: {before_ms:.2f} ms before the message, and {after_ms:.2f} ms after it")
    for name, state in (("ten balls", states[30]), ("one ball", states[30].model_copy(update={"others": ()}))):
        payload = encode(state)
        decode_us = 1e3 * timeit.timeit(lambda: decode(payload), number=1000)  # noqa: B023
        print(f"decoding {name}, {len(payload)} bytes: {decode_us:.0f} us")
