"""An experiment, as its TOML file states it. Reading one runs no code."""

import re
import tomllib
from collections.abc import Iterable
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError, model_validator

from edgewise.bench.conditions import Condition
from edgewise.bench.data_sets import DATA_SETS
from edgewise.errors import InputError, unknown

BUILT_IN = {path.stem: path for path in sorted((Path(__file__).parent / "experiments").glob("*.toml"))}
METRICS = ("P_S", "P_N", "F_NS", "F_NS drop", "AUC", "injected named")
OWN_FILES = ("cells", "models", "tuning")
_MOST_BYTES = 2**20


def _require(kind: str, names: Iterable[str], known: Iterable[str]) -> None:
    if strangers := [name for name in names if name not in known]:
        raise unknown(kind, strangers[0], known)


def _condition(text: str) -> str:
    Condition.parse(text)
    return text


def _data_set(name: str) -> str:
    _require("data set", [name], DATA_SETS)
    return name


def _metric(name: str) -> str:
    _require("metric", [name], METRICS)
    return name


Count = Annotated[int, Field(ge=1)]
Seeds = Annotated[int, Field(ge=1, le=100)]
FileName = Annotated[str, Field(pattern=r"^[a-z0-9][a-z0-9-]{0,59}$")]
ConditionText = Annotated[str, AfterValidator(_condition)]
Conditions = Annotated[list[ConditionText], Field(min_length=1)]
SetName = Annotated[str, AfterValidator(_data_set)]
MetricName = Annotated[str, AfterValidator(_metric)]
Settings = dict[str, Any]


class _Strict(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid", frozen=True)


class DataEntry(_Strict):
    set: SetName
    sample: Count | None = None
    renumber: bool = False
    conditions: Conditions | None = None
    methods: list[str] | None = None
    instead_of: str | None = None
    """This entry runs only if that one's archive is not at hand."""


class MethodEntry(_Strict):
    method: str | None = None
    """By default, the entry's label."""
    settings: Settings = {}
    candidates: list[Settings] = []
    like: str | None = None
    """Start from the candidate that was chosen under this label."""
    sweep: dict[str, Annotated[list[float | int], Field(min_length=1)]] = {}
    search: bool | None = None
    background: bool = True
    model: Literal["given", "retrained", "mate"] = "given"
    sets: list[SetName] | None = None
    sample: dict[SetName, Count] = {}


class Output(_Strict):
    kind: Literal["table", "lines", "bars", "sweep", "cases", "shift"] = "table"
    title: str = ""
    metrics: Annotated[list[MetricName], Field(min_length=1)] = ["F_NS"]
    data: list[str] | None = None
    conditions: Conditions | None = None
    methods: list[str] | None = None
    digits: Annotated[int, Field(ge=1, le=6)] = 2
    gains: dict[str, str] = {}
    """For the shift: each method with Mixup, and the same method without."""
    published_for: list[str] = []
    published: dict[str, list[float]] = {}
    """Under "data, condition, metric", a figure for each label in `published_for`."""

    @model_validator(mode="after")
    def _published_rows_are_whole(self) -> Self:
        for place, row in self.published.items():
            if len(place.split(", ")) != 3 or len(row) != len(self.published_for):
                raise InputError(f"{place!r} must read 'data, condition, metric', and have a figure per published_for")
        return self


class Tuning(_Strict):
    metric: Literal["F_NS", "AUC"] = "F_NS"
    condition: ConditionText = "clean"
    seeds: Seeds = 1


class Experiment(_Strict):
    name: FileName
    origin: str
    """The built-in name, or the file's full path."""
    title: str = ""
    seeds: Seeds = 3
    budget: Count | Annotated[float, Field(gt=0, le=1)] = 0.3
    drop_isolated: bool = False
    conditions: Conditions = ["clean"]
    data: Annotated[dict[str, DataEntry], Field(min_length=1)]
    methods: dict[str, MethodEntry] = {}
    tuning: Tuning = Tuning()
    outputs: dict[FileName, Output] = {"scores": Output(metrics=["P_S", "P_N", "F_NS", "AUC"])}

    def conditions_of(self, label: str) -> list[str]:
        return [*dict.fromkeys(self.data[label].conditions or self.conditions)]

    @model_validator(mode="after")
    def _references_lead_somewhere(self) -> Self:
        _require("data label", [entry.instead_of for entry in self.data.values() if entry.instead_of], self.data)
        _require("method label", [label for entry in self.data.values() for label in entry.methods or ()], self.methods)
        tuned = [label for label, entry in self.methods.items() if entry.candidates and not entry.like]
        _require("tuned method", [entry.like for entry in self.methods.values() if entry.like], tuned)
        if both := [label for label, entry in self.methods.items() if entry.like and entry.candidates]:
            raise InputError(f"Method {both[0]!r} has both like and candidates. Keep one")
        conditions = {text: None for label in self.data for text in self.conditions_of(label)}
        for name, output in self.outputs.items():
            if name in OWN_FILES:
                raise InputError(f"{name}.csv is written in every run. Give that output another name")
            _require("data label", output.data or (), self.data)
            _require("method label", [*(output.methods or ()), *output.gains, *output.gains.values()], self.methods)
            _require("condition", output.conditions or (), conditions)
        return self


def load(experiment: str | PathLike[str]) -> Experiment:
    """A built-in experiment by name, or the one in a TOML file."""
    path = _find(str(experiment), Path())
    origin = str(experiment) if experiment in BUILT_IN else str(path.resolve())
    name = re.sub(r"[^a-z0-9]+", "-", path.stem.lower()).strip("-")[:60] or "experiment"
    try:
        return Experiment.model_validate({"name": name} | _read(path, ()) | {"origin": origin})
    except ValidationError as error:
        raise InputError(f"{path}: {' '.join(map(_in_words, error.errors()[:3]))}") from None


def _in_words(error: Any) -> str:
    message = error["msg"].removeprefix("Value error, ").replace("Extra inputs are not permitted", "Unknown key")
    return f"{'.'.join(map(str, error['loc']))}: {message.rstrip('.')}.".removeprefix(": ")


def _find(name: str, folder: Path) -> Path:
    if name in BUILT_IN:
        return BUILT_IN[name]
    if (folder / name).is_file():
        return folder / name
    raise InputError(f"{unknown('experiment', name, BUILT_IN)} Or give the path of a TOML file.")


def _read(path: Path, readers: tuple[Path, ...]) -> dict[str, Any]:
    """The file's keys, over those of its `base`. Its methods join the base's, or those that `keep` lists."""
    if path.resolve() in readers:
        raise InputError(f"{path} is its own base.")
    if path.stat().st_size > _MOST_BYTES:
        raise InputError(f"{path} is larger than 1 MB, so it is no experiment.")
    try:
        keys = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{path} is not valid TOML: {error}.") from None
    if "base" not in keys:
        return keys
    base = _read(_find(str(keys.pop("base")), path.parent), (*readers, path.resolve()))
    base.pop("name", None)  # its results stay in a folder of their own
    if {"data", "conditions", "keep"} & {*keys}:
        base.pop("outputs", None)  # they would ask for what is gone
    inherited, own = base.get("methods", {}), keys.get("methods", {})
    keep = keys.pop("keep", None)
    if not (isinstance(inherited, dict) and isinstance(own, dict) and isinstance(keep, list | None)):
        raise InputError(f"{path}: methods must be a table, and keep a list of labels.")
    if keep is not None:
        _require("method of the base", map(str, keep), inherited)
        inherited = {label: entry for label, entry in inherited.items() if label in keep}
    return base | keys | {"methods": inherited | own}
