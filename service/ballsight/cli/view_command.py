import os
import threading
from argparse import Namespace
from collections.abc import Callable
from contextlib import closing

from ballsight.common.errors import InputError
from ballsight.tools.view.monitor import Watch
from ballsight.tools.view.server import PageServer


def main(arguments: Namespace) -> None:
    os.nice(5)  # the service comes first
    follow: Callable[[], object]
    if arguments.recording:
        from ballsight.record.reader import Recording
        from ballsight.tools.view.player import Player

        player, follow = Player(Recording(arguments.recording)), threading.Event().wait
        server = PageServer("view", arguments.address, {"now.json": player.snapshot}, {"now.json": player.snapshot})
    else:
        try:
            watch = Watch(arguments.endpoint, arguments.key)
        except ValueError as error:
            raise InputError(str(error)) from error
        server, follow = PageServer("view", arguments.address, {"now.json": watch.snapshot}), watch.follow
    with closing(server):
        print(f"Open {server.url}", flush=True)
        follow()
