"""The workers of a Dask cluster. All goes through the scheduler, which runs a lost worker's items again."""

import warnings
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import CancelledError
from itertools import islice
from threading import Lock
from typing import Any

from edgewise.errors import InputError, WorkerError
from edgewise.workers.messages import Parcel, answer, dumps, opened

try:
    from distributed import Client, Future, KilledWorker, as_completed
except ImportError as error:
    raise InputError("A scheduler's address needs Dask: pip install 'edgewise[dask]'.") from error

CONNECT_SECONDS = 10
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
    parcel = _submit(client, Parcel, dumps(function))
    if not client.nthreads():
        warnings.warn("The Dask cluster has no workers yet. Waiting for one.", stacklevel=2)
    try:
        while True:
            room = 2 * max(len(client.nthreads()), 1) + 1 - len(flying)  # a cluster may grow or shrink
            for position, item in islice(numbered, max(room, 0)):
                flying[future := _submit(client, _answer, parcel, dumps(item))] = position
                finished.add(future)
            if not flying:
                return
            future = next(finished)
            yield flying.pop(future), opened(future.result())
    except KilledWorker:
        raise WorkerError.died("see the cluster's logs") from None
    except (CancelledError, OSError) as error:
        if client.status == "running" and isinstance(error, OSError):
            raise
        raise WorkerError(f"The connection to the Dask scheduler was lost: {error}") from error
    finally:
        for future in (*flying, parcel):
            future.release()


def _submit(client: Client, function: Callable[..., Any], *arguments: Any) -> Future:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        return client.submit(function, *arguments, pure=False)


def _answer(parcel: Parcel, item: bytes) -> bytes:
    with _one_at_a_time:
        return answer(parcel, item)
