"""Both clients' `state_at`, and their error with skewed clocks: python bench/subscribers.py build/probe"""

import sys
import time
import timeit
from functools import partial
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from ballsight_proto import Subscriber
from clients import EXPECTED, cpp_client, python_client, repeating, skewed, until

T_CAPTURE_NS = EXPECTED["tracking"]["t_capture_ns"]
SECONDS = 8

if __name__ == "__main__":
    with repeating() as (publisher, _):
        with cpp_client(sys.argv[1], publisher.endpoint) as ask:
            print(
                f"C++ state_at: {until(partial(ask, 'time'), lambda answer: answer['may_act'])['state_at_ns']:.0f} ns"
            )
        with Subscriber(publisher.endpoint) as subscriber:
            until(subscriber.latest, bool)
            each_us = 10 * timeit.timeit(lambda: subscriber.state_at(T_CAPTURE_NS + 10**8), number=100_000)
            print(f"Python state_at: {each_us:.1f} us, with the decoding of 100 messages a second")
        for name, client in (("C++", partial(cpp_client, sys.argv[1])), ("Python", python_client)):
            with client(publisher.endpoint, clock="skewed") as ask:
                until(ask, lambda answer: answer["may_act"])
                rows = []
                for _ in range(10 * SECONDS):
                    time.sleep(0.1)
                    answer, now_ns = ask(), time.monotonic_ns()
                    error_ns = answer["t_capture_ns"] - T_CAPTURE_NS - (skewed(now_ns) - now_ns)
                    rows.append((abs(error_ns) / 1e6, answer["clock_error_ns"] / 1e6))
                print(
                    name, "largest error {:.3f} ms, largest bound {:.3f} ms".format(*map(max, zip(*rows, strict=True)))
                )
