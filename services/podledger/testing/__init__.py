"""A pytest kit for people who test scheduling: see docs/testing.md.

Only the names below, and the pytest plugin `podledger.testing.plugin`, are public.
"""

from podledger.testing.api import ApiError
from podledger.testing.cluster import Cluster
from podledger.testing.manifests import (
    SYSTEM_CLUSTER_CRITICAL,
    SYSTEM_NODE_CRITICAL,
    SYSTEM_PRIORITIES,
    SYSTEM_PRIORITY_PREFIX,
    Resources,
    godel_annotations,
)
from podledger.testing.scheduler import Scheduler

__all__ = [
    "SYSTEM_CLUSTER_CRITICAL",
    "SYSTEM_NODE_CRITICAL",
    "SYSTEM_PRIORITIES",
    "SYSTEM_PRIORITY_PREFIX",
    "ApiError",
    "Cluster",
    "Resources",
    "Scheduler",
    "godel_annotations",
]
