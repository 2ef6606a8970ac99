"""Local workers and a real Dask cluster give what one process gives, whoever is killed on the way."""

import multiprocessing
import os
import platform
import resource
import sys
import threading
import time
import warnings
from contextlib import chdir
from dataclasses import fields
from functools import partial
from pathlib import Path

import psutil
import pytest
import torch
import troubled
from distributed import LocalCluster
from support import quick
from test_cli_commands import run, write_molecules

import edgewise as ew
from edgewise.conformance.zoo import ZOO
from edgewise.pipeline import parts
from edgewise.workers import executor, in_order, local, messages

PART = 4
COMMANDS = {
    "explain": ("explain troubled:model troubled:graphs --method grad", "explanations", 4),
    "corrupt": ("corrupt troubled:model troubled:graphs --method grad --ratio 0.3", "unfinished", 8),
}
DRIVER = f"from edgewise.pipeline import parts; parts._GRAPHS = {PART}; from edgewise.cli import app; app()"


@pytest.fixture(scope="module")
def cluster():
    pages = dict.fromkeys(("dashboard_address", "worker_dashboard_address"), "127.0.0.1:0")
    with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", silence_logs=50, **pages) as started:
        processes = psutil.Process(), *(psutil.Process(nanny.pid) for nanny in started.workers.values())
        assert {port.ip for process in processes for port in ports(process)} == {"127.0.0.1"}
        yield started


@pytest.fixture(params=["local", "dask"])
def workers(request):
    return 2 if request.param == "local" else request.getfixturevalue("cluster").scheduler_address


