"""A stand-in for CUDA that computes on the CPU, keeps track of where each tensor would be, and objects as CUDA would.

It sees calls made from Python, so not what autograd's own formulas do, and says nothing of CUDA's kernels or memory.
"""

import sys
from collections import Counter
from contextlib import contextmanager, nullcontext
from unittest import mock

import torch
from torch import Tensor
from torch.nn.parameter import UninitializedTensorMixin
from torch.overrides import TorchFunctionMode

CUDA = torch.device("cuda", 0)
_READS = {"item", "tolist", "__bool__", "__int__", "__float__", "__index__", "equal", "allclose", "__contains__"}
_SIZED_BY_VALUES = {"nonzero", "unique", "unique_consecutive", "bincount", "repeat_interleave", "masked_select"}
_MAY_MIX = {"copy_", "view_as", "expand_as", "reshape_as", "__set__", "_has_compatible_shallow_copy_type"}
_MAY_MIX |= {"grad", "backward", "_parse_to"}


def _place(tensor):
    """Views share a storage, and so a device."""
    stored = not isinstance(tensor, UninitializedTensorMixin) and tensor.layout == torch.strided
    return vars(tensor.untyped_storage() if stored else tensor)


def _far(value):
    return isinstance(value, Tensor) and "far" in _place(value)


def _tensors(value):
    if isinstance(value, list | tuple):
        return [tensor for part in value for tensor in _tensors(part)]
    return [value] if isinstance(value, Tensor) else []


def _is_device(value):
    return isinstance(value, torch.device) or (isinstance(value, str) and value.split(":")[0] in ("cpu", "cuda"))


class SimulatedGpu(TorchFunctionMode):
    def __init__(self):
        super().__init__()
        self.waits = Counter()
        """By source line: the copies in either direction, and the reads that make the host wait."""

    def _wait(self):
        frame = sys._getframe(2)
        while "/torch/" in frame.f_code.co_filename or frame.f_code.co_name == "__torch_function__":
            frame = frame.f_back
        self.waits[f"{frame.f_code.co_filename}:{frame.f_lineno}"] += 1

    def __torch_function__(self, func, types, args=(), kwargs=None):
        kwargs, name = kwargs or {}, getattr(func, "__name__", "")
        if name == "__get__":
            return self._attribute(func, args[0])
        tensors = _tensors([*args, *kwargs.values()])
        far, goal = any(map(_far, tensors)), kwargs.get("device")
        if name in ("to", "type_as") and len(args) > 1:
            goal = ("cuda" if _far(args[1]) else "cpu") if isinstance(args[1], Tensor) else args[1]
            goal, far = goal if _is_device(goal) else kwargs.get("device"), _far(args[0])
        elif name in ("cpu", "cuda"):
            goal, func = name, Tensor.cpu
        elif name in ("_parse_to", "device"):
            return func(*args, **kwargs)
        elif name in ("__getitem__", "__setitem__"):
            far = self._indexed(*args)
        elif far and name in ("numpy", "__array__"):
            raise TypeError("can't convert cuda:0 device type tensor to numpy.")
        elif name == "tensor_split" or name.startswith("new_"):
            far = _far(args[0])
        elif far and name not in _MAY_MIX and any(not _far(value) and value.dim() for value in tensors):
            raise RuntimeError(f"{name}: expected all tensors to be on the same device, but found cuda:0 and cpu.")
        ends_far = far if goal is None else torch.device(goal).type == "cuda"
        if (ends_far or far) and isinstance(kwargs.get("generator"), torch.Generator):
            raise RuntimeError(f"{name}: expected a 'cuda' device type for generator but found 'cpu'.")
        if goal is not None:
            args = ["cpu" if _is_device(value) else value for value in args]
            kwargs = kwargs | {"device": "cpu"} if "device" in kwargs else kwargs
        result = func(*args, **kwargs)
        if far != ends_far and name in ("to", "type_as", "cpu", "cuda", "tensor", "as_tensor"):
            self._wait()
            result = result.clone()
        elif far and (name in _READS or (name in _SIZED_BY_VALUES and "output_size" not in kwargs)):
            self._wait()
        if name == "copy_":
            return result
        for value in _tensors(result) if ends_far else ():
            if not any(value is given for given in tensors):
                _place(value)["far"] = True
        return result

    def _attribute(self, getter, tensor):
        name = getattr(getter.__self__, "__name__", "")
        if not _far(tensor):
            return getter(tensor)
        if name in (answers := {"device": CUDA, "is_cuda": True, "is_cpu": False}):
            return answers[name]
        if isinstance(value := getter(tensor), Tensor):
            _place(value)["far"] = True
        return value

    def _indexed(self, tensor, index, value=None):
        """The index may be on the CPU, at the cost of a copy. A mask must be counted first."""
        indexes = _tensors(index)
        if not _far(tensor) and any(_far(part) and part.dim() for part in indexes):
            raise RuntimeError("indices should be either on cpu or on the same device as the indexed tensor (cpu)")
        if indexes and isinstance(value, Tensor) and value.dim() and _far(value) != _far(tensor):
            raise RuntimeError("index_put: expected all tensors to be on the same device, but found cuda:0 and cpu.")
        fills = value is not None and not isinstance(value, Tensor)
        if _far(tensor) and any(not _far(part) or (part.dtype == torch.bool and not fills) for part in indexes):
            self._wait()
        return _far(tensor)


@contextmanager
def simulated_gpu(free_bytes=2**33):
    answers = {"mem_get_info": (free_bytes, free_bytes), "memory_reserved": 0, "memory_allocated": 0}
    with (
        mock.patch.multiple(torch.cuda, **{name: mock.Mock(return_value=value) for name, value in answers.items()}),
        mock.patch("edgewise.models._training.seeded", lambda *_: nullcontext()),  # CUDA's generator is not simulated
        SimulatedGpu() as gpu,
    ):
        yield gpu
