"""Reproduces the shipped network that centres far balls: python models/train_far_centres.py DATA"""

import argparse
from functools import partial
from pathlib import Path

from ballsight.tools.train.corpus import load_corpus
from ballsight.tools.train.far_balls.learning import fit
from ballsight.tools.train.far_balls.pairs import draw_pairs
from ballsight.tools.train.fit import Recipe

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    parser.add_argument("data", type=Path, help="folder with backgrounds/ and stills/")
    parser.add_argument("--out", type=Path, default=Path("far-centres.onnx"))
    parser.add_argument("--seed", type=int, default=0, help="seeds drawing, sampling and the first weights")
    parser.add_argument("--steps", type=int, default=64_000, help="of the optimiser")
    parser.add_argument("--draw-every", type=int, default=20, help="steps for each 256 new pairs")
    parser.add_argument("--batch", type=int, default=128, help="pairs a step")
    parser.add_argument("--pool", type=int, default=1_000_000, help="pairs kept on the device, 6 kB each")
    options = parser.parse_args()
    recipe = Recipe(options.seed, options.steps, options.batch, options.pool, options.draw_every)
    fit(partial(draw_pairs, load_corpus(options.data)), recipe, options.out)
