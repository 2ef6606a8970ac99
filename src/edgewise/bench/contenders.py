"""A method as it is entered in an experiment: its settings, and what identifies them."""

import copy
import hashlib
import linecache
from collections.abc import Mapping
from dataclasses import fields, is_dataclass, replace
from typing import Any

from edgewise import __name__ as package
from edgewise.bench.spec import Settings
from edgewise.bench.store import Key
from edgewise.errors import InputError, unknown
from edgewise.methods import METHODS
from edgewise.parts.method import Method
from edgewise.parts.views import Mixup

_EFFORT = ("steps", "warmup", "samples", "rollouts")


def _ours(cls: type) -> bool:
    return cls.__module__.startswith(f"{package}.")


def configured(name: str, own: Mapping[str, Method], settings: Settings, quick: bool) -> Method:
    """The named method with these settings. A quick run gives a built-in one a twentieth of its steps or samples."""
    if name not in own and name not in METHODS:
        raise InputError(f"{unknown('method', name, [*own, *METHODS])} Or supply it with --method.")
    method = own[name] if name in own else METHODS[name]()
    if getattr(method, "fitted", None) is not None:
        raise InputError(f"{name} is already fitted. Pass it unfitted: it is fitted for each model and seed.")
    if isinstance(mixup := settings.get("mixup"), dict):
        settings = settings | {"mixup": _changed(Mixup(), mixup)}
    method = _changed(method, settings)
    if quick and _ours(type(method)):
        effort = {name: value for name, value in vars(method).items() if name.endswith(_EFFORT)}
        return _changed(method, {name: max(value // 20, min(value, 2)) for name, value in effort.items()})
    return method


def _changed(thing: Any, settings: Settings) -> Any:
    known = [field.name for field in fields(thing) if field.init]
    if strangers := [name for name in settings if name not in known]:
        raise unknown(f"setting of {type(thing).__name__}", strangers[0], known)
    return replace(thing, **settings) if settings else copy.copy(thing)


def identity(method: Method) -> Key:
    """Its class and all its settings. A user's class also has a checksum of its files, so an edit runs it anew."""
    theirs = [cls for cls in type(method).__mro__ if not _ours(cls)]
    files = {each.__code__.co_filename for cls in theirs for each in vars(cls).values() if hasattr(each, "__code__")}
    source = "".join(line for file in sorted(files) for line in linecache.getlines(file))
    code = {"code": hashlib.sha256(source.encode()).hexdigest()} if source else {}
    return {"class": type(method).__qualname__, "settings": _plain(method, type(method).__name__)} | code


def _plain(value: Any, name: str) -> Any:
    if is_dataclass(value):
        derived = [field.name for field in fields(value) if not field.init]
        return {key: _plain(item, f"{name}.{key}") for key, item in vars(value).items() if key not in derived}
    if isinstance(value, list | tuple):
        return [_plain(item, name) for item in value]
    if isinstance(value, dict):
        return {str(key): _plain(item, name) for key, item in value.items()}
    if value is None or isinstance(value, bool | int | float | str):
        return value
    raise InputError(
        f"{name} is a {type(value).__name__}. Results are stored by a method's settings, so these must be numbers, "
        "text, or lists, dictionaries and dataclasses of them."
    )
