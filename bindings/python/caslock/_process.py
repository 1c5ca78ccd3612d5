"""What each process has for itself. The child of a fork starts anew."""

import _thread
import atexit
import os
import sys
from types import FrameType

from . import _native, _threads
from ._holdings import Holdings
from ._readers import Log, Notices


class Process:
    def __init__(self, pid: int) -> None:
        self.pid = pid
        # It does not exclude greenlets, so nothing under it may yield.
        self.opening = _thread.RLock()
        self.log = Log("caslock-log")
        self.notices = Notices("caslock-notices")
        self.holdings = Holdings()
        self._prepared_exit = False

    def prepare_exit(self) -> None:
        """multiprocessing ends a forked child with `os._exit`, after its own finalizers only."""
        multiprocessing = sys.modules.get("multiprocessing")
        if self._prepared_exit or not multiprocessing or not multiprocessing.parent_process():
            return
        self._prepared_exit = True
        if multiprocessing.get_start_method(allow_none=True) != "spawn":
            # This priority comes after the child's own children and queues have ended.
            multiprocessing.util.Finalize(None, self._close_clients, exitpriority=-1000)

    def _close_clients(self) -> None:
        # Another thread may work on under a lock, which is then left to its lease.
        if not _threads.others_exist():
            self.log.flush(last=True)
            self.notices.flush(last=True)
            _native.close_all()


_processes: dict[int, Process] = {}


def current() -> Process:
    """It goes by the pid, since uWSGI and C libraries fork without Python's hooks."""
    pid = _native.process_id()
    if process := _processes.get(pid):
        return process
    new = Process(pid)
    process = _processes.setdefault(pid, new)
    if process is new:
        for parent in _processes.keys() - {pid}:
            process.holdings.inherit(_processes.pop(parent).holdings)
    return process


def _starts_other_work(frame: FrameType | None) -> bool:
    """Whether a fork by this frame has a child that never returns to the code of its parent."""
    while frame and frame.f_globals.get("__name__") in ("gevent.os", "eventlet.green.os"):
        frame = frame.f_back
    module = str(frame and frame.f_globals.get("__name__"))
    return module.rpartition(".")[2] in ("popen_fork", "subprocess")


def _after_fork() -> None:
    if _starts_other_work(sys._getframe().f_back):
        _processes.clear()
    current()


os.register_at_fork(before=_native.python_will_fork, after_in_child=_after_fork)
# Python aborts if it ends a daemon thread in the middle of a write to standard error.
atexit.register(lambda: current().log.flush(last=True))
