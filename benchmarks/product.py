"""CPU time on one thread, peak memory and growth of every feature, each in a process of its own.

python benchmarks/product.py [SECTION [NAME ...]]

The sections are methods, large, corruptions, metrics, files and commands.
"""

import multiprocessing
import os
import resource
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import pandas as pd
from common import cpu_time, seconds, show
from floor import counting, floor
from inputs import INPUTS, Input, data_folder
from rdkit import Chem

import edgewise as ew

COUNTS = {"molecules": 100, "DD": 5, "Facebook": 10}
FEWER = {"subgraphx": 100, "shapley": 10, "eigsearch": 5, "pgm": 5}
"""Slow methods get this many times fewer instances."""
MEGABYTE = 2**20 if sys.platform == "darwin" else 2**10

Work = Callable[[], object]


class Job(NamedTuple):
    name: str
    input: str
    count: int
    prepare: Callable[["Job", int, Path], Work]
    """Gives the work at some multiple of the size. It may write to the folder."""

    def given(self, times: int) -> Input:
        return INPUTS[self.input](self.count, times)


def explain(job: Job, times: int, folder: Path) -> Work:
    """A method that learns is fitted beforehand, but for the default, which needs no fit."""
    (model, graphs, options), method, file = job.given(times), ew.METHODS[job.name](), folder / "method.safetensors"
    if hasattr(method, "fit") and job.name != "edgewise":
        if not file.exists():
            background = INPUTS[job.input](10 * COUNTS[job.input])
            method.fit(model, background.graphs, **background.options).save(file)
        method = ew.load_method(file)
    return partial(ew.explain, model, graphs, method=method, **options)


def corrupt(job: Job, times: int, folder: Path) -> Work:
    model, graphs, _ = job.given(times)
    attack = {"model": model} if job.name in ("grabnel", "random-search") else {}
    return partial(ew.corrupt, graphs, job.name, ratio=0.01 if job.input == "DD" and attack else 0.1, **attack)


def evaluate(job: Job, times: int, folder: Path) -> Work:
    model, graphs, options = job.given(times)
    found = ew.explain(model, graphs, method="grad", **options)
    extras = {"always": {}, "stability": {"repeats": [found]}}.get(job.name, {"metrics": [job.name]})
    if job.name == "robustness":
        extras, graphs = {"clean": found}, ew.corrupt(graphs, "flip", ratio=0.1)
        found = ew.explain(model, graphs, method="grad", **options)
    return partial(ew.evaluate, model, graphs, found, **extras)


def molecule_file(ending: str, count: int, folder: Path) -> Path:
    table, path = pd.read_csv(data_folder() / "moleculenet" / "HIV.csv").dropna(), folder / f"{count}.{ending}"
    table = table.sample(count, random_state=0)[["smiles", "HIV_active"]]
    if ending == "sdf":
        with Chem.SDWriter(str(path)) as writer:
            for molecule in filter(None, map(Chem.MolFromSmiles, table.smiles)):
                writer.write(molecule)
    else:
        {"csv": table.to_csv, "xlsx": table.to_excel, "parquet": table.to_parquet}[ending](path, index=False)
    return path


def read_molecules(job: Job, times: int, folder: Path) -> Work:
    return partial(ew.read, molecule_file(job.name.split()[-1], job.count * times, folder))


def read_network(job: Job, times: int, folder: Path) -> Work:
    ends = INPUTS["generated"](0, times, edges=2 * job.count).graphs.edge_index[:, : job.count * times]
    edges, path = pd.DataFrame(ends.T, columns=["source", "target"]), folder / f"{times}.{job.name.split()[-1]}"
    if path.suffix == ".csv":
        edges.to_csv(path, index=False)
    else:
        import networkx

        networkx.write_graphml(networkx.from_pandas_edgelist(edges), path)
    return partial(ew.read, path)


def write(job: Job, times: int, folder: Path) -> Work:
    if job.input == "HIV":
        graphs = ew.read(molecule_file("csv", job.count * times, folder)).graphs
        model, options = ew.models.GIN(graphs[0].num_features, 2), {}
    else:
        model, graphs, options = job.given(times)
    found = ew.explain(model, graphs, method="grad", **options)
    if job.name == "report":
        return partial(ew.report, found, folder / f"{times}.html")
    return lambda: (ew.save(found, folder / f"{times}"), ew.load(folder / f"{times}"))


