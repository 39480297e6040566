"""Holds back what the pods' watch shows until the Jobs' watch has had time to explain it."""

from __future__ import annotations

from podledger.deciders.shadow.case import BATCH_MS, PATIENCE_MS, Case
from podledger.deciders.shadow.headline import BACKOFF_FORGOTTEN
from podledger.deciders.shadow.rows import Difference, RestartSigns, Suspicion

# A controller that acts on a newer or older spec than ours does all of these in good faith.
RESTS_ON_SPEC = (
    "TooManyPods",
    "DuplicateIndex",
    "PodAfterSuccess",
    "PodAfterVerdict",
    "PodRemoved",
)
# A log without the kubelets' reports shows a pod's successor before its end.
RESTS_ON_KUBELETS = ("TooManyPods", "DuplicateIndex")
SIGNS_KEY = "last"


def suspect(case: Case, difference: Difference, *, gave_up_waiting: bool = False) -> None:
    row, now_ms = case.row, case.clock.now_ms
    if difference.reason in RESTS_ON_SPEC and now_ms - row.spec_changed_at_ms < PATIENCE_MS:
        return
    if gave_up_waiting:
        _note_sign_of_restart(case)
    key = difference.reason, difference.explained_by
    if all(
        key != (each.difference.reason, each.difference.explained_by) for each in row.suspicions
    ):
        row.suspicions.append(Suspicion(difference, now_ms, gave_up_waiting))


def dismiss(case: Case, reasons: tuple[str, ...]) -> None:
    row = case.row
    row.suspicions = [each for each in row.suspicions if each.difference.reason not in reasons]


def confirm(case: Case, raised_by_ms: int) -> None:
    """Reports the suspicions that are at least so old."""
    row = case.row
    if not row.suspicions:
        return
    ripe = [each for each in row.suspicions if each.at_ms <= raised_by_ms]
    row.suspicions = row.suspicions[len(ripe) :]
    for suspicion in ripe if case.has_status else ():
        difference = suspicion.difference
        if suspicion.gave_up_waiting and _stock_restarted(case, suspicion.at_ms):
            difference.explained_by = BACKOFF_FORGOTTEN
            difference.message += "; another Job's backoff ended early at the same moment"
        if row.saw_running or difference.reason not in RESTS_ON_KUBELETS:
            case.report(difference)


def _note_sign_of_restart(case: Case) -> None:
    """We cannot see the stock controller restart, but it ends every Job's backoff at once."""
    table, now_ms = case.tables.restart_signs, case.clock.now_ms
    signs = table.get(SIGNS_KEY) or RestartSigns(case.uid, now_ms)
    if signs.job_uid != case.uid and now_ms - signs.at_ms <= BATCH_MS:
        signs.confirmed_at_ms = now_ms
    signs.job_uid, signs.at_ms = case.uid, now_ms
    table.put(SIGNS_KEY, signs)


def _stock_restarted(case: Case, at_ms: int) -> bool:
    signs = case.tables.restart_signs.get(SIGNS_KEY)
    return signs is not None and abs(signs.confirmed_at_ms - at_ms) <= PATIENCE_MS
