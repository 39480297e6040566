"""Routes events to the parts of placement."""

from podledger.deciders.frame.decider import Decider


class PlacementDecider(Decider):
    name = "placement"
