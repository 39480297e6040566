"""Names that podledger reads from clusters or writes to them."""

MANAGED_BY = "podledger.io/job-controller"

# Kubernetes' own. Sharing the stock finalizer means that the stock controller frees the pods of a
# deleted Job even when podledger is gone.
TRACKING_FINALIZER = "batch.kubernetes.io/job-tracking"
COMPLETION_INDEX = "batch.kubernetes.io/job-completion-index"
INDEX_FAILURES = "batch.kubernetes.io/job-index-failure-count"
INDEX_IGNORED_FAILURES = "batch.kubernetes.io/job-index-ignored-failure-count"

# Annotations that people put on a Job.
BACKOFF_BASE = "podledger.io/backoff-base"
BACKOFF_CAP = "podledger.io/backoff-cap"
FORGIVE_DISRUPTIONS = "podledger.io/forgive-disruptions"

# Annotations that podledger writes: on a Job that waits, and on every pod it creates or adopts.
NEXT_ATTEMPT = "podledger.io/next-attempt"
SERIAL = "podledger.io/serial"

LEASE_NAME = "podledger"
LEASE_NAMESPACE = "kube-system"
PAUSED = "podledger.io/paused"  # on the Lease: "all", or decider names separated by commas
