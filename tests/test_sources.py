import queue
import time
from contextlib import closing

import av
import cv2
import numpy as np
import pytest

from ballsight.app.opening import open_source
from ballsight.camera import uvc
from ballsight.camera.feeds import Reader, at_own_pace, newest
from ballsight.camera.source import Fault, Source
from ballsight.common.errors import InputError
from ballsight.config.settings import CameraSettings, Settings
from ballsight.geometry.frame import Frame
from helpers import toss, write_video


def frames_of(path, **camera):
    with closing(open_source(str(path), Settings(camera=CameraSettings(**camera)))[0]) as source:
        return list(iter(source.read, None))


def marked():
    image = np.zeros((64, 96, 3), np.uint8)
    image[:16, :16] = 255
    return image


def test_a_video_keeps_its_own_uneven_stamps(tmp_path):
    stamps_ms = [0, 33, 50, 120, 153]
    frames = frames_of(write_video(tmp_path / "uneven.mp4", [marked()] * 5, stamps_ms))
    assert [frame.t_capture_ns for frame in frames] == [ms * 10**6 for ms in stamps_ms]


@pytest.mark.parametrize("degrees", [90, 180, -90])
def test_a_rotation_flag_is_applied_as_opencv_applies_it(tmp_path, degrees):
    content = bytearray(write_video(tmp_path / "phone.mp4", [marked()] * 2).read_bytes())
    cosine, sine = round(np.cos(np.radians(degrees))), round(np.sin(np.radians(degrees)))
    matrix = np.array([cosine << 16, sine << 16, 0, -sine << 16, cosine << 16, 0, 0, 0, 1 << 30], ">i4")
    start = content.index(b"tkhd") + 44
    content[start : start + 36] = matrix.tobytes()
    (tmp_path / "phone.mp4").write_bytes(content)
    ours, theirs = frames_of(tmp_path / "phone.mp4")[0].image, cv2.VideoCapture(str(tmp_path / "phone.mp4")).read()[1]
    assert ours[0, 0, 0] < 50
    assert np.array_equal(ours > 128, theirs > 128)


