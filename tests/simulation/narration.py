"""Prints all that happens in a world, for whoever looks into a failing seed."""

from tests.simulation.server import START_MS, owner_of


def _summary(obj):
    metadata, status = obj["metadata"], obj.get("status", {})
    conditions = [f"{each['type']}={each['status']}" for each in status.get("conditions", ())]
    marks = ["deleted"] * ("deletionTimestamp" in metadata) + metadata.get("finalizers", [])
    notes = {key.split("/")[1]: text for key, text in metadata.get("annotations", {}).items()}
    hidden = ("conditions", "containerStatuses", "template", "selector", "containers", "managedBy")
    fields = {k: v for k, v in (obj.get("spec", {}) | status).items() if v and k not in hidden}
    return f"owner={owner_of(obj)} {marks} {conditions} {notes} {fields}"


def narrate(world):
    def say(text):
        print(f"{(world.now_ms - START_MS) / 1000:8.3f} {text}")

    def changed(change):
        metadata = (change.after or change.before)["metadata"]
        state = _summary(change.after) if change.after else "gone"
        say(f"{change.actor.name}: {metadata['name']} {metadata['uid']} v{change.version} {state}")

    def heard(what, news=None, *_):
        if what == "decision":
            say(f"    {news.subject.name}: {news.action} {news.reason}: {news.message}")
        elif what == "event" and news.type != "tick":
            view = getattr(news, "view", None)
            result = news.type == "result" and (news.command, news.outcome, news.refusal)
            say(
                f"      {news.type} {result or ''} {f'{view.name} v{view.version}' if view else ''}"
            )
        elif what == "message" and news.type == "command":
            say(f"    command {news.id}: {str(news.action)[:140]}")
        elif what == "ledger replaced":
            say(what)

    world.server.listeners.insert(0, changed)
    world.listeners.insert(0, heard)
