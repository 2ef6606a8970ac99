"""Checks on a method's settings."""

import math
from numbers import Integral, Real

from edgewise.errors import InputError


def _require(owner: object, names: tuple[str, ...], kind: type, low: float, high: float, wanted: str) -> None:
    for name in names:
        value = getattr(owner, name)
        if isinstance(value, bool) or not isinstance(value, kind) or not low <= value < high:  # type: ignore[operator]
            raise InputError(f"{type(owner).__name__}: {name} must be {wanted}, not {value!r}.")


def counts(owner: object, *names: str, least: int = 1) -> None:
    _require(owner, names, Integral, least, math.inf, f"a whole number of at least {least}")


def positive(owner: object, *names: str) -> None:
    _require(owner, names, Real, math.ulp(0), math.inf, "a positive number")


def non_negative(owner: object, *names: str) -> None:
    _require(owner, names, Real, 0, math.inf, "a number of at least 0")


def shares(owner: object, *names: str, zero: bool = False) -> None:
    _require(owner, names, Real, 0 if zero else math.ulp(0), 1, "a number between 0 and 1")
