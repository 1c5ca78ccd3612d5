"""Takes and releases one lock as a Python program would, and prints the cycles a second.

Usage: BENCH_URL=... python cycle.py TABLE WARM_UP SECONDS
"""

import os
import sys
import time

import caslock


def rate(client: caslock.Client, seconds: float) -> float:
    start = time.monotonic()
    cycles, elapsed = 0, 0.0
    while elapsed < seconds:
        with client.acquire("bench.0", lease=30):
            cycles += 1
        elapsed = time.monotonic() - start
    return cycles / elapsed


table, warm_up, seconds = sys.argv[1:]
with caslock.Client(os.environ["BENCH_URL"], table=table) as client:
    client.acquire("bench.0").release()
    rate(client, float(warm_up))
    print(rate(client, float(seconds)))
