from argparse import Namespace
from collections.abc import Iterable

from ballsight.app.options import Options
from ballsight.common.errors import InputError
from ballsight.common.files import refuse_overwriting, require_suffix
from ballsight.common.packages import numpy_clash
from ballsight.tools.doctor import Verdict, examine


def main(arguments: Namespace) -> int:
    require_suffix(arguments.thorough, (".json",))
    refuse_overwriting([arguments.thorough], [arguments.config])
    options, verdicts = Options.of(arguments), list[Verdict]()

    def show(found: Iterable[Verdict]) -> None:
        for verdict in found:
            print("{:5s}{:11s} {}".format(*verdict), flush=True)
            verdicts.append(verdict)

    show(examine(arguments.source, options, arguments.endpoint))
    if arguments.thorough and not numpy_clash():
        from ballsight.app.opening import files_read
        from ballsight.tools.trial_run import save_findings, try_out

        try:
            settings = options.settings_for(arguments.source)
        except InputError:
            settings = Options().settings_for()
        refuse_overwriting([arguments.thorough], files_read(arguments.source, settings))
        try:
            show(try_out(arguments.source, options))
        except InputError as error:
            show([Verdict("FAIL", "trial", str(error))])
        save_findings(arguments.thorough, verdicts, arguments.device)
        print(f"Wrote {arguments.thorough}, which holds no picture, path or address. Send it with any report.")
    return int(any(verdict.verdict == "FAIL" for verdict in verdicts))
