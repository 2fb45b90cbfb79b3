import logging
import time
from argparse import Namespace
from contextlib import ExitStack, closing
from functools import partial

from ballsight.errors import InputError
from ballsight.settings import Settings, settings_for
from ballsight.supervisor import START_S, Pulse, supervise

log = logging.getLogger(__name__)

WELL = ("searching", "tracking")
MENDED_BY_A_RESTART = ("bad_frames", "inference_error")
RELAPSE_S = 0.5  # a fault that comes back sooner has not ended


def main(options: Namespace) -> int:
    if options.record_frames and not options.record:
        raise InputError("--record-frames says how to record: add --record FILE.mcap")
    return supervise(partial(_run, options, settings_for(options)))


def _run(options: Namespace, settings: Settings, pulse: Pulse) -> None:
    # Imported only in the child, so that the supervisor stays small and starts no thread before it forks.
    from ballsight.publish.publisher import Publisher

    with ExitStack() as stack:
        # Bound first: a taken port is refused at once, and subscribers join while the model warms up.
        publisher = stack.enter_context(closing(Publisher(options.endpoint, settings)))
        from ballsight.assembly import assemble
        from ballsight.camera.sources import open_source
        from ballsight.publish.preview import Preview
        from ballsight.service import Watcher, serve

        if options.record:
            from ballsight.record.recorder import Recorder, choose_path

            path = choose_path(options.record, pulse.restarts)
        while True:
            try:
                source, settings = open_source(options.source, settings, endless=True)
                break
            except InputError:
                if not pulse.restarts:
                    raise
            pulse.expect_within(START_S)
            for _ in range(10):
                publisher.send_fault("no_camera", "live")
                time.sleep(0.1)
        pipeline = assemble(source, settings, options.device, options.search, real_time=True)
        # Or a restart would take a camera that had been knocked for one at home.
        if (knock := pulse.kept()) and knock.suits(source.height_px, source.width_px):
            pipeline.eyes.knock = knock
        watchers: list[Watcher] = [preview := Preview(pipeline.eyes)]
        publisher.side.answers["view"] = preview.answer
        if options.metrics:
            from ballsight.publish.metrics import Metrics

            watchers.append(stack.enter_context(closing(Metrics(*options.metrics, pulse.restarts))))  # type: ignore[call-arg]
        if options.record:
            if options.record_frames == "svo":
                source.record_svo(path.with_suffix(".svo2"))
            video = options.record_frames in (None, "video")
            watchers.append(stack.enter_context(closing(Recorder(path, source, pipeline, video=video))))
            log.info("recording to %s", path)
        size = f"{source.width_px}x{source.height_px}"
        log.info("publishing %s at %.4g fps on %s", size, source.fps, publisher.endpoint)
        beat = partial(pulse.beat, settings.service.restart_after_s, live=source.origin == "live")
        fault, t_fault_s, t_kept_ns = None, 0.0, 0
        beat()
        for state in stack.enter_context(closing(serve(source, pipeline, publisher, watchers))):
            if pipeline.eyes.knock.t_renewed_ns != t_kept_ns:
                t_kept_ns = pipeline.eyes.knock.t_renewed_ns
                pulse.keep(pipeline.eyes.knock)
            if state.status not in WELL:
                if state.status != fault:
                    log.warning("fault: %s", state.status)
                fault, t_fault_s = state.status, time.monotonic()
            elif fault and time.monotonic() > t_fault_s + RELAPSE_S:
                log.info("recovered from %s", fault)
                fault = None
            if fault not in MENDED_BY_A_RESTART:
                pulse.expect_within(settings.service.restart_after_s - (time.monotonic() - source.t_read_s))
        pulse.expect_within(60)  # for the recording to be finished
