"""Under `check_fit`, a node starts only if the pods that its drain would evict fit elsewhere.

A look is costly, so it is taken when the request is about to get a slot, and again only after
something has changed in its favour.
"""

from __future__ import annotations

from podledger.deciders.frame.guard import Guard
from podledger.deciders.frame.wait import Wait
from podledger.deciders.maintenance.request import Request
from podledger.deciders.maintenance.rows import Misfit
from podledger.deciders.maintenance.site import Site
from podledger.deciders.maintenance.work.drain import needing_a_home
from podledger.model.convert.metadata import LONGEST_TEXT

FIT_TIMER = "fit"
MOST_LOOKS_AT_ONCE, LOOK_AGAIN_MS = 25, 1000


def fits(site: Site, request: Request, guard: Guard) -> bool:
    """If not, the request is held until `due_again` names it, or is set aside."""
    if not site.policy.check_fit:
        return True
    if guard.run(request.view, _look, site, request) and request.row.misfit is None:
        return True
    site.touched_requests.add(request.ref.uid)
    return False


def _look(site: Site, request: Request) -> None:
    pods = needing_a_home(site, request)
    if not pods:
        return
    started = [site.requests[uid] for uid in sorted(site.census.holders.everyone())]
    others = [pod for each in started for pod in needing_a_home(site, each)]
    closed = {request.view.node, *(each.view.node for each in started)}
    why = site.placement.misfit(pods, list({pod.uid: pod for pod in others}.values()), closed)
    if why:
        request.row.misfit = Misfit(Wait("WouldNotFit", why[:LONGEST_TEXT]), site.state.openings)
        site.misfits.add(request.ref.uid)
        site.save(request)


def note_opening(site: Site) -> None:
    """Something has happened that could make room."""
    if site.misfits:
        site.state.openings += 1
        site.save_state()
        look_again_soon(site)


def look_again_soon(site: Site) -> None:
    if site.context.timers.at_ms("maintenance", FIT_TIMER) is None:
        site.voice.wake(FIT_TIMER, site.now_ms + LOOK_AGAIN_MS)


def due_again(site: Site) -> None:
    """Puts back in the queue a few of the requests whose last look is out of date."""
    looks = ((site.requests[uid].row.misfit, uid) for uid in site.misfits)
    stale = sorted((m.openings, uid) for m, uid in looks if m and m.openings < site.state.openings)
    for _, uid in stale[:MOST_LOOKS_AT_ONCE]:
        forget_look(site, site.requests[uid])
        site.touched_requests.add(uid)
    if len(stale) > MOST_LOOKS_AT_ONCE:
        look_again_soon(site)
    site.needs_pass = True


def forget_look(site: Site, request: Request) -> None:
    request.row.misfit = None
    site.misfits.discard(request.ref.uid)
