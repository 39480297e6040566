"""Routes events to the parts of health."""

from podledger.deciders.frame.decider import Decider


class HealthDecider(Decider):
    name = "health"
