import os
from argparse import Namespace
from contextlib import closing

from ballsight.errors import InputError
from ballsight.view.server import PageServer
from ballsight.view.watch import Watch


def main(options: Namespace) -> None:
    os.nice(5)  # the service comes first
    try:
        watch = Watch(options.endpoint, options.key)
    except ValueError as error:
        raise InputError(str(error)) from error
    with closing(PageServer("view", options.address, {"now.json": watch.snapshot})) as server:
        print(f"Open {server.url}", flush=True)
        watch.follow()
