import json
import logging
from argparse import Namespace
from contextlib import ExitStack

from ballsight.bench.results import comparison, overruns, read_results, table
from ballsight.errors import InputError
from ballsight.files import PLOT_SUFFIXES, refuse_overwriting, replacing, require_suffix

log = logging.getLogger(__name__)


def main(options: Namespace) -> int:
    if options.compare:
        if options.json or options.plot:
            raise InputError("--compare measures nothing, so it has nothing to write: leave out --json and --plot")
        old, new = map(read_results, options.compare)
        print(comparison(old, new))
        latency_ms = new.latency_ms
    else:
        latency_ms = _measure(options)
    for overrun in (late := overruns(latency_ms, dict(options.budget))):
        log.error(overrun)
    return 1 if late else 0


def _measure(options: Namespace) -> dict[str, dict[str, dict[str, float]]]:
    from ballsight.bench.measure import measure
    from ballsight.camera.sources import files_read
    from ballsight.settings import load_settings

    outputs = (options.json, options.plot)
    require_suffix(options.plot, PLOT_SUFFIXES)
    refuse_overwriting(outputs, [options.config, *files_read(options.source, load_settings(options.config))])
    with ExitStack() as stack:
        json_path, plot_path = (path and stack.enter_context(replacing(path)) for path in outputs)
        results, totals_ms = measure(options)
        if json_path:
            json_path.write_text(json.dumps(results, indent=1) + "\n", encoding="utf-8")
        if plot_path:
            from ballsight.bench.plot import plot_latency

            plot_latency(results, totals_ms, plot_path)
    print(table(results))
    return dict(results["latency_ms"])
