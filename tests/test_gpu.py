"""The model's device is used throughout. Each test runs on CUDA if there is one, and on a stand-in for it."""

import copy
from contextlib import nullcontext
from dataclasses import replace
from functools import cache

import pandas as pd
import pytest
import torch
from simulated_gpu import simulated_gpu
from support import quick
from test_cli_commands import NETWORK, run, write_molecules, write_network

import edgewise as ew
from edgewise import datasets, models
from edgewise.conformance.zoo import ZOO
from edgewise.core import Problem, Question
from edgewise.core.memory import GPU_CHUNK, checked_device
from edgewise.pipeline import training

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")


@pytest.fixture(params=["simulated", pytest.param("real", marks=needs_cuda)])
def gpu(request):
    return simulated_gpu if request.param == "simulated" else nullcontext


@cache
def molecules():
    return sorted(datasets.nci(count=60), key=lambda graph: graph.num_nodes)[:6]


def gin(**options):
    return models.GIN(13, 2, 5, **{"hidden": 8, "layers": 2} | options).eval()


def moved(model):
    return copy.deepcopy(model).to("cuda")


def on_the_cpu(values):
    return not any(isinstance(value, torch.Tensor) and value.is_cuda for value in values)


@pytest.mark.parametrize(
    "mistake",
    [
        lambda far, near: far + near,
        lambda far, near: torch.cat([far[:1], near]),
        lambda far, near: near[far.long()],
        lambda far, near: far.detach().numpy(),
        lambda far, near: torch.rand(2, device=far.device, generator=torch.Generator()),
    ],
)
def test_mixing_devices_is_an_error(gpu, mistake):
    with gpu(), pytest.raises((RuntimeError, TypeError)):
        mistake(torch.ones(2, device="cuda"), torch.ones(2))


@pytest.mark.parametrize(
    ("case", "name"), [*(("GCNConv", name) for name in ew.METHODS), ("links", "edgewise"), ("HeteroConv", "edgewise")]
)
def test_every_method_runs_there(gpu, case, name):
    model, graphs = ZOO[case].build()
    graphs = graphs[:2]
    options = {"method": quick(name), "background": graphs, **ZOO[case].options}
    expected = ew.explain(model, graphs, search=False, **options)
    with gpu():
        found = ew.explain(moved(model), graphs, features=name == "grad", **options)
        assert all(on_the_cpu(vars(one).values()) for one in found)
    for one, other in zip(found, expected, strict=True):
        assert (one.prediction, one.path, one.value) == (other.prediction, other.path, pytest.approx(other.value, 1e-3))
        if name in ("grad", "ig", "gradcam", "random"):  # in the others, rounding can steer a choice
            assert torch.allclose(one.edge_scores, other.edge_scores, atol=1e-3)


def test_graphs_and_a_fitted_method_may_be_on_another_device(gpu, tmp_path):
    model, graphs = gin(), molecules()
    with gpu():
        method = quick("pgexplainer").fit(moved(model), graphs)
        there = ew.explain(moved(model), [graph.clone().to("cuda") for graph in graphs], method=method)
        ew.save(there, tmp_path / "found.safetensors")
        ew.report(there, tmp_path / "report.html")
        method.save(tmp_path / "method.safetensors")
    here = ew.explain(model, graphs, method=ew.load_method(tmp_path / "method.safetensors"))
    for one, other in zip(here, ew.load(tmp_path / "found.safetensors"), strict=True):
        assert torch.allclose(one.edge_scores, other.edge_scores, atol=1e-3)


@pytest.mark.parametrize("kind", ["flip", "features", "grabnel", "random-search"])
@pytest.mark.parametrize("home", ["cpu", "cuda"])
def test_every_corruption_runs_there(gpu, kind, home):
    model, options = gin(), {"ratio": 0.2, "queries_per_edit": 7}
    expected = ew.corrupt(molecules()[:3], kind, model=model, **options)
    with gpu():
        found = ew.corrupt([graph.clone().to(home) for graph in molecules()[:3]], kind, model=moved(model), **options)
        assert all(graph.edge_index.device.type == graph.x.device.type == home for graph in found)
        found = [graph.cpu() for graph in found]
    for one, other in zip(found, expected, strict=True):
        assert one.prediction_changed == other.prediction_changed
        if kind in ("flip", "features"):
            assert one.edge_index.equal(other.edge_index)
            assert one.x.equal(other.x)


def test_every_metric_runs_there(gpu):
    model, noisy = gin(), ew.corrupt(molecules(), "flip", ratio=0.2)
    clean, found = (ew.explain(model, graphs, method="ig") for graphs in (molecules(), noisy))
    options = {"metrics": ["robust-fidelity", "shift"], "clean": clean, "repeats": [found]}
    with gpu():
        table = ew.evaluate(moved(model), noisy, found, **options)
    pd.testing.assert_frame_equal(table, ew.evaluate(model, noisy, found, **options), atol=0.02)


@pytest.mark.parametrize("mate", [False, True])
def test_training_runs_there(gpu, mate):
    graphs = [graph.clone().update({"y": torch.tensor([i % 2])}) for i, graph in enumerate(molecules())]
    with gpu():
        model = models.train(moved(gin()), graphs, valid=graphs, epochs=1, mate=mate)
        assert 0 <= models.score(model, graphs) <= 1
        assert all(weight.is_cuda for weight in model.parameters())


@pytest.mark.parametrize(
    ("write", "data", "target"), [(write_molecules, "BBBP.csv", "mass"), (write_network, NETWORK, "page_type")]
)
def test_the_commands_take_a_device(gpu, write, data, target, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(training, "default_method", lambda graphs: ew.Edgewise(steps=2))
    write()
    with gpu():
        run(f"train {data} --target {target} --epochs 2 -o model --device cuda")
        for command in ("explain -o there", "evaluate", "corrupt -o noisy"):
            run(f"{command} model {data} --method grad --limit 2 --device cuda")
    run(f"explain model {data} --method grad --limit 2 -o here")
    here, there = (pd.read_csv(f"{folder}/predictions.csv").prediction for folder in ("here", "there"))
    pd.testing.assert_series_equal(here, there, rtol=1e-3)


@pytest.mark.parametrize("name", ["cuda:99", "gpu", "meta"])
def test_a_device_that_cannot_be_used_is_named(name):
    with pytest.raises(ew.InputError, match=f"Cannot use the device '{name}'"):
        checked_device(name)
    assert "Cannot use the device" in run(f"train none.csv -o none --device {name}", 1)


@pytest.mark.parametrize("name", ["gnnexplainer", "mixup-gnnexplainer", "pgexplainer", "ig"])
def test_more_steps_make_the_host_wait_no_more_often(name):
    def waits(count):
        with simulated_gpu() as device:
            ew.explain(moved(gin()), molecules(), method=replace(ew.METHODS[name](), steps=count))
        return device.waits

    assert not waits(15) - waits(12)


def test_chunks_follow_the_free_memory():
    def limit(free_bytes):
        with simulated_gpu(free_bytes):
            return Problem(moved(gin(hidden=64)), molecules(), Question()).limit

    assert limit(2**26) == 4 * limit(2**24) < limit(2**40) == GPU_CHUNK


@needs_cuda
def test_workers_share_a_gpu():
    model, options = moved(gin()), {"method": "grad", "chunk_edges": 30}
    found = ew.explain(model, molecules(), workers=2, **options)
    for one, other in zip(found, ew.explain(model, molecules(), **options), strict=True):
        assert torch.allclose(one.edge_scores, other.edge_scores, atol=1e-4)
