from argparse import Namespace
from collections import Counter
from contextlib import closing

from ballsight.app.options import Options
from ballsight.app.playing import Terms, play
from ballsight.app.service import Outputs
from ballsight.common.errors import InputError
from ballsight.publish.game_link import GameLink
from ballsight.publish.publisher import Publisher
from ballsight.record.recorder import choose_path
from ballsight.sim.match import in_words


def main(arguments: Namespace) -> None:
    if arguments.shots == 0:
        raise InputError("--shots must be at least 1")
    options, outcomes = Options.of(arguments), Counter[str]()
    settings, terms = options.settings_for("sim"), Terms(arguments.seed, arguments.shots, arguments.stepped)
    outputs = Outputs(arguments.record and choose_path(arguments.record, 0))
    with closing(Publisher(arguments.endpoint, settings)) as publisher, closing(GameLink(settings)) as link:
        for moment in play(terms, settings, options, outputs, publisher, link):
            if moment.result:
                outcomes[moment.result.outcome] += 1
                print(in_words(moment.result), flush=True)
    print(f"{outcomes['returned']} of {outcomes.total()} shots were returned.")