def command(job: Job, times: int, folder: Path) -> Work:
    def run(*words: object) -> None:
        subprocess.run([Path(sys.executable).with_name("edgewise"), *map(str, words)], check=True, capture_output=True)

    table, model, out = molecule_file("csv", job.count * times, folder), folder / "model", folder / f"out{times}"
    train = partial(run, "train", "--target", "HIV_active", "--epochs", 10)
    if job.name == "train":
        return partial(train, table, "-o", out)
    if not model.exists():
        train(molecule_file("csv", 1000, folder), "-o", model)
    return partial(run, job.name, model, table, "-o", out.with_suffix(".csv" if job.name == "evaluate" else ""))


def jobs(section: str) -> Iterator[Job]:
    if section == "methods":
        for data, count in COUNTS.items():
            yield from (Job(name, data, max(count // FEWER.get(name, 1), 1), explain) for name in ew.METHODS)
    elif section == "large":
        for data, count in {"molecules": 2000, "generated": 200, "hub": 1}.items():
            yield from (Job(name, data, count, explain) for name in ("edgewise", "gnnexplainer"))
    elif section == "corruptions":
        for name in ("flip", "features"):
            yield from (Job(name, *size, corrupt) for size in (("molecules", 2000), ("DD", 100), ("generated", 1)))
        for name in ("grabnel", "random-search"):
            yield from (Job(name, *size, corrupt) for size in (("molecules", 200), ("DD", 5)))
    elif section == "metrics":
        for name in ("always", "robust-fidelity", "shift", "stability", "robustness"):
            yield from (Job(name, *size, evaluate) for size in COUNTS.items())
    elif section == "files":
        yield from (Job(f"read {ending}", "HIV", 2000, read_molecules) for ending in ("csv", "xlsx", "parquet", "sdf"))
        yield Job("read csv", "generated edges", 500_000, read_network)
        yield Job("read graphml", "generated edges", 20_000, read_network)
        for name in ("report", "save and load"):
            yield from (Job(name, *size, write) for size in (("HIV", 500), ("DD", 10), ("Facebook", 10)))
    elif section == "commands":
        yield from (Job(name, "HIV", 300, command) for name in ("train", "explain", "evaluate", "corrupt"))


def peak() -> float:
    return max(resource.getrusage(who).ru_maxrss for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)) / MEGABYTE


def measure(job: Job) -> dict[str, object]:
    """Peak memory is that of the whole process, with its imports, inputs and results."""
    row: dict[str, object] = {"input": job.input, "count": job.count}
    with tempfile.TemporaryDirectory() as name:
        if job.prepare is explain and job.input in COUNTS:
            job.given(1)
            start = cpu_time()
            one = explain(job._replace(count=1), 1, Path(name))
            row["fit, s"] = cpu_time() - start
            row["one, ms"] = 1000 * min(seconds(one, 1, cpu_time) for _ in range(2))
        small = seconds(job.prepare(job, 1, Path(name)), 1, cpu_time)
        row |= {"s": small, "peak MB": round(peak())}
        work = job.prepare(job, 10, Path(name))
        with counting() as edges:
            large = seconds(work, 1, cpu_time)
        row |= {"s at 10x": large, "growth": large / small, "peak MB at 10x": round(peak())}
        if edges:
            row["bare passes at 10x, s"] = floor(job.given(10), edges)
    return row


if __name__ == "__main__":
    os.environ["OMP_NUM_THREADS"] = "1"
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["torch._dynamo", "edgewise.api", "inputs"])
    for section in sys.argv[1:2] or ("methods", "large", "corruptions", "metrics", "files", "commands"):
        rows = []
        for job in jobs(section):
            if not sys.argv[2:] or {job.name, job.input} & {*sys.argv[2:]}:
                with context.Pool(1) as pool:
                    rows.append({section: job.name, **pool.apply(measure, (job,))})
                print(rows[-1], file=sys.stderr, flush=True)
        show(pd.DataFrame(rows).set_index(section).astype(object).fillna(""))
