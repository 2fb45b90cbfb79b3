"""Makes the README's picture from the simulator: python bench/picture.py docs/rally.jpg"""

import sys

import cv2

from ballsight.app.assembly import assemble
from ballsight.config.settings import CameraSettings, Settings
from ballsight.sim.filming import SimSource
from ballsight.sim.rally import drives
from ballsight.tools.view.overlay import Overlay

if __name__ == "__main__":
    source = SimSource(drives(0), CameraSettings(position=(0.5, -3.2, 1.8), yaw_deg=24, pitch_deg=-8))
    pipeline = assemble(source, Settings(camera=source.camera), "cpu", None, real_time=False)
    for frame in iter(source.read, None):
        state = pipeline.step(frame, source.state)
        if frame.index / source.fps > source.rally.shots[2].contacts[0][0] - 0.3:
            cv2.imwrite(sys.argv[1], Overlay().draw(frame.image, state, pipeline.rig))
            break
