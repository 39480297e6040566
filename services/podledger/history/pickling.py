"""Pickles dataclasses several times faster than pickle does, for our own pipes and scratch files.

Pickle stores a dataclass with slots as a dictionary. Here it is a call of a generated function.
Read the result with `pickle.loads`, in this process or one that was forked from it.
"""

from __future__ import annotations

import dataclasses
import io
import pickle
from collections.abc import Callable
from operator import attrgetter
from types import ModuleType
from typing import Any

_REDUCERS: dict[type, Callable[[Any], Any]] = {}


def speed_up(*modules: ModuleType) -> None:
    """Call this as a module is imported, so that a fork has the same functions."""
    for module in modules:
        for each in vars(module).values():
            if isinstance(each, type) and dataclasses.is_dataclass(each) and each not in _REDUCERS:
                _register(each)


def dumps(value: object) -> bytes:
    buffer = io.BytesIO()
    pickler = pickle.Pickler(buffer, pickle.HIGHEST_PROTOCOL)
    pickler.dispatch_table = _REDUCERS
    pickler.dump(value)
    return buffer.getvalue()


def _register(kind: Any) -> None:
    names = [field.name for field in dataclasses.fields(kind)]
    if len(names) < 2 or kind.__dataclass_params__.frozen:
        return
    maker = f"_make_{len(_REDUCERS)}"
    assignments = "; ".join(f"_it.{name} = {name}" for name in names)
    scope = {"__name__": __name__, "_new": object.__new__, "_kind": kind}
    exec(f"def {maker}({', '.join(names)}): _it = _new(_kind); {assignments}; return _it", scope)
    make = globals()[maker] = scope[maker]
    values = attrgetter(*names)
    _REDUCERS[kind] = lambda it: (make, values(it))
