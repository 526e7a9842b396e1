"""Python code of known shapes.

usage: scripted.py MODE [ARGUMENT]

Large modules are imported only where they are needed, as that is slow in an emulator.
"""

import sys
import threading
import time
import zlib
from functools import partial

SECONDS = 0.25


def spin(seconds=SECONDS):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        sum(range(1000))


def größe_計算_𠮷():
    spin()


def squeeze():
    data = bytes(range(256)) * 4000
    end = time.thread_time() + SECONDS
    while time.thread_time() < end:
        zlib.compress(data)


def threads():
    workers = [
        threading.Thread(target=größe_計算_𠮷, name="wörker with a long name"),
        threading.Thread(target=squeeze, name="squeezer"),
    ]
    for worker in workers:
        worker.start()
        worker.join()


def produce():
    yield spin()


def relay():
    yield from produce()


async def handle():
    import asyncio

    await asyncio.sleep(0)
    spin()


async def serve():
    await handle()


class Made:
    def __init__(self, seconds):
        spin(seconds)


def compare(left, right):
    spin()
    return 0


def shapes():
    import asyncio
    import ctypes

    list(relay())
    asyncio.run(serve())
    for _ in range(100):
        Made(SECONDS / 100)
    callback = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)(compare)
    ctypes.CDLL(None).qsort(ctypes.create_string_buffer(2), 2, 1, callback)


def forked():
    spin()


def children():
    import multiprocessing
    import subprocess

    child = multiprocessing.get_context("fork").Process(target=forked)
    child.start()
    child.join()
    subprocess.run([sys.executable, __file__, "spin"], check=True)


def lines():
    """Far apart and backwards, which takes each table's long forms."""
    gap = "\n" * 300
    exec(compile(f"max(\n{gap}spin() or 0,\n1){gap}spin()", "far.py", "exec"))


def even(code):
    exec(code)


def odd(code):
    exec(code)


def churn():
    """Each piece of code is freed, and the next gets its addresses."""
    for i in range(300):
        (even, odd)[i % 2](
            compile("spin(0.002)", f"piece{i:03}_with_the_same_long_ending.py", "exec")
        )


def brief_naps():
    """Each piece of code does nothing but wait, and is freed at once."""
    spin(0.1)
    for i in range(300):
        exec(compile("time.sleep(0.001)", f"nap{i:03}.py", "exec"))


def await_ever(event):
    event.wait()


def hold_still():
    event = threading.Event()
    for i in range(int(sys.argv[2])):
        threading.Thread(target=partial(await_ever, event), name=f"idler {i}", daemon=True).start()
    print("ready", flush=True)
    while True:
        spin()


def nested():
    import _testcapi

    _testcapi.run_in_subinterp("def inner(): sum(i for i in range(5000000))\ninner()")


if __name__ == "__main__":
    globals()[sys.argv[1]]()