def test_a_file_cut_off_in_the_middle_gives_its_whole_frames_and_a_warning(tmp_path, caplog):
    images = list(np.random.default_rng(0).integers(0, 255, (20, 64, 96, 3), np.uint8))
    whole = write_video(tmp_path / "whole.mkv", images)
    (tmp_path / "cut.mkv").write_bytes(whole.read_bytes()[: whole.stat().st_size // 2])
    assert 5 < len(frames_of(tmp_path / "cut.mkv")) < 15
    assert "cut short" in caplog.text


def test_a_folder_plays_in_natural_order_at_the_given_rate(tmp_path):
    for number in (1, 2, 10):
        cv2.imwrite(str(tmp_path / f"bild {number} é.PNG"), np.full((40, 40, 3), number, np.uint8))
    (tmp_path / "._bild 1 é.PNG").write_bytes(b"macOS leaves these")
    frames = frames_of(tmp_path, fps=50)
    assert [(frame.image[0, 0, 0], frame.t_capture_ns) for frame in frames] == [(1, 0), (2, 2e7), (10, 4e7)]
    cv2.imwrite(str(tmp_path / "z.png"), np.zeros((50, 40, 3), np.uint8))
    with pytest.raises(InputError, match="is not 40x40"):
        frames_of(tmp_path)


def test_audio_alone_is_not_a_video(tmp_path):
    with av.open(str(tmp_path / "sound.wav"), "w") as container:
        sound = av.AudioFrame.from_ndarray(np.zeros((1, 800), np.int16), layout="mono")
        sound.rate = 8000
        container.mux(container.add_stream("pcm_s16le", 8000, layout="mono").encode(sound))
    with pytest.raises(InputError, match="not a video"):
        frames_of(tmp_path / "sound.wav")


def test_the_simulator_repeats_itself():
    assert np.array_equal(toss().render(30), toss().render(30))
    assert not np.array_equal(toss().render(30), toss(seed=1).render(30))


class FakeCapture:
    """A ZED on USB: `widest` is 1344 on USB 2."""

    widest, plugged, waited_ms, uncompressed_fps = 4416, True, 50, 100

    def __init__(self, *_):
        self.values = {cv2.CAP_PROP_FOURCC: cv2.VideoWriter.fourcc(*"YUYV")}

    def set(self, name, value):
        self.values[name] = value

    def get(self, name):
        if name == cv2.CAP_PROP_POS_MSEC:
            return time.monotonic() * 1e3 - self.waited_ms
        if name == cv2.CAP_PROP_FPS and self.values[cv2.CAP_PROP_FOURCC] == cv2.VideoWriter.fourcc(*"YUYV"):
            return min(self.values[name], self.uncompressed_fps)
        small = {cv2.CAP_PROP_FRAME_WIDTH: 1344, cv2.CAP_PROP_FRAME_HEIGHT: 376}
        return (self.values | small if self.values[cv2.CAP_PROP_FRAME_WIDTH] > self.widest else self.values)[name]

    def isOpened(self):
        return self.plugged

    grab = release = isOpened

    def retrieve(self, into):
        return True, np.zeros((self.get(cv2.CAP_PROP_FRAME_HEIGHT), self.get(cv2.CAP_PROP_FRAME_WIDTH), 3), np.uint8)


def test_a_uvc_zed_is_asked_for_both_eyes_and_survives_unplugging(monkeypatch):
    monkeypatch.setattr(cv2, "VideoCapture", FakeCapture)
    monkeypatch.setattr(uvc, "REOPEN_WAIT_S", 0)
    settings = CameraSettings(calibration="SN1.conf", resolution="HD720")
    source = uvc.UvcSource("/dev/video0", settings)
    frame = source.read()
    assert (frame.image.shape, source.warnings) == ((720, 2560, 3), ("exposure_not_set",))
    assert (frame.t_arrival_ns - frame.t_capture_ns) / 1e6 == pytest.approx(50 - 1000 / 60 + 37.5, abs=10)
    monkeypatch.setattr(FakeCapture, "plugged", False)
    assert source.read() == Fault("no_camera")
    monkeypatch.setattr(FakeCapture, "plugged", True)
    assert source.read().index > frame.index
    monkeypatch.setattr(FakeCapture, "widest", 1344)
    with pytest.raises(InputError, match="USB 3"):
        uvc.UvcSource("/dev/video0", settings)


def test_a_webcam_that_is_slow_uncompressed_is_asked_for_mjpeg_at_its_own_size(monkeypatch):
    monkeypatch.setattr(cv2, "VideoCapture", FakeCapture)
    monkeypatch.setattr(FakeCapture, "uncompressed_fps", 10)
    source = uvc.UvcSource("/dev/video0", CameraSettings(size_px=(1600, 600)))
    assert (source.fps, source.read().image.shape) == (60, (600, 1600, 3))


class Scripted(Source):
    fps, width_px, height_px = 100.0, 64, 64

    def __init__(self, origin, count):
        self.origin, self.items = origin, queue.Queue()
        for index in range(count):
            self.items.put(Frame(marked(), index, index * 10**7))

    def read(self):
        return self.items.get()


@pytest.mark.real_time
def test_a_live_feed_gives_the_newest_frame_then_faults_while_the_camera_hangs():
    source = Scripted("live", 5)
    with closing(Reader(source)) as reader:
        time.sleep(0.3)
        feed = newest(reader, source.fps)
        assert next(feed).index == 4
        assert [next(feed), next(feed)] == [Fault("no_camera")] * 2
        source.items.put(None)


@pytest.mark.real_time
def test_a_slow_reader_of_a_recording_skips_frames_and_gets_none_early():
    source, indices = Scripted("replay", 40), []
    source.items.put(None)
    with closing(Reader(source)) as reader:
        for frame in at_own_pace(reader, 0):
            assert frame.t_capture_ns <= time.monotonic_ns()
            indices.append(frame.index)
            time.sleep(0.035)
    assert indices == sorted(indices)
    assert indices[-1] == 39
    assert len(indices) < 25


def test_a_stated_rate_replaces_a_videos_wrong_one(tmp_path):
    video = write_video(tmp_path / "a.mp4", [marked()] * 4, fps=30)
    assert frames_of(video, fps=60)[3].t_capture_ns == pytest.approx(50e6)
    assert frames_of(video)[3].t_capture_ns == pytest.approx(100e6)
