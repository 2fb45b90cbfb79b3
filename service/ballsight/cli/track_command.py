import logging
from argparse import Namespace
from contextlib import ExitStack, closing

from ballsight.app.opening import files_read
from ballsight.app.options import Options
from ballsight.app.playback import Playback
from ballsight.audit.tally_of_play import PlayTally
from ballsight.audit.wording import RunReport
from ballsight.common.files import refuse_overwriting, replacing, require_suffix, writing_lines

log = logging.getLogger(__name__)

VIDEO_SUFFIXES = (".mp4", ".mkv", ".mov")


def main(arguments: Namespace) -> None:
    options = Options.of(arguments)
    settings = options.settings_for(arguments.source)
    inputs = [arguments.config, arguments.poses, *files_read(arguments.source, settings)]
    refuse_overwriting([arguments.out, arguments.video], inputs)
    require_suffix(arguments.video, VIDEO_SUFFIXES)
    report, tally = RunReport(), PlayTally()
    with ExitStack() as stack:
        lines = stack.enter_context(writing_lines(arguments.out))
        video_path = stack.enter_context(replacing(arguments.video)) if arguments.video else None
        playback, video = (
            stack.enter_context(closing(Playback(arguments.source, settings, options, arguments.poses))),
            None,
        )
        if video_path:
            from ballsight.tools.view.annotated import AnnotatedVideo

            source = playback.source
            size_px = (source.calibration or source).width_px, source.height_px
            video = stack.enter_context(closing(AnnotatedVideo(video_path, size_px, source.fps)))
        for frame, state in playback if lines.isatty() else playback.with_progress():
            lines.write(state.model_dump_json() + "\n")
            report.note(state)
            tally.note(state)
            if video:
                video.add(frame.image, state, playback.pipeline.rig)
    log.info("%s", tally.sentence())
    for sentence in report.sentences():
        log.warning("%s", sentence)
