"""Another camera's own process, on the service's computer or on another."""

import logging
import time
from contextlib import closing

from ballsight.app.opening import open_source
from ballsight.app.options import Options
from ballsight.app.other_camera import OtherCamera, naming
from ballsight.app.searches import plan_search
from ballsight.app.supervisor import Heartbeat
from ballsight.camera.feeds import Reader, at_own_pace, newest
from ballsight.common.process import no_automatic_collection, sweep
from ballsight.config.settings import Settings
from ballsight.publish.service_link import ServiceLink

log = logging.getLogger(__name__)


def run_camera(
    name: str,
    source_name: str,
    settings: Settings,
    options: Options,
    endpoint: str,
    keys: list[bytes] | None,
    heartbeat: Heartbeat,
) -> None:
    with naming(name):
        plan = plan_search(settings, options.device, options.search)
        with heartbeat.opening(settings.service.restart_after_s):
            source, own = open_source(source_name, settings.for_camera(name), endless=True)
        camera = OtherCamera(name, source, own, options, real_time=True, plan=plan, knock=heartbeat.saved())
    log.info("the camera %s sends to %s", name, endpoint)
    heartbeat.beat(patience_s := settings.service.restart_after_s, live=source.origin == "live")
    with closing(ServiceLink(endpoint, keys)) as link, closing(Reader(source)) as reader, no_automatic_collection():
        items = (
            newest(reader, source.fps)
            if source.real_time
            else at_own_pace(reader, source.delay.ns, link.wait_for_shift)
        )
        for count, item in enumerate(items):
            link.send(camera.look(item, link.cues()))
            heartbeat.keep(camera.pipeline.perception.lookout.knock)
            heartbeat.expect_within(patience_s - (time.monotonic() - source.t_read_s))
            sweep(count)
