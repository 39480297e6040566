"""Judges how Jobs were run, from the API server's history alone. It shares no code with deciders.

A controller acts on old news, so each rule holds it only to what it must have known: whatever
happened more than `lag_ms` before it decided.
"""

from tests.simulation import workloads as w
from tests.simulation.job_validation import has, indexes_in, is_finished, uncounted
from tests.simulation.refund_checker import (
    avoidance_problems,
    may_be_refunded,
    refund_problems,
    refunds_of,
)
from tests.simulation.server import owner_of, uid_of
from tests.simulation.stories import (
    NEVER,
    Life,
    Story,
    finish_ms,
    index_of,
    is_active,
    verdict_holds,
)


class Violation(AssertionError):
    pass


def require(holds, rule, *details):
    if not holds:
        raise Violation(f"{rule}: {details}")


class Checker:
    def __init__(self, lag_ms, ledger_lost_at_ms=()):
        self._lag_ms, self._lost_at_ms = lag_ms, ledger_lost_at_ms
        self.stories, self._suspect_since_ms = {}, {}

    def see(self, change):
        if change.kind == "Node":  # only a suspect one is ever stored
            self._suspect_since_ms[uid_of(change.after)] = change.at_ms
        else:
            (self._see_job if change.kind == "Job" else self._see_pod)(change)

    def see_end(self, objects):
        for obj in objects:
            story = self.stories.get(uid_of(obj) if obj["kind"] == "Job" else owner_of(obj))
            if story and story.spec["managedBy"] != w.OURS:
                continue
            if obj["kind"] == "Job":
                require(is_finished(obj) and not w.is_deleted(obj), "every Job finishes", obj)
            elif obj["kind"] == "Pod":
                require(not w.is_tracked(obj), "no finalizer is left", obj)
                require(not story or w.has_ended(obj), "no pod outlives its Job", obj)

    def _see_job(self, change):
        job = change.after or change.before
        story = self.stories.setdefault(uid_of(job), Story(job))
        if not story.specs or story.spec != job["spec"]:
            story.specs.append((change.at_ms, job["spec"]))
        story.job = job
        if not change.after or w.is_deleted(job):
            story.deleted_ms = min(story.deleted_ms, change.at_ms)
        if change.actor.name == "podledger":
            require(story.spec["managedBy"] == w.OURS, "no write to another's Job", job)
            self._check_counts(story, change.before, job)
            self._check_verdict(story, change)
            for rule in refund_problems(story, change, self._suspect_since_ms, self._lag_ms):
                require(False, rule, job)

    def _see_pod(self, change):
        before, pod = change.before, change.after or change.before
        story = self.stories.get(owner_of(pod) or (before and owner_of(before)))
        ours = change.actor.name == "podledger"
        if story is None:
            return
        require(not ours or story.spec["managedBy"] == w.OURS, "no write to another's pod", pod)
        if ours and not before:
            self._check_create(story, change)
        if not before or (owner_of(pod) and not owner_of(before)):
            story.lives[uid_of(pod)] = Life(pod, change.at_ms, adopted=bool(before))
        life = story.lives[uid_of(pod)]
        if ours and before and w.is_tracked(before) and not (change.after and w.is_tracked(pod)):
            self._check_release(story, life, change)
        if ours and before and w.is_deleted(pod) and not w.is_deleted(before):
            require(not w.is_tracked(pod), "the finalizer goes before the pod", pod)
        self._follow(story, life, change)

    def _follow(self, story, life, change):
        pod = life.pod = change.after or change.before
        selected = (
            story.spec["selector"]["matchLabels"].items() <= pod["metadata"]["labels"].items()
        )
        if not change.after:
            life.gone_ms = change.at_ms
        elif not owner_of(pod) or not selected:
            life.left_ms = min(life.left_ms, change.at_ms)
        hasty = story.spec["podReplacementPolicy"] != "Failed"
        if w.has_ended(pod) or (hasty and w.is_deleted(pod)):
            life.first_finish_ms = min(life.first_finish_ms, finish_ms(pod))
            if life.ended_as is None and w.is_tracked(pod) and change.after:
                life.ended_ms, life.ended_as = change.at_ms, pod

    def _check_create(self, story, change):
        pod, known_ms = change.after, change.actor.decided_at_ms - self._lag_ms - 1
        specs, index = story.specs_since(known_ms), index_of(change.after)
        require(story.deleted_ms >= known_ms, "no pod for a deleted Job", pod)
        require(not all(spec.get("suspend") for spec in specs), "no pod while suspended", pod)
        if story.deleted_ms != NEVER:
            return
        for rule in avoidance_problems(story, pod):
            require(False, rule, pod)
        patient = story.spec["podReplacementPolicy"] == "Failed"
        known = [
            life for life in story.lives.values() if not life.adopted or life.joined_ms < known_ms
        ]
        live = [
            life.pod
            for life in known
            if life.present and (not w.has_ended(life.pod) if patient else is_active(life.pod))
        ]
        require(len(live) < max(spec["parallelism"] for spec in specs), "within parallelism", pod)
        successes = [life for life in known if life.surely_succeeded and not life.let_go]
        if story.indexed:
            require(index not in map(index_of, live), "one live pod for an index", pod)
            for life in successes:
                cut = any(spec["completions"] <= index for spec in self._specs_during(story, life))
                require(index_of(life.pod) != index or cut, "no pod after its success", pod)
        elif "completions" in story.spec:
            enough = len(successes) + len(live) >= story.spec["completions"]
            require(not enough, "no pod after its success", pod)
        else:
            require(all(e.ended_ms >= known_ms for e in successes), "no pod after its success", pod)
        if "backoffLimitPerIndex" in story.spec:
            self._check_index_backoff(story, change)
        else:
            self._check_backoff(story, change, known_ms)

    def _specs_during(self, story, life):
        # A status or an event of the pod may be a command's life and a result's wait behind.
        return story.specs_since(life.joined_ms - self._lag_ms - 60_000)

    def _may_have_been_removed(self, story, life):
        specs = self._specs_during(story, life)
        resized = len({(spec["parallelism"], spec.get("completions")) for spec in specs}) > 1
        crowded = any(each.adopted for each in story.lives.values())
        return resized or crowded or any(spec.get("suspend") for spec in specs)

    def _is_sure_failure(self, story, life):
        return (
            life.ended_as is not None
            and life.left_ms == NEVER
            and w.phase_of(life.pod) != "Succeeded"
            and story.action_for(life.pod) != "Forgive"
            and (life.listed_as == "failed" or not self._may_have_been_removed(story, life))
        )

    def _check_backoff(self, story, change, known_ms):
        lives, lag_ms = story.lives.values(), self._lag_ms
        wins = [e.first_finish_ms for e in lives if w.phase_of(e.pod) == "Succeeded"]
        wins += [e.joined_ms for e in lives if e.adopted]
        since_ms = max(wins, default=0) + 1000 + lag_ms
        # The cluster keeps no trace of a deleted pod, so only the ledger can remember one.
        lost_ms = max(self._lost_at_ms, default=0)
        late_wins = [e for e in lives if w.phase_of(e.pod) == "Succeeded" and e.deleted]
        run = [
            life
            for life in lives
            if self._is_sure_failure(story, life)
            and since_ms < life.first_finish_ms
            and life.ended_ms < known_ms
            and (life.ended_ms > lost_ms or not life.deleted)
        ]
        if not run or (late_wins and lost_ms):
            return
        last_ms = max(life.ended_ms for life in run)
        last = [e.first_finish_ms for e in lives if e.ended_ms >= last_ms - lag_ms]
        due_ms = min(last) + story.delay_ms(len(run))
        require(change.at_ms >= due_ms, "no pod before its backoff ends", due_ms, change)

    def _check_index_backoff(self, story, change):
        pod = change.after
        earlier = [life for life in story.lives.values() if index_of(life.pod) == index_of(pod)]
        plain = all(self._is_sure_failure(story, life) for life in earlier)
        if not earlier or not plain or self._may_have_been_removed(story, earlier[0]):
            return
        ignored = sum(story.action_for(life.pod) == "Ignore" for life in earlier)
        notes = pod["metadata"]["annotations"]
        carried = int(notes[w.FAILURES]), int(notes.get(w.IGNORED_FAILURES, 0))
        require(carried == (len(earlier) - ignored, ignored), "an index's count is exact", pod)
        burnt = sum(may_be_refunded(story, life, self._suspect_since_ms) for life in earlier)
        limit = story.spec["backoffLimitPerIndex"] + min(burnt, story.cap)
        require(carried[0] <= limit, "an index's limit holds", pod)
        due_ms = earlier[-1].first_finish_ms + story.delay_ms(len(earlier))
        require(change.at_ms >= due_ms, "no pod before its backoff ends", due_ms, change)

    def _check_release(self, story, life, change):
        pod, job = change.before, story.job
        if life.ended_as is None:
            life.let_go = True
        if story.deleted_ms != NEVER or life.left_ms != NEVER or life.listed_as:
            return
        if has(job, "SuccessCriteriaMet") or is_finished(job):
            return
        index, specs = index_of(pod), self._specs_during(story, life)
        if story.indexed and (index is None or any(s["completions"] <= index for s in specs)):
            return
        if w.phase_of(pod) == "Succeeded" and not w.is_deleted(pod):
            decided = (job["status"].get(name) for name in ("completedIndexes", "failedIndexes"))
            counted = any(index in indexes_in(text) for text in decided)
            require(counted or life.let_go, "every success is counted", pod)
        elif not self._may_have_been_removed(story, life):
            won = (e for e in story.lives.values() if w.phase_of(e.pod) == "Succeeded")
            done = story.indexed and any(index_of(e.pod) == index for e in won)
            free = story.action_for(pod) in ("Ignore", "Forgive")
            require(done or free, "every failure is counted", pod, job)

    def _check_counts(self, story, old, new):
        for which in ("succeeded", "failed"):
            was, now = set(uncounted(old, which)), set(uncounted(new, which))
            for uid in now - was:
                life = story.lives[uid]
                require(life.listed_as is None, "no pod is counted twice", life.pod)
                life.listed_as = which
                if which == "succeeded":
                    require(w.phase_of(life.pod) == "Succeeded", "a success is real", life.pod)
                elif not has(new, "FailureTarget"):
                    real = life.ended_as and not life.surely_succeeded
                    hasty = life.ended_as and w.is_deleted(life.ended_as)
                    require(real or hasty, "a failure is real", life.pod)
                    free = story.action_for(life.ended_as) in ("Ignore", "Forgive")
                    require(not free, "an ignored failure is not counted", life.pod)
            rise = new["status"].get(which, 0) - old["status"].get(which, 0)
            if which == "failed" or not story.indexed:
                require(rise == len(was - now), "counters follow the lists", old, new)
        if story.indexed:
            won = {
                index_of(e.pod) for e in story.lives.values() if w.phase_of(e.pod) == "Succeeded"
            }
            completed = indexes_in(new["status"].get("completedIndexes"))
            require(won.issuperset(completed), "a success is real", new)
            may_fall = new["spec"]["completions"] == new["spec"]["parallelism"]
            expected = max(len(completed), 0 if may_fall else old["status"].get("succeeded", 0))
            require(new["status"].get("succeeded", 0) == expected, "counts are exact", new)

    def _check_verdict(self, story, change):
        job, refunds = change.after, len(refunds_of(change.after))
        for kind in ("FailureTarget", "SuccessCriteriaMet"):
            if (found := has(job, kind)) and not has(change.before, kind):
                grounds = verdict_holds(found["reason"], story, job["spec"], change.at_ms, refunds)
                require(grounds, "the verdict is right", job)
        if has(job, "Complete"):
            limit = job["spec"]["backoffLimit"] + refunds
            require(job["status"].get("failed", 0) <= limit, "the limit", job)
            lenient = has(job, "Complete")["reason"] == "SuccessPolicy"
            require(lenient or not job["status"].get("failedIndexes"), "the verdict is right", job)
            for life in story.lives.values():
                fatal = life.listed_as == "failed" and story.action_for(life.pod) == "FailJob"
                require(not fatal, "the verdict is right", job)
