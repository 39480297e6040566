# Scenarios in the lab's format. Each provokes one defect of the stock controller, and is named in
# shadow_check.py with the explanation that it must get.
- name: active-zero
  spec: {completions: 2, parallelism: 2}
  steps:
    - {do: fail, ago: 3000, expect: {pods created: 3}}
    - {do: unready, skip: 1}
    - {do: fail, hold: 12, backing_off: true, expect: {status.active: 0}}
    - {do: wait, expect: {pods created: 4}}
- name: status-frozen
  spec: {completions: 2, parallelism: 2}
  steps:
    - {do: fail, ago: 3000, expect: {pods created: 3}}
    - {do: fail, hold: 12, backing_off: true, expect: {status.failed: 1}}
    - {do: wait, expect: {pods created: 4}}
- name: stale-deadline
  spec: {activeDeadlineSeconds: 20}
  steps:
    - {do: patch, spec: {suspend: true}, expect: {Suspended: JobSuspended}}
    - {do: reap, hold: 20}
    - {do: patch, spec: {suspend: false}, expect: {Failed: DeadlineExceeded}}
