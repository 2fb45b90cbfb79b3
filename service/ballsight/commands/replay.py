import logging
from argparse import Namespace
from pathlib import Path

from ballsight.files import refuse_overwriting, writing_lines
from ballsight.record.reader import Recording
from ballsight.record.replay import replay
from ballsight.settings import settings_for

log = logging.getLogger(__name__)


def main(options: Namespace) -> None:
    recording, count, identical = Recording(Path(options.source)), 0, 0
    settings = settings_for(options)
    refuse_overwriting([options.out], [recording.path, options.config, *settings.files()])
    with writing_lines(options.out) as lines:
        for state, same in replay(recording, settings):
            lines.write(state.model_dump_json() + "\n")
            count, identical = count + 1, identical + same
    log.info("%d of %d states are identical to the recorded ones", identical, count)
