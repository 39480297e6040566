"""Names that podledger reads from clusters or writes to them."""

MANAGED_BY = "podledger.io/job-controller"

# Kubernetes' own. Sharing the stock finalizer means that the stock controller frees the pods of a
# deleted Job even when podledger is gone.
TRACKING_FINALIZER = "batch.kubernetes.io/job-tracking"
COMPLETION_INDEX = "batch.kubernetes.io/job-completion-index"
INDEX_FAILURES = "batch.kubernetes.io/job-index-failure-count"
INDEX_IGNORED_FAILURES = "batch.kubernetes.io/job-index-ignored-failure-count"

# Labels that other controllers put on their pods.
REPLICA_TYPE = "training.kubeflow.org/replica-type"
REPLICA_INDEX = "training.kubeflow.org/replica-index"
JOBSET_NAME = "jobset.sigs.k8s.io/jobset-name"
JOBSET_UID = "jobset.sigs.k8s.io/jobset-uid"
JOBSET_ROLE = "jobset.sigs.k8s.io/replicatedjob-name"
JOBSET_JOB_INDEX = "jobset.sigs.k8s.io/job-index"

# Annotations that people put on a Job.
BACKOFF_BASE = "podledger.io/backoff-base"
BACKOFF_CAP = "podledger.io/backoff-cap"
FORGIVE_DISRUPTIONS = "podledger.io/forgive-disruptions"

# Annotations that podledger writes: on a Job that waits, and on every pod it creates or adopts.
NEXT_ATTEMPT = "podledger.io/next-attempt"
SERIAL = "podledger.io/serial"
SUSPENDED = "podledger.io/suspended"  # on a training job that the restart guard suspended: why

LEASE_NAME = "podledger"
LEASE_NAMESPACE = "kube-system"
PAUSED = "podledger.io/paused"  # on the Lease: "all", or decider names separated by commas
