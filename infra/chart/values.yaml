# docs/deploying.md shows how these fit together.

image:
  # Required. No image is published: build infra/Dockerfile and push it where your nodes can pull.
  repository: ""
  tag: "" # by default, the chart's appVersion
  digest: "" # sha256:...; wins over the tag
  pullPolicy: IfNotPresent
  pullSecrets: [] # names of Secrets

# The cluster's name in records, metrics and `podledger get`. Required for a connector on Kafka.
cluster: ""
# Serve only this namespace, and keep the Lease in it. By default: all, and kube-system.
watchNamespace: ""
# Watch and record, with no right to write. There is then no Lease, and so no standby.
readOnly: false

# podledger's own settings (docs/settings.md). RBAC follows them. Unless `connector.permit` is set
# here, the chart sets it to `jobs` and the deciders that are turned on.
settings: {}

kafka:
  # HOST:PORT of brokers. With none, each pod runs every role on a bus of its own.
  brokers: []
  # The roles that this release runs, each in pods of its own.
  roles: [connector, processor, viewer]
  # Names of Secrets in the release's namespace.
  caSecret: "" # its key `ca.crt` is trusted, and TLS is turned on
  clientCertSecret: "" # `tls.crt` and `tls.key`, for mutual TLS
  passwordSecret: "" # `password`; set settings.kafka.sasl.mechanism and .username too

# One entry for each sort of pod. Only one embedded pod or connector acts; the others stand by.
embedded:
  replicas: 2
  resources:
    requests: {cpu: 250m, memory: 512Mi}
    limits: {memory: 2Gi}
connector:
  replicas: 2
  resources:
    requests: {cpu: 100m, memory: 256Mi}
    limits: {memory: 1Gi}
processor:
  replicas: 2 # more than settings.kafka.partitions would be idle
  resources:
    requests: {cpu: 250m, memory: 512Mi}
    limits: {memory: 2Gi}
viewer:
  replicas: 1
  resources:
    requests: {cpu: 100m, memory: 256Mi}
    limits: {memory: 1Gi}

# A volume for each embedded pod or viewer. Without one, history ends with the pod.
persistence:
  enabled: true
  size: 10Gi
  storageClass: "" # block storage: SQLite cannot use a network file system

listen:
  host: 0.0.0.0 # "[::]" in an IPv6 cluster
  port: 8080
  # A Secret whose key `token` guards the dashboard, the API and /metrics. By default the chart
  # makes one. Name your own if you render with `helm template`, or each render makes a new token.
  tokenSecret: ""

# More variables for every pod, such as OTEL_EXPORTER_OTLP_ENDPOINT, as in a container's `env`.
env: []

serviceAccount:
  name: "" # one of your own; by default the chart makes one
  annotations: {}
rbac:
  create: true
  # With watchNamespace, false grants nothing outside it. podledger then sees no node, and no Lease
  # of an instance that serves the whole cluster.
  clusterRoles: true

# With maintenance, install NVIDIA's two CRDs unless they are there. Uninstalling leaves them.
installCRDs: true
# Before uninstalling, run `podledger release --dry-run` and show what still depends on podledger.
warnOnUninstall: true

monitoring:
  podMonitor: false # these two need the Prometheus Operator
  prometheusRule: false
  grafanaDashboard: false # a ConfigMap labelled grafana_dashboard=1
  labels: {} # on all three, for whatever selects them

podAnnotations: {}
podLabels: {}
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {} # by default, pods of one sort prefer different nodes
podSecurityContext:
  runAsNonRoot: true
  # On OpenShift set these three to null.
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  seccompProfile: {type: RuntimeDefault}
