"""Worker processes on this machine, with a pipe each.

The standard pools share one pipe among all workers, and hang if one is killed in the middle of a reply.
"""

import gc
import multiprocessing
import os
import signal
import sys
from collections import deque
from collections.abc import Callable, Generator, Iterable
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection, wait
from queue import SimpleQueue
from threading import Thread
from typing import Any

import torch
from loky.backend import get_context
from threadpoolctl import threadpool_limits

from edgewise.errors import WorkerError
from edgewise.workers.messages import VERSION, Parcel, answer, dumps, opened

_ATTEMPTS = 3


def can_fork() -> bool:
    """A fork starts at once, with all imports and data. Autograd's threads for a GPU do not survive one."""
    return sys.platform == "linux" and not torch.accelerator.is_available()


@dataclass
class _Task:
    position: int
    item: bytes
    attempts: int = 0


class _Worker:
    task: _Task

    def __init__(self, function: Callable[[Any], Any]) -> None:
        # Unlike the standard "spawn", loky does not run the user's script again in each worker.
        context = get_context("loky") if isinstance(function, Parcel) else multiprocessing.get_context("fork")
        self.pipe, theirs = multiprocessing.Pipe()
        self.process = context.Process(target=_serve, args=(function, theirs, self.pipe))
        self.process.start()
        theirs.close()

    def give(self, task: _Task) -> None:
        self.task = task
        task.attempts += 1
        with suppress(OSError):  # a death shows when the reply is read
            self.pipe.send_bytes(task.item)

    def stop(self) -> None:
        self.pipe.close()
        self.process.terminate()
        self.process.join()


def run(count: int, function: Callable[[Any], Any], items: Iterable[Any]) -> Generator[tuple[int, Any], None, None]:
    function = function if can_fork() else Parcel(dumps(function), VERSION)
    tasks = (_Task(position, dumps(item)) for position, item in enumerate(items))
    ready: deque[_Task] = deque()
    workers: dict[Any, _Worker] = {}
    try:
        while True:
            while len(workers) < count and (task := ready.popleft() if ready else next(tasks, None)):
                worker = _Worker(function)
                workers[worker.pipe] = worker
                worker.give(task)
            if not workers:
                return
            if not ready and (task := next(tasks, None)):
                ready.append(task)  # packed while the workers are busy
            worker = workers[wait(workers)[0]]
            task = worker.task
            try:
                reply = worker.pipe.recv_bytes()
            except (EOFError, OSError):
                workers.pop(worker.pipe).stop()
                if task.attempts == _ATTEMPTS:
                    raise WorkerError.died(f"exit code {worker.process.exitcode}") from None
                ready.appendleft(task)
                continue
            if ready:
                worker.give(ready.popleft())
            else:
                workers.pop(worker.pipe).stop()
            yield task.position, opened(reply)
    finally:
        for worker in workers.values():
            worker.stop()


def _serve(function: Callable[[Any], Any], pipe: Connection, drivers_end: Connection) -> None:
    drivers_end.close()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the driver's to handle
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    sys.stdout, sys.stderr = sys.__stdout__, sys.__stderr__  # a progress bar's stand-ins may hold a lock
    gc.freeze()  # a collection would write to, and so copy, every page shared with the driver
    torch.set_num_threads(1)
    threadpool_limits(1)
    inbox: SimpleQueue[bytes] = SimpleQueue()

    def listen() -> None:
        """End with the driver, even in the middle of an item."""
        with suppress(EOFError, OSError):
            while True:
                inbox.put(pipe.recv_bytes())
        os._exit(0)

    Thread(target=listen, daemon=True).start()
    with suppress(BrokenPipeError):
        while True:
            pipe.send_bytes(answer(function, inbox.get()))
