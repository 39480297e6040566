"""Judges a campaign from the API server's audit log. It imports nothing from podledger."""

from collections import Counter

from tests.chaos.judge import jobs, nodes, writers
from tests.chaos.judge.audit import History

RULES = {
    "no index runs twice": jobs.indexes_run_twice,
    "no Job runs more pods than it may": jobs.surplus_pods,
    "no count is lost or doubled": jobs.wrong_counts,
    "no maintenance budget is exceeded": nodes.exceeded_maintenance_budgets,
    "a Ready node is cordoned and drained": nodes.nodes_handed_over_unready,
    "no disruption budget is exceeded": nodes.exceeded_disruption_budgets,
    "no node is overcommitted": nodes.overcommitted_nodes,
    "no gang is partly bound": nodes.partly_bound_gangs,
    "only the Lease's holder writes": writers.writes_without_the_lease,
    "no finalizer is left": writers.finalizers_left,
    "every cordon is as people left it": writers.cordons_changed,
    "all work finishes": writers.unfinished_work,
}


def breaches(history: History) -> dict[str, list[str]]:
    """What broke each rule that was broken."""
    found = {name: list(rule(history)) for name, rule in RULES.items()}
    return {name: cases for name, cases in found.items() if cases}


def tally(history: History) -> dict[str, int]:
    """How much there was to judge."""
    ours = [write for pod in history.of("pods") for write in pod.writes if write.is_ours]
    removals = Counter(nodes.removals(history))
    return {
        "Jobs": len(history.of("jobs")),
        "pods created": sum(write.action == "create" for write in ours),
        "pods bound": sum(write.action == "binding" for write in ours),
        "gangs": len(history.of("podgroups")),
        "pods preempted": removals["preempted"],
        "drains": sum(life.ever(nodes.is_ready) for life in history.of("nodemaintenances")),
        "pods drained": removals["drained"],
    }
