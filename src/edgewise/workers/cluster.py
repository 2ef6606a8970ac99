"""The workers of a Dask cluster. All goes through the scheduler, which runs a lost worker's items again."""

import ctypes
import os
import platform
import warnings
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from threading import Lock
from typing import Any

from edgewise.errors import InputError, WorkerError
from edgewise.workers.messages import VERSION, Parcel, answer, dumps, opened

try:
    from distributed import Client, Future, KilledWorker, as_completed
except ImportError as error:
    raise InputError("A scheduler's address needs Dask: pip install 'edgewise[dask]'.") from error

CONNECT_SECONDS = 10
_TRIM, _MMAP = -1, -3  # from malloc.h
_DASKS_LIMITS, _OUR_LIMITS = {_TRIM: 2**16, _MMAP: 2**17}, {_TRIM: 2**28, _MMAP: 2**25}
_one_at_a_time = Lock()
"""A model's hooks and torch's modes are not safe to share between a worker's threads."""


def connect(address: str) -> Client:
    try:
        return Client(address, set_as_default=False, timeout=CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot reach a Dask scheduler at {address}: {error}") from error


def run(client: Client, function: Callable[[Any], Any], items: Iterable[Any]) -> Generator[tuple[int, Any], None, None]:
    numbered, finished = enumerate(items), as_completed(loop=client.loop)
    flying: dict[Future, int] = {}
    # A task, since scattered data would be lost with the workers that hold it.
    parcel = _submit(client, Parcel, dumps(function), VERSION)
    if not _size(client):
        warnings.warn("The Dask cluster has no workers yet. Waiting for one.", stacklevel=2)
    try:
        while True:
            room = 2 * max(_size(client), 1) + 1 - len(flying)  # a cluster may grow or shrink
            for position, item in islice(numbered, max(room, 0)):
                flying[future := _submit(client, _answer, parcel, dumps(item))] = position
                finished.add(future)
            if not flying:
                return
            future = next(finished)
            with _explained():
                reply = future.result()
            yield flying.pop(future), opened(reply)
    finally:
        for future in (*flying, parcel):
            future.release()


@contextmanager
def _explained() -> Iterator[None]:
    """The function's own errors travel inside its replies, so whatever Dask raises is about the cluster."""
    try:
        yield
    except KilledWorker:
        raise WorkerError.died("see the cluster's logs") from None
    except Exception as error:
        raise WorkerError(
            f"The Dask cluster failed with {type(error).__name__}: {str(error).strip()}\nCheck that it is still "
            "running, and that its scheduler and workers have the same packages as this process."
        ) from error


def _size(client: Client) -> int:
    with _explained():
        return len(client.nthreads())


def _submit(client: Client, function: Callable[..., Any], *arguments: Any) -> Future:
    with _explained(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        return client.submit(function, *arguments, pure=False)


def _answer(parcel: Parcel, item: bytes) -> bytes:
    with _one_at_a_time, _reusing_memory():
        return answer(parcel, item)


@contextmanager
def _reusing_memory() -> Iterator[None]:
    """Dask has glibc hand freed memory back at once, so each tensor takes fresh pages, at twice the time or more."""
    if os.environ.get("MALLOC_TRIM_THRESHOLD_") != str(_DASKS_LIMITS[_TRIM]) or platform.libc_ver()[0] != "glibc":
        yield
        return
    mallopt = ctypes.CDLL(None).mallopt
    try:
        for setting in _OUR_LIMITS.items():
            mallopt(*setting)
        yield
    finally:
        for setting in _DASKS_LIMITS.items():
            mallopt(*setting)
