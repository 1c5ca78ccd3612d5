"""Takes and releases one lock as a Python program would.

It prints the cycles a second, and the microseconds of CPU that the process spends on each.

Usage: BENCH_URL=... python cycle.py blocking|asyncio TABLE WARM_UP SECONDS
"""

import asyncio
import os
import sys
import time

import caslock


def blocking(client: caslock.Client, end: float) -> int:
    cycles = 0
    while time.monotonic() < end or not cycles:
        with client.acquire("bench.0", lease=30):
            cycles += 1
    return cycles


async def in_a_task(client: caslock.Client, end: float) -> int:
    cycles = 0
    while time.monotonic() < end or not cycles:
        async with client.acquire_async("bench.0", lease=30):
            cycles += 1
    return cycles


def measure(client: caslock.Client, style: str, seconds: float) -> tuple[float, float]:
    start, cpu = time.monotonic(), time.process_time()
    end = start + seconds
    cycles = asyncio.run(in_a_task(client, end)) if style == "asyncio" else blocking(client, end)
    return cycles / (time.monotonic() - start), (time.process_time() - cpu) / cycles * 1e6


style, table, warm_up, seconds = sys.argv[1:]
with caslock.Client(os.environ["BENCH_URL"], table=table) as client:
    client.acquire("bench.0").release()
    measure(client, style, float(warm_up))
    print(*measure(client, style, float(seconds)))
