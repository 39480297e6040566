"""Valid Jobs of every shape."""

from tests.simulation.workloads import new_job


def random_job(random, name, uid):
    def sometimes(chance=0.25):
        return random.random() < chance

    shape = random.choice(("plain", "queue", "indexed", "indexed", "per-index", "per-index"))
    spec = {"parallelism": random.randint(1, 4), "backoffLimit": random.choice((0, 1, 3, 6, 20))}
    if shape != "queue":
        spec["completions"] = random.choice((0, 1, 2, 3, 3, 5, 5, 8))
    if "index" in shape:
        spec["completionMode"] = "Indexed"
        if spec["completions"] > 1 and sometimes():
            rules = ({"succeededCount": 2}, {"succeededIndexes": "0,1"})
            spec["successPolicy"] = {"rules": [random.choice(rules)]}
    if shape == "per-index":
        spec["backoffLimitPerIndex"] = random.randint(0, 2)
        if sometimes(0.8):
            del spec["backoffLimit"]
        if sometimes():
            spec["maxFailedIndexes"] = min(1, spec["completions"])
    if sometimes(0.35):
        spec["podFailurePolicy"] = {"rules": _failure_rules(random, shape)}
    elif shape != "per-index" and sometimes():
        spec["restartPolicy"] = "OnFailure"
    if sometimes():
        spec["podReplacementPolicy"] = "Failed"
    if sometimes(0.15):
        spec["activeDeadlineSeconds"] = random.randint(1, 90)
    if sometimes(0.05):
        spec["suspend"] = True
    settings = {"backoff-base": "2s", "backoff-cap": "15s", "forgive-disruptions": "true"}
    annotations = {f"podledger.io/{key}": text for key, text in settings.items() if sometimes(0.4)}
    if sometimes():
        annotations |= bad_node_annotations(random)
    return new_job(name, uid, annotations, **spec)


def bad_node_annotations(random):
    cap = random.choice("1239")
    return {"podledger.io/avoid-failed-nodes": "true", "podledger.io/max-refunds": cap}


def _failure_rules(random, shape):
    actions = ["Ignore", "Count", "FailJob"] + ["FailIndex"] * (shape == "per-index")
    matches = (
        {"onExitCodes": {"operator": "In", "values": [42]}},
        {"onExitCodes": {"operator": "NotIn", "values": [1, 42]}},
        {"onPodConditions": [{"type": "DisruptionTarget"}]},
    )
    return [{"action": random.choice(actions), **match} for match in random.sample(matches, 2)]
