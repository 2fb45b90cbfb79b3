"""Reproduces the shipped YOLOBR weights: python models/train.py DATA"""

import argparse
from functools import partial
from pathlib import Path

from ballsight.tools.train.corpus import load_corpus
from ballsight.tools.train.export import export
from ballsight.tools.train.fit import Recipe, fit, load_network
from ballsight.tools.train.mining import mine
from ballsight.tools.train.patches import draw_batch

# Never trained on, so that false tracks can be counted on them.
HELD_OUT = ("car-park-pan-boofcv", "horses-boofcv", "road-bgslibrary", "store-aisle-intel", "street-bike-packt")

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    parser.add_argument("data", type=Path, help="folder with backgrounds/ and stills/")
    parser.add_argument("--out", type=Path, default=Path("yolobr.onnx"), help="the checkpoint goes beside it")
    parser.add_argument("--seed", type=int, default=0, help="seeds drawing, sampling and the first weights")
    parser.add_argument("--steps", type=int, default=28_000, help="of the optimiser")
    parser.add_argument("--draw-every", type=int, default=3, help="steps for each 32 new patches")
    parser.add_argument("--batch", type=int, default=64, help="patches a step")
    parser.add_argument("--pool", type=int, default=64_000, help="patches kept on the device, 110 kB each")
    parser.add_argument("--start", type=Path, help="a .pt file to go on from; its false alarms are trained against")
    parser.add_argument("--rate", type=float, default=1.0, help="share of the full learning rate")
    options = parser.parse_args()
    recipe = Recipe(options.seed, options.steps, options.batch, options.pool, options.draw_every, options.rate)
    corpus, start = load_corpus(options.data, HELD_OUT), options.start and load_network(options.start)
    draw = partial(draw_batch, mine(corpus, start) if start else corpus)
    export(fit(draw, recipe, options.out.with_suffix(".pt"), start), options.out)
