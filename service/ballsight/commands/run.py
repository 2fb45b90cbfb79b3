import logging
from argparse import Namespace
from contextlib import closing

from ballsight.camera.sources import open_source
from ballsight.publish.publisher import Publisher
from ballsight.settings import load_settings

log = logging.getLogger(__name__)


def main(options: Namespace) -> None:
    settings = load_settings(options.config)
    # Bound first: a taken port is refused at once, and subscribers join while the model warms up.
    with closing(Publisher(options.endpoint, settings)) as publisher:
        source, settings = open_source(options.source, settings, endless=True)
        from ballsight.assembly import assemble
        from ballsight.service import serve

        pipeline = assemble(source, settings, options.device, options.search, real_time=True)
        log.info(
            "publishing %dx%d at %.4g fps on %s", source.width_px, source.height_px, source.fps, publisher.endpoint
        )
        for _ in serve(source, pipeline, publisher):
            pass
