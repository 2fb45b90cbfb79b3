"""The confirmed tracks in videos that show no ball: python bench/false_tracks.py full|windows VIDEO..."""

import sys
from collections import defaultdict

from ballsight.assembly import assemble
from ballsight.camera.sources import open_source
from ballsight.settings import Settings

if __name__ == "__main__":
    for name in sys.argv[2:]:
        source, settings = open_source(name, Settings())
        pipeline, frames = assemble(source, settings, "cpu", sys.argv[1], real_time=False), defaultdict(list)
        for state in map(pipeline.step, iter(source.read, None)):
            for ball in filter(None, (state.ball, *state.others)):
                frames[ball.id].append(state.frame)
        lasted_s = [round(len(seen) / source.fps, 2) for seen in frames.values()]
        print(f"{name}: {(state.frame + 1) / source.fps:.1f} s; tracks lasting {lasted_s} s")
