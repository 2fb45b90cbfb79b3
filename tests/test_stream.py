"""A network camera, played by a local server."""

import logging
import socket
import threading
import time
from contextlib import closing, contextmanager, suppress

import av
import numpy as np
import pytest

from ballsight.app.opening import open_source
from ballsight.camera.source import Fault
from ballsight.common.addresses import without_secrets
from ballsight.config.settings import Settings
from ballsight.geometry.frame import Frame
from clients import until
from helpers import free_endpoint, refused


@contextmanager
def camera(port):
    """Each picture's grey level is its number. Yields when each was taken."""
    taken_ns, stop = {}, threading.Event()

    def film(server):
        with suppress(OSError, av.FFmpegError), server.accept()[0] as client:
            client.recv(4096)
            client.sendall(b"HTTP/1.0 200 OK\r\n\r\n")
            with av.open(client.makefile("wb", 0), "w", "mpegts", container_options={"flush_packets": "1"}) as out:
                stream = out.add_stream("libx264", 30, {"tune": "zerolatency", "g": "5", "crf": "1"})
                stream.codec_context.width, stream.codec_context.height, start_ns = 96, 64, time.monotonic_ns()
                for index in range(10_000):
                    taken_ns[index % 30] = t_ns = start_ns + index * 10**9 // 30
                    if stop.wait(max(0, t_ns - time.monotonic_ns()) / 1e9 + 0.02 * (index % 7 == 0)):
                        return
                    image = np.full((64, 96, 3), 8 * (index % 30), np.uint8)
                    out.mux(stream.encode(av.VideoFrame.from_ndarray(image, "bgr24")))

    with socket.create_server(("127.0.0.1", port)) as server:
        server.settimeout(20)
        (thread := threading.Thread(target=film, args=(server,))).start()
        yield taken_ns
        stop.set()
        thread.join()


@pytest.mark.real_time
def test_stamps_keep_the_cameras_pace_and_the_stream_comes_back(caplog):
    caplog.set_level(logging.DEBUG)
    port, settings = int(free_endpoint().rpartition(":")[2]), Settings(camera={"capture_delay_ms": 0})
    with camera(port) as taken_ns:
        source, _ = open_source(f"http://coach:hunter2@127.0.0.1:{port}/court", settings)
        ages_ms = []
        for _ in range(40):
            frame = until(source.read, lambda item: isinstance(item, Frame))
            ages_ms.append((frame.t_capture_ns - taken_ns[round(frame.image.mean() / 8)]) / 1e6)
    assert min(ages_ms) > 0
    assert np.median(np.abs(np.diff(ages_ms))) < 0.1  # although they come unevenly
    with closing(source):
        until(source.read, lambda item: item == Fault("no_camera"))
        with camera(port):
            assert until(source.read, lambda item: isinstance(item, Frame)).index > frame.index
    assert "hunter2" not in caplog.text


@pytest.mark.parametrize("address", ["rtsp://coach:hunter2@{}/court", "http://{}/video?user=coach&pwd=hunter2"])
def test_no_error_holds_the_password(capfd, address):
    address = address.format(host := free_endpoint().removeprefix("tcp://"))
    error = refused(capfd, "track", address)
    assert (host in error, "hunter2" in error + without_secrets(address)) == (True, False)
