"""Follows the MaintenanceOperatorConfig, and the Lease of the operator that we replace."""

from __future__ import annotations

from podledger.deciders.maintenance.site import Site
from podledger.model import names
from podledger.model.maintenance_policy import PERCENTAGE
from podledger.model.maintenance_views import ConfigView

RIVAL_TIMER = "rival"
# Its own leader election would not hand over sooner, and clocks differ.
RIVAL_GRACE_MS = 2000


def find_config(site: Site) -> ConfigView | None:
    wanted = site.policy.namespace, names.MAINTENANCE_CONFIG
    views = [known.view for known in site.context.facts.configs.rows.values() if not known.gone]
    matching = [view for view in views if (view.namespace, view.name) == wanted]
    return max(matching, key=lambda view: (view.created_at_ms, view.version), default=None)


def follow_config(site: Site) -> None:
    """Without a configuration the last values stay, so that deleting it never opens a slot."""
    config, state = find_config(site), site.state
    site.config_uid = config.uid if config else ""
    site.needs_pass = True
    if config is None:
        state.halt_is_stored = False
        return
    state.lifetime_ms = config.lifetime_ms
    complaints = []
    if _is_limit(config.max_parallel):
        state.max_parallel = config.max_parallel
    else:
        complaints.append(_complaint("maxParallelOperations", state.max_parallel))
    if _is_limit(config.max_unavailable):
        state.max_unavailable = config.max_unavailable
    else:
        # Some limit was meant, so none at all would be the unsafe guess.
        state.max_unavailable = 1 if state.max_unavailable is None else state.max_unavailable
        complaints.append(_complaint("maxUnavailable", state.max_unavailable))
    _complain(site, complaints)
    _follow_halt(site, config)


def follow_rival(site: Site) -> bool:
    """Returns whether the original operator has come or gone."""
    leases = [
        known.view
        for known in site.context.facts.leases.rows.values()
        if not known.gone and known.view.name == names.OPERATOR_LEASE
    ]
    lease = max(leases, key=lambda view: (view.held_until_ms, view.uid), default=None)
    ends_at_ms = lease.held_until_ms + RIVAL_GRACE_MS if lease else 0
    rival = f"{lease.namespace}/{lease.name}" if lease and ends_at_ms > site.ticked_ms else None
    site.voice.wake(RIVAL_TIMER, ends_at_ms if rival else None)
    if rival == site.state.rival:
        return False
    site.state.rival, site.needs_pass = rival, True
    if rival and site.policy.enabled and not site.read_only:
        _warn(site, "OtherOperator", rival_message(rival))
    return True


def rival_message(lease: str) -> str:
    return f"NVIDIA's maintenance-operator holds the Lease {lease}, so podledger does not act"


def _is_limit(limit: int | str | None) -> bool:
    return not isinstance(limit, str) or PERCENTAGE.fullmatch(limit) is not None


def _complaint(field: str, used: int | str) -> str:
    return f'spec.{field} must be a number without quotes, or a percentage like "10%"; using {used}'


def _complain(site: Site, complaints: list[str]) -> None:
    if not site.policy.enabled:
        return
    for complaint in complaints:
        if complaint not in site.state.complaints:
            _warn(site, "InvalidLimit", complaint)
    site.state.complaints = tuple(complaints)


def _warn(site: Site, reason: str, message: str) -> None:
    site.voice.decision(site.config_ref, "warn", reason, message)
    if site.config_uid:
        site.voice.notice(site.config_ref, reason, message, warning=True)


def _follow_halt(site: Site, config: ConfigView) -> None:
    """The annotation is the truth, once it has been there: removing it is how a person resumes."""
    state = site.state
    if config.halted is not None:
        why = config.halted or "by hand"
        if state.halted is None:
            site.voice.decision(site.config_ref, "halt", "Annotated", f"Halted: {why}")
        state.halted, state.halt_is_stored = why, True
    elif state.halt_is_stored:
        state.halted, state.halt_is_stored, state.strikes = None, False, []
        site.voice.decision(site.config_ref, "resume", "AnnotationRemoved", "Resumed")
