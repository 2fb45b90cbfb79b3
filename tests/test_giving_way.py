import threading
from types import SimpleNamespace

import pytest

from ballsight.common import giving_way
from ballsight.common.giving_way import GivingWay


@pytest.mark.parametrize(
    ("idle", "from_ms", "until_ms"),
    [(True, 5, 5), (False, 5, 1005), (True, 19.5, 21), (True, 30, 30)],
    ids=["between frames", "a busy loop is waited for, within a limit", "a frame is due", "the frames have stopped"],
)
def test_a_background_thread_waits_for_the_frame_loop(monkeypatch, idle, from_ms, until_ms):
    clock = SimpleNamespace(now_s=1.0)
    clock.monotonic = lambda: clock.now_s
    clock.sleep = lambda duration_s: setattr(clock, "now_s", clock.now_s + duration_s)
    monkeypatch.setattr(giving_way, "time", clock)
    way = GivingWay()
    for clock.now_s in (0.98, 1.0):
        way.note_frame()
    if idle:
        way.note_idle()
    clock.sleep(from_ms / 1e3)

    def work():
        with way.in_this_thread():
            sorted(())

    (thread := threading.Thread(target=work)).start()
    thread.join()
    assert until_ms - 0.01 <= (clock.now_s - 1) * 1e3 <= until_ms + 1.01