@pytest.fixture(autouse=True)
def small_parts(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(parts, "_GRAPHS", PART)
    monkeypatch.setattr(sys, "path", [*sys.path])


def until(condition):
    for _ in range(6000):
        if condition():
            return
        time.sleep(0.02)
    pytest.fail("It never happened.")


def identical(ones, others):
    def same(a, b):
        return a.equal(b) if isinstance(a, torch.Tensor) else a == b

    names = [field.name for field in fields(ew.Explanation) if field.name != "graphs"]
    pairs = [*zip(ones, others, strict=True)]
    return all(a.graph is b.graph and all(same(getattr(a, n), getattr(b, n)) for n in names) for a, b in pairs)


def contents(folder):
    files = (path for path in Path(folder).rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


def test_each_item_is_answered_once_and_drawn_only_when_there_is_room(workers):
    drawn = []
    with executor(workers) as pool:
        answers = pool.map(lambda item: item**2, (drawn.append(item) or item for item in range(20)))
        first = next(answers)
        assert len(drawn) <= 5
        assert sorted([first, *answers]) == [(item, item**2) for item in range(20)]
        assert [*pool.map(abs, [])] == []


def test_results_are_put_in_order():
    assert [*in_order([(2, "c"), (0, "a"), (3, "d"), (1, "b")])] == [*"abcd"]


def test_two_items_run_at_once_and_the_function_arrives_once_per_worker(workers, tmp_path):
    def meet(calls, item):
        (tmp_path / str(os.getpid())).touch()
        for _ in range(3000):
            if len([*tmp_path.iterdir()]) == 2:
                break
            time.sleep(0.02)
        calls.append(item)
        return os.getpid(), len(calls)

    with executor(workers) as pool:
        answers = [answer for _, answer in pool.map(partial(meet, []), range(8))]
    assert len({pid for pid, _ in answers} - {os.getpid()}) == 2
    assert len({*answers}) == 8  # a fresh copy of the function would count from 1 again


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="another allocator")
def test_a_dask_worker_reuses_freed_memory(cluster):
    def fresh_pages(_):
        before = resource.getrusage(resource.RUSAGE_THREAD).ru_minflt
        for _ in range(40):
            torch.ones(2**21)  # 2,048 pages
        return resource.getrusage(resource.RUSAGE_THREAD).ru_minflt - before

    with executor(cluster.scheduler_address) as pool:
        assert next(pool.map(fresh_pages, [0]))[1] < 20 * 2048


def test_errors_and_warnings_come_back(workers):
    def work(item):
        warnings.warn("look out", stacklevel=1)
        raise FileNotFoundError(2, "gone", item)

    with pytest.warns(UserWarning, match="look out"), pytest.raises(FileNotFoundError, match="gone: 'weights'"):  # noqa: SIM117
        with executor(workers) as pool:
            [*pool.map(work, ["weights"])]


def test_an_item_that_kills_every_worker_ends_the_run():
    before = multiprocessing.active_children()
    with pytest.raises(ew.WorkerError, match="killed every worker"), executor(2) as pool:
        [*pool.map(lambda item: time.sleep(600) if item else os._exit(9), range(2))]
    assert {*multiprocessing.active_children()} <= {*before}


def test_what_cannot_be_sent_or_loaded_is_named(cluster, monkeypatch):
    Path("only_here.py").write_text("def work(item): return item")
    sys.path.append(str(Path.cwd()))
    with executor(cluster.scheduler_address) as pool:
        with pytest.raises(ew.InputError, match=r"cannot be sent.*lock"):
            [*pool.map(partial(print, threading.Lock()), [1])]
        with pytest.raises(ew.WorkerError, match="No module named 'only_here'"):
            [*pool.map(__import__("only_here").work, [1])]
        monkeypatch.setattr("edgewise.workers.cluster.VERSION", "0.0")
        with pytest.raises(ew.WorkerError, match=r"this process has 0\.0"):
            [*pool.map(abs, [1])]


def test_a_scheduler_that_goes_away_is_an_error(monkeypatch):
    monkeypatch.setattr("edgewise.workers.cluster.CONNECT_SECONDS", 0.3)
    with LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0", silence_logs=50) as empty:
        address = empty.scheduler_address
        with warnings.catch_warnings(), pytest.raises(ew.WorkerError, match="still running"), executor(address) as pool:
            warnings.showwarning = lambda *_: None
            [*pool.map(abs, (empty.close() for _ in range(1)))]
    with pytest.raises(ew.InputError, match="Cannot reach"), executor(address):
        pass


@pytest.mark.parametrize("wrong", [0, -1, 1.5, True, "many"])
def test_workers_must_be_a_count_or_an_address(wrong):
    with pytest.raises(ew.InputError, match="workers must be"):
        ew.explain(troubled.model(), troubled.graphs(), workers=wrong)
    assert "number of processes" in run(f"explain a b -o c --workers {wrong}", 2)


@pytest.mark.parametrize(
    ("case", "name"),
    [
        *(("GCNConv", name) for name in ew.METHODS),
        *((case, "edgewise") for case in ("links", "to_hetero", "TorchScript")),
    ],
)
def test_every_method_gives_the_same_on_a_cluster(cluster, case, name):
    model, graphs = ZOO[case].build()
    options = {"method": quick(name), "search": False, "chunk_edges": 60, **ZOO[case].options}
    graphs = graphs[:3]
    assert identical(
        ew.explain(model, graphs, workers=cluster.scheduler_address, **options), ew.explain(model, graphs, **options)
    )


@pytest.mark.parametrize("forks", [True, False])
def test_local_workers_give_the_same_and_outlive_a_killed_one(forks, monkeypatch):
    monkeypatch.setattr(local, "can_fork", partial(bool, forks and local.can_fork()))
    model, graphs = troubled.model(), troubled.graphs()[:6]
    options = {"method": quick("edgewise"), "background": graphs, "chunk_edges": 40 if forks else 1000}
    Path("kill-4" if forks else "nothing").touch()
    assert identical(ew.explain(model, graphs, workers=2, **options), ew.explain(model, graphs, **options))
    assert (Path("seen-5").exists(), Path("kill-4").exists()) == (True, False)


@pytest.mark.parametrize("kind", ["flip", "grabnel"])
def test_corruptions_are_the_same(workers, kind, monkeypatch):
    monkeypatch.setattr(sys.modules[ew.corrupt.__module__], "_AT_ONCE", 2)
    attack = partial(ew.corrupt, troubled.graphs()[:5], kind, ratio=0.2, queries_per_edit=7, model=troubled.model())
    for one, other in zip(attack(workers=workers), attack(), strict=True):
        assert one.edge_index.equal(other.edge_index)
        assert (one.queries, one.prediction_changed) == (other.queries, other.prediction_changed)
    assert Path("seen-4").exists()


def test_molecules_get_the_same_files(workers):
    write_molecules()
    Path("mine.py").write_text("import edgewise as ew\ndef model(): return ew.models.GIN(13, 2, 5, hidden=8)")
    line = "explain mine:model new.csv --featuriser edgewise.datasets:from_smiles --method grad -o"
    try:
        run(f"{line} alone")
        run(f"{line} shared --workers {workers}")
    finally:
        del sys.modules["mine"]
    assert contents("shared") == contents("alone")


@pytest.fixture(scope="module")
def alone(tmp_path_factory):
    """The files that each command writes in one process."""
    with chdir(tmp_path_factory.mktemp("alone")), pytest.MonkeyPatch.context() as patch:
        patch.setattr(parts, "_GRAPHS", PART)
        patch.setattr(sys, "path", [*sys.path])
        for command, (line, *_) in COMMANDS.items():
            run(f"{line} -o {command}")
        return {command: contents(command) for command in COMMANDS}


@pytest.mark.parametrize(
    ("command", "workers"), [("explain", "local"), ("explain", "dask"), ("corrupt", "local")], indirect=["workers"]
)
def test_a_killed_worker_and_then_a_killed_driver_lose_nothing_and_repeat_nothing(command, workers, alone):
    line, folder, count = COMMANDS[command]
    line, saved = f"{line} -o out --workers {workers}", Path("out", folder)
    Path("kill-1").touch()
    Path("stall-15").touch()
    driver = start(line, fresh=isinstance(workers, str))  # Dask's threads would not survive a fork
    try:
        try:
            until(lambda: ended(driver) or len([*saved.glob("part-*")]) == count - 1)
            until(lambda: ended(driver) or Path("seen-15").exists())
            children = driver.children()
            assert not ended(driver)
            assert {port for process in (driver, *children) for port in ports(process)} <= ports(psutil.Process())
        finally:
            driver.kill()
            driver.wait()
        assert not Path("kill-1").exists()
        until(lambda: all(map(ended, children)))
    finally:
        Path("stall-15").unlink()
    for seen in Path().glob("seen-*"):
        seen.unlink()
    (saved / ".partial-x").mkdir()
    (saved / ".partial-x" / "part-000003.safetensors").write_text("cut short")
    run(line)
    last = range(troubled.COUNT - troubled.COUNT // count, troubled.COUNT)
    assert {path.name for path in Path().glob("seen-*")} == {f"seen-{number}" for number in last}
    assert contents("out") == alone[command]


def start(line, fresh):
    if fresh:
        paths = {"PYTHONPATH": os.pathsep.join(sys.path)}
        return psutil.Popen([sys.executable, "-c", DRIVER, *line.split()], env=os.environ | paths)
    if not (child := os.fork()):
        try:
            run(line)
        finally:
            os._exit(1)
    return psutil.Process(child)


def ports(process):
    try:
        return {one.laddr for one in process.net_connections() if one.status == psutil.CONN_LISTEN}
    except psutil.NoSuchProcess:
        return set()


def ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_a_graph_travels_without_the_data_set_that_it_is_a_view_of():
    assert len(messages.dumps(torch.zeros(10**6)[:10])) < 1000
