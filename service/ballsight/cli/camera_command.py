from argparse import Namespace
from functools import partial

from ballsight.app.options import Options
from ballsight.app.supervisor import Heartbeat, supervise
from ballsight.common.errors import InputError
from ballsight.config.checks import check_camera_name
from ballsight.config.settings import Settings


def main(arguments: Namespace) -> int:
    check_camera_name(settings := Options.of(arguments).settings_for(), arguments.name)
    return supervise(partial(_child, arguments, settings))


def _child(arguments: Namespace, settings: Settings, heartbeat: Heartbeat) -> None:
    # Imported only here, so that the supervisor stays small and starts no thread before it forks.
    import zmq

    from ballsight.app.camera_service import run_camera
    from ballsight_proto.keys import client_keys, connect

    try:
        keys = client_keys(arguments.key)
        connect(zmq.DEALER, arguments.to, keys).close()
    except ValueError as error:
        raise InputError(str(error)) from error
    run_camera(arguments.name, arguments.source, settings, Options.of(arguments), arguments.to, keys, heartbeat)
