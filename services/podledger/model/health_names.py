"""What the health decider reads from nodes, and writes to a cluster."""

SUSPECT_TAINT = "podledger.io/suspect"  # NoSchedule
REQUESTOR = "health.podledger.io"  # of its NodeMaintenance requests

# Annotations on a Node. The first is written with the taint, so that alone it shows a removal.
SUSPECTED_AT = "podledger.io/suspected-at"
CLEARED_AT = "podledger.io/cleared-at"  # attempts that ended by then are no evidence
EXEMPT = "podledger.io/health-exempt"  # people set it to "true"
