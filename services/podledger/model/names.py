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
AVOID_FAILED_NODES = "podledger.io/avoid-failed-nodes"
MAX_REFUNDS = "podledger.io/max-refunds"

# Annotations that podledger writes: on a Job that waits, and on every pod it creates or adopts.
NEXT_ATTEMPT = "podledger.io/next-attempt"
REFUNDS = "podledger.io/refunds"  # on a Job: the failed pods whose retries were given back
SERIAL = "podledger.io/serial"
SUSPENDED = "podledger.io/suspended"  # on a training job that the restart guard suspended: why

LEASE_NAME = "podledger"
LEASE_NAMESPACE = "kube-system"
PAUSED = "podledger.io/paused"  # on the Lease: "all", or decider names separated by commas

# The API of NVIDIA's maintenance-operator, and the Lease that it holds while it runs.
MAINTENANCE_GROUP, MAINTENANCE_VERSION = "maintenance.nvidia.com", "v1alpha1"
MAINTENANCE_CONFIG = "default"
MAINTENANCE_FINALIZER = "maintenance.nvidia.com/finalizer"
INITIAL_STATE = "maintenance.nvidia.com/node-initial-state.unschedulable"
WAIT_STARTED = "maintenance.nvidia.com/wait-pod-completion-start-time"
READY_TIME = "maintenance.nvidia.com/ready-time"
NEVER_COLLECT = "maintenance.nvidia.com/garbage-collector.ignore"
OPERATOR_LEASE = "a9620a8f.nvidia.com"

URGENCY = "podledger.io/urgency"  # people put it on a request: 0 to 1000, and higher goes first
FILED_FOR = "podledger.io/filed-for"  # a label on what `podledger request` files: the requestor
TAKEN = "podledger.io/taken"  # on a request that podledger has started or taken over
CORDONED_FOR = "podledger.io/cordoned-for"  # on a Node: the UID of the request
HALTED = "podledger.io/halted"  # on the MaintenanceOperatorConfig: why nothing more starts
PENDING_TAINT = "podledger.io/maintenance-pending"  # PreferNoSchedule, while protected work runs
