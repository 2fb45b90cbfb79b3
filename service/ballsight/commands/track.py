from argparse import Namespace
from contextlib import ExitStack, closing

from tqdm import tqdm

from ballsight.camera.feeds import Reader, in_order
from ballsight.camera.pose_file import read_poses, with_poses
from ballsight.camera.sources import brings_poses, files_read, open_source
from ballsight.errors import InputError
from ballsight.files import refuse_overwriting, replacing, require_suffix, writing_lines
from ballsight.settings import settings_for

VIDEO_SUFFIXES = (".mp4", ".mkv", ".mov")


def main(options: Namespace) -> None:
    settings = settings_for(options)
    refuse_overwriting(
        [options.out, options.video], [options.config, options.poses, *files_read(options.source, settings)]
    )
    require_suffix(options.video, VIDEO_SUFFIXES)
    if options.poses and not settings.base:
        raise InputError("--poses needs a [base] section in the settings, which makes [camera] the mount on the base")
    if settings.base and not options.poses and not brings_poses(options.source):
        raise InputError("the settings have [base], so the camera's pose is unknown: give --poses")
    poses = read_poses(options.poses) if options.poses else None
    source, settings = open_source(options.source, settings)
    with ExitStack() as stack:
        reader = stack.enter_context(closing(Reader(source)))
        lines = stack.enter_context(writing_lines(options.out))
        video_path = stack.enter_context(replacing(options.video)) if options.video else None
        from ballsight.assembly import assemble

        pipeline, video = assemble(source, settings, options.device, options.search, real_time=False), None
        if video_path:
            from ballsight.view.video import AnnotatedVideo

            video = stack.enter_context(closing(AnnotatedVideo(video_path, source, pipeline.rig)))
        shows_lines = lines.isatty()
        frames = with_poses(in_order(reader), poses) if poses else in_order(reader)
        for frame in tqdm(frames, total=source.frame_count, unit=" frames", disable=shows_lines or None):
            pipeline.warnings = source.warnings
            state = pipeline.step(frame)
            lines.write(state.model_dump_json() + "\n")
            if video:
                video.add(frame, state)
