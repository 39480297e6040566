"""The one conversion from Kubernetes' objects to views."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from pydantic import ValidationError

from podledger.model.convert.demands import complete_node, complete_pod
from podledger.model.convert.job import job_view
from podledger.model.convert.maintenance import MAINTENANCE_CONVERTERS
from podledger.model.convert.metadata import Json
from podledger.model.convert.node import node_view
from podledger.model.convert.placement import PLACEMENT_CONVERTERS
from podledger.model.convert.pod import pod_view
from podledger.model.convert.training import training_job_view
from podledger.model.views import TRAINING_KINDS, View

CONVERTERS: dict[str, Callable[[Json], View]] = {
    "Pod": pod_view,
    "Job": job_view,
    "Node": node_view,
    **MAINTENANCE_CONVERTERS,
    **{kind: partial(training_job_view, kind) for kind in TRAINING_KINDS},
}


class MalformedObject(ValueError):
    """The message names the field where it can, and never quotes a value."""


def view_of(kind: str, raw: Json, *, for_fitting: bool = False) -> View:
    """`for_fitting` adds what a pod demands and what a node offers, which is costly."""
    try:
        view: View = (CONVERTERS.get(kind) or PLACEMENT_CONVERTERS[kind])(raw)
        if for_fitting:
            if view.kind == "Pod":
                complete_pod(view, raw)
            elif view.kind == "Node":
                complete_node(view, raw)
        return view
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"]))
        raise MalformedObject(f"{kind} has a bad {place}: {first['msg']}") from None
    except KeyError as error:
        raise MalformedObject(f"{kind} lacks the field {error}") from None
    except (AttributeError, TypeError, ValueError, OverflowError):
        raise MalformedObject(f"{kind} has a field of the wrong type or form") from None
