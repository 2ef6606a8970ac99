"""Two workers against one process, each with one thread: python benchmarks/workers.py [PART OF A JOB'S NAME]"""

import io
import sys
import time
from collections.abc import Callable
from contextlib import redirect_stderr, redirect_stdout
from functools import partial
from tempfile import TemporaryDirectory

import pandas as pd
import torch
from common import CACHE, mutagenicity, show
from distributed import LocalCluster
from threadpoolctl import threadpool_limits

import edgewise as ew
from edgewise.cli import app
from edgewise.workers import Workers, executor

MODEL = CACHE / "mutagenicity-folder"


def command(*words: object) -> None:
    with redirect_stdout(io.StringIO()), redirect_stderr(said := io.StringIO()):
        failed = app([*map(str, words)], standalone_mode=False)
    if failed:
        sys.exit(said.getvalue())


def explain_command(workers: Workers) -> None:
    with TemporaryDirectory() as folder:
        command("explain", MODEL, "Mutagenicity", "-o", folder, "--workers", workers)


def busy_work(workers: Workers) -> None:
    def multiply(_: int) -> None:
        rows, weights = torch.ones(8192, 64), torch.ones(64, 64)
        for _ in range(1000):
            (rows @ weights).relu()

    with executor(workers) as pool:
        list(pool.map(multiply, range(4)))


def timed(job: Callable[..., object], workers: Workers) -> tuple[float, float]:
    """The wall time, and the CPU time of the thread that drives the work."""
    wall, cpu = time.perf_counter(), time.thread_time()
    job(workers=workers)
    return time.perf_counter() - wall, time.thread_time() - cpu


def measure(job: Callable[..., object], address: str) -> dict[str, float]:
    (one, whole), (local, driver), (dask, _) = (timed(job, workers) for workers in (1, 2, address))
    return {
        "One process: s": one,
        "2 local workers: speed-up": one / local,
        "2 Dask workers: speed-up": one / dask,
        "CPU time left to the driver: %": 100 * driver / whole,
    }


if __name__ == "__main__":
    model, graphs, _, _ = mutagenicity()
    if not (MODEL / "model.json").exists():
        command("train", "Mutagenicity", "--epochs", 3, "-o", MODEL, "--overwrite")
    torch.set_num_threads(1)
    threadpool_limits(1)
    jobs = {
        "This machine's limit: equal items that share nothing": busy_work,
        "`ew.explain`, default method, 3,337 molecules": partial(ew.explain, model, graphs),
        "`ew.corrupt`, GRABNEL at 5%, 1,000 molecules": partial(
            ew.corrupt, graphs[:1000], "grabnel", ratio=0.05, model=model
        ),
        "`edgewise explain`, file to report, 4,337 molecules": explain_command,
    }
    pages = dict.fromkeys(("dashboard_address", "worker_dashboard_address"), "127.0.0.1:0")
    with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", **pages) as cluster:
        for workers in (1, cluster.scheduler_address):  # imports are not timed
            ew.explain(model, graphs[:8], chunk_edges=100, workers=workers)
        chosen = {name: job for name, job in jobs.items() if all(word in name for word in sys.argv[1:])}
        rows = {name: measure(job, cluster.scheduler_address) for name, job in chosen.items()}
    show(pd.DataFrame.from_dict(rows, orient="index").rename_axis("Job"))
