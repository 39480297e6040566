# A made-up cluster: GPU nodes that now and then fail their pods, and a roll-out over the web nodes.
duration: 3d

nodes:
  - {name: gpu, count: 40, cpu: 96, memory: 384Gi, gpus: 8}
  - {name: web, count: 8, cpu: 16, memory: 64Gi}

workloads:
  - name: train
    per_day: 200
    warm_start: true
    cpu: 12
    memory: 48Gi
    gpus: 1
    runs_for: [10m, 1d] # each Job draws from the range
    retries: 3
    bugs:
      - {share: 10%, fails: 100%}
      - {share: 15%, fails: [5%, 60%]}
  - name: distributed
    per_day: 6
    gang: true
    pods: [2, 4]
    cpu: 48
    memory: 192Gi
    gpus: 4
    runs_for: [1h, 12h]
    retries: 2

services:
  - {name: api, replicas: 12, cpu: 4, memory: 8Gi, max_unavailable: 1, node_selector: group=web}

faults: # the node stays Ready
  - {nodes: [gpu-7], at: 6h, lasts: 2d, fails: 100%}
  - {selector: group=gpu, per_day: 1, lasts: [12h, 3d], fails: [30%, 100%]}

maintenance:
  max_parallel: 4
  requests:
    - {selector: group=web, takes: [40m, 1h]}

policies:
  - baseline: stock
  - baseline: three-in-a-row
  - name: podledger
    settings: # as in the file given to `podledger run --config`
      health: {mode: act}
      jobs: {avoid_failed_nodes: true, max_refunds: 6}
      maintenance:
        pools: [{name: web, selector: group=web, max_parallel: 1}]
        windows: [{cron: "0 22 * * *", duration: 4h}]
        expected_duration: 1h
