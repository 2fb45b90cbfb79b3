import json
import logging
from argparse import Namespace
from contextlib import ExitStack

from ballsight.common.errors import InputError
from ballsight.common.files import PLOT_SUFFIXES, refuse_overwriting, replacing, require_suffix
from ballsight.tools.latency.results import comparison, overruns, read_results, table

log = logging.getLogger(__name__)


def main(arguments: Namespace) -> int:
    if arguments.compare:
        if arguments.json or arguments.plot:
            raise InputError("--compare measures nothing, so it has nothing to write: leave out --json and --plot")
        old, new = map(read_results, arguments.compare)
        print(comparison(old, new))
        latency_ms = new.latency_ms
    else:
        latency_ms = _measure(arguments)
    for overrun in (late := overruns(latency_ms, dict(arguments.budget))):
        log.error(overrun)
    return 1 if late else 0


def _measure(arguments: Namespace) -> dict[str, dict[str, dict[str, float]]]:
    from ballsight.app.opening import files_read
    from ballsight.config.settings_file import load_settings
    from ballsight.tools.latency.measure import measure

    outputs = (arguments.json, arguments.plot)
    require_suffix(arguments.plot, PLOT_SUFFIXES)
    refuse_overwriting(
        outputs, [arguments.config, arguments.poses, *files_read(arguments.source, load_settings(arguments.config))]
    )
    with ExitStack() as stack:
        json_path, plot_path = (path and stack.enter_context(replacing(path)) for path in outputs)
        results, totals_ms = measure(arguments)
        if json_path:
            json_path.write_text(json.dumps(results, indent=1) + "\n", encoding="utf-8")
        if plot_path:
            from ballsight.tools.latency.chart import plot_latency

            plot_latency(results, totals_ms, plot_path)
    print(table(results))
    return dict(results["latency_ms"])
