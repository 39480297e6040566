"""Names from the APIs of Gödel and of other gang schedulers."""

PREFIX = "godel.bytedance.com/"
RESOURCE_TYPE = PREFIX + "pod-resource-type"
LAUNCHER = PREFIX + "pod-launcher"
GROUP = PREFIX + "pod-group-name"
HARD_CONSTRAINTS = PREFIX + "hard-constraints"
SOFT_CONSTRAINTS = PREFIX + "soft-constraints"
PREEMPTIBLE = PREFIX + "can-be-preempted"
PROTECTION = PREFIX + "protection-duration-from-preemption"
PREEMPTION_POLICY = PREFIX + "preemption-policy"
NOMINATED_NODE = PREFIX + "nominated-node"
QOS_LEVEL = "katalyst.kubewharf.io/qos_level"
AVOID_PODS = "scheduler.alpha.kubernetes.io/preferAvoidPods"  # on a Node

PLUGINS_GROUP = "scheduling.x-k8s.io/pod-group"  # a label
VOLCANO_GROUPS = ("scheduling.k8s.io/group-name", "scheduling.volcano.sh/group-name")
KUEUE_GROUP = "kueue.x-k8s.io/pod-group-name"  # a label or an annotation
