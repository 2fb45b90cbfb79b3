import json
import math
from argparse import Namespace
from contextlib import ExitStack
from typing import Any

from ballsight.common.files import refuse_overwriting, replacing, require_suffix
from ballsight.tools.report.document import headlines, render
from ballsight.tools.report.session import Session
from ballsight.tools.report.shot_videos import videos_of
from ballsight.tools.report.shots import figures_of
from ballsight.tools.report.suggestions import suggestions


def main(arguments: Namespace) -> None:
    require_suffix(arguments.out, (".html", ".htm"))
    require_suffix(arguments.json, (".json",))
    refuse_overwriting([arguments.out, arguments.json], [arguments.session])
    with ExitStack() as stack:
        page, table = (path and stack.enter_context(replacing(path)) for path in (arguments.out, arguments.json))
        session = Session(arguments.session)
        coming = [shot for shot in session.log.shots if shot.coming]  # those that a robot has to predict
        scored = coming or session.log.shots
        figures = figures_of(scored) | {"scored": "that came toward x = 0" if coming else "in all"}
        text = render(arguments.session.name, session, scored, figures, videos_of(session, arguments.videos))
        page.write_text(text, encoding="utf-8", errors="replace")
        if table:
            table.write_text(json.dumps(_finite(figures), indent=1) + "\n")
    for name, figure in headlines(session, figures).items():
        print(f"{name:27s}{figure}")
    print(*suggestions(session, figures), f"Wrote {arguments.out}.", sep="\n")


def _finite(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _finite(one) for name, one in value.items()}
    return None if value == math.inf else value
