"""Python that waits in many ways. Each thread first writes the stack that it is about to wait in,
as Python itself sees it, to a file named stack.*. The argument says what to do."""
import ctypes
import faulthandler
import json
import os
import sys
import threading
import time


def own_stack():
    frame, frames = sys._getframe(1), []
    while frame:
        frames.append([frame.f_code.co_name, frame.f_code.co_filename, frame.f_lineno])
        frame = frame.f_back
    with open(f"stack.{os.getpid()}.{threading.get_native_id()}", "w") as file:
        json.dump(frames, file)
    os.write(1, b"ready\n")
    return 0


def wait(*_):
    time.sleep(own_stack() + 1000)


def generator():
    yield wait()


async def coroutine():
    for _ in generator():
        pass


class Constructed:
    def __init__(self, go):
        if go:
            coroutine().send(None)


def größe():
    for count in range(100, -1, -1):  # enough for the interpreter to specialise the call
        Constructed(not count)


def 比較(*_):
    größe()


def mixed():
    compare = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)(比較)
    ctypes.CDLL(None).qsort((ctypes.c_int * 2)(), 2, 4, compare)


def far_lines():
    """Lines that go back and forth by more than a byte holds, in a file with a wide name."""
    source = "def MPI_Far():\n return wait(" + "\n" * 5000 + "len(''))\n" + "\n" * 300 + "MPI_Far()"
    exec(compile(source, "/nowhere/\U0001f40d.py", "exec"), globals())


def family():
    if not os.fork():
        threading.Thread(target=mixed).start()
        far_lines()
    threading.Thread(target=far_lines).start()
    mixed()


def workers():
    """py-spy misreads far_lines and Constructed from 3.13 on."""
    if not os.fork():
        threading.Thread(target=wait).start()
        sorted([0], key=wait)
    threading.Thread(target=lambda: coroutine().send(None)).start()
    wait()


def fork_in_thread():
    threading.Thread(target=lambda: wait() if os.fork() else far_lines()).start()
    mixed()


def deep(depth=3000):
    sys.setrecursionlimit(4000)
    deep(depth - 1) if depth else wait()


def crash():
    ctypes.memset(own_stack() + 16, 0, 1)


def crash_with_handler():
    faulthandler.enable()
    crash()


def left():
    return sum(map(abs, range(50)))  # left


def right():
    return sorted(range(5), key=lambda _: left())  # right


def busy():
    os.write(1, b"ready\n")
    while True:
        left()  # busy left
        right()  # busy right


globals()[sys.argv[1]]()
