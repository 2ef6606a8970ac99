"""What passes between the driver and its workers. It is pickled in transit, and never stored."""

import io
import pickle
import sys
import traceback
import warnings
from collections.abc import Callable
from functools import cached_property
from importlib.metadata import version
from operator import attrgetter
from typing import Any
from weakref import WeakKeyDictionary

import cloudpickle
import torch
from torch import Tensor
from torch_geometric.nn import MessagePassing

from edgewise.errors import InputError, WorkerError

VERSION = version("edgewise")
_NUMPY_HAS = {torch.bool, torch.uint8, torch.int32, torch.int64, torch.float16, torch.float32, torch.float64}


class _Pickler(cloudpickle.Pickler):
    """Classes and functions from a script or a notebook go by value, as no worker could import them."""

    def reducer_override(self, value: Any) -> Any:
        if type(value) is Tensor and value.is_cpu and value.layout == torch.strided:
            # Torch's own way is several times slower, and sends all of the data set that a graph is a view of.
            if value.dtype in _NUMPY_HAS and not value.requires_grad:
                return torch.from_numpy, (value.numpy(),)
        elif isinstance(value, torch.jit.ScriptModule):
            torch.jit.save(value, script := io.BytesIO())
            return torch.jit.load, (io.BytesIO(script.getvalue()),)
        elif isinstance(value, torch.fx.GraphModule):  # torch would trace it again, and lose its tests for None
            return object.__new__, (type(value),), {key: part for key, part in vars(value).items() if key != "_graph"}
        elif isinstance(value, WeakKeyDictionary):  # a cache for objects of this process
            return WeakKeyDictionary, ()
        elif isinstance(value, Exception) and type(value).__reduce__ is Exception.__reduce__:
            return _error, (type(value), value.args), vars(value)
        elif isinstance(value, type) and issubclass(value, MessagePassing):
            for method in attrgetter("propagate", "edge_updater")(value):
                if method.__module__.startswith(f"{value.__module__}_"):  # PyG generated it in this process
                    cloudpickle.register_pickle_by_value(sys.modules[method.__module__])
        return super().reducer_override(value)


def _error(kind: type[Exception], args: tuple[Any, ...]) -> Exception:
    """Without its constructor, which may take other arguments than it keeps."""
    return kind.__new__(kind, *args)


def dumps(value: Any) -> bytes:
    try:
        _Pickler(buffer := io.BytesIO()).dump(value)
    except (TypeError, RuntimeError, pickle.PicklingError) as error:
        raise InputError(
            f"The work cannot be sent between processes: {error}. Take that out of the model or the graphs, or "
            "run without workers."
        ) from error
    return buffer.getvalue()


class Parcel:
    """A function that is unpacked on its first call, so that a failure to unpack is reported like any other."""

    def __init__(self, packed: bytes, sender: str) -> None:
        self.packed, self.sender = packed, sender

    def __reduce__(self) -> tuple[Any, ...]:
        return Parcel, (self.packed, self.sender)

    @cached_property
    def function(self) -> Callable[[Any], Any]:
        if self.sender != VERSION:  # its results would differ, and nothing would show it
            raise WorkerError(f"A worker has edgewise {VERSION}, and this process has {self.sender}.")
        try:
            return pickle.loads(self.packed)
        except Exception as error:
            raise WorkerError(
                f"A worker cannot load the work ({type(error).__name__}: {error}). It needs the same packages as "
                "this process, the module that defines the model, and the model's device."
            ) from error

    def __call__(self, item: Any) -> Any:
        return self.function(item)


def answer(function: Callable[[Any], Any], item: bytes) -> bytes:
    """On a worker: the result or the error, and the warnings."""
    with warnings.catch_warnings(record=True) as caught:
        try:
            return dumps((function(pickle.loads(item)), None, [one.message for one in caught]))
        except Exception as error:
            error.add_note(f"On a worker:\n{traceback.format_exc()}")
            return dumps((None, error, [one.message for one in caught]))


def opened(reply: bytes) -> Any:
    """On the driver: as if the function had run here."""
    result, error, warned = pickle.loads(reply)
    for warning in warned:
        warnings.warn(warning, stacklevel=2)
    if error is not None:
        raise error
    return result
