# The fields, defaults and validation are those of NVIDIA's maintenance-operator, so that either
# set of definitions serves either controller.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: nodemaintenances.maintenance.nvidia.com
spec:
  group: maintenance.nvidia.com
  scope: Namespaced
  names:
    kind: NodeMaintenance
    listKind: NodeMaintenanceList
    singular: nodemaintenance
    plural: nodemaintenances
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      selectableFields:
        - jsonPath: .spec.nodeName
        - jsonPath: .spec.requestorID
      additionalPrinterColumns:
        - {name: Node, type: string, jsonPath: .spec.nodeName}
        - {name: Requestor, type: string, jsonPath: .spec.requestorID}
        - {name: Ready, type: string, jsonPath: ".status.conditions[?(@.type=='Ready')].status"}
        - {name: Phase, type: string, jsonPath: ".status.conditions[?(@.type=='Ready')].reason"}
        - {name: Failed, type: string, jsonPath: ".status.conditions[?(@.type=='RequestorFailed')].status"}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
        - {name: Message, type: string, jsonPath: ".status.conditions[?(@.type=='Ready')].message"}
      schema:
        openAPIV3Schema:
          description: >-
            Asks for a node to be taken out of service. The request queues for a slot, then the node
            is cordoned and drained and the request turns Ready. Delete it to give the node back.
          type: object
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            spec:
              description: Who wants which node, and how it is to be emptied.
              type: object
              required: [nodeName, requestorID]
              properties:
                nodeName:
                  description: The node. Fixed once the request exists.
                  type: string
                  x-kubernetes-validations:
                    - rule: self == oldSelf
                      message: nodeName is immutable; file a new request for another node
                requestorID:
                  description: >-
                    Who asks, written like a domain name (drivers.example.com). The queue ranks a
                    requestor's requests together. Fixed once the request exists.
                  type: string
                  minLength: 2
                  maxLength: 63
                  pattern: '^[A-Za-z0-9]([A-Za-z0-9-]*[A-Za-z0-9])?(\.[A-Za-z0-9]([A-Za-z0-9-]*[A-Za-z0-9])?)*$'
                  x-kubernetes-validations:
                    - rule: self == oldSelf
                      message: requestorID is immutable; file a new request as another requestor
                additionalRequestors:
                  description: >-
                    Others who work on the node under this request. Once it is Ready, deleting it
                    gives the node back only when this list is empty.
                  type: array
                  x-kubernetes-list-type: set
                  items: {type: string}
                cordon:
                  description: Keep new pods off the node for as long as the request holds it.
                  type: boolean
                  default: true
                waitForPodCompletion:
                  description: Let pods finish after the cordon and before the drain. Absent, nothing is waited for.
                  type: object
                  properties:
                    podSelector:
                      description: Which of the node's pods, written as for kubectl -l. Empty selects all.
                      type: string
                    timeoutSeconds:
                      description: Move on after this long, though pods still run. 0 waits for ever.
                      type: integer
                      format: int32
                      minimum: 0
                      default: 0
                drainSpec:
                  description: Evict the node's pods, within their disruption budgets. Absent, nothing is evicted.
                  type: object
                  properties:
                    podSelector:
                      description: Which of the node's pods, written as for kubectl -l. Empty selects all.
                      type: string
                    podEvictionFilters:
                      description: If there are any, a pod is evicted only when one of them matches it.
                      type: array
                      items:
                        type: object
                        properties:
                          byResourceNameRegex:
                            description: >-
                              An unanchored RE2 expression, tried on the names of the resources that
                              the pod's containers request, such as nvidia.com/gpu.
                            type: string
                    force:
                      description: Also evict pods that no controller will replace. Budgets still hold.
                      type: boolean
                      default: false
                    deleteEmptyDir:
                      description: Also evict pods with an emptyDir volume, whose contents are lost.
                      type: boolean
                      default: false
                    timeoutSeconds:
                      description: How long one attempt at the drain lasts; another follows. 0 is unlimited.
                      type: integer
                      format: int32
                      minimum: 0
                      default: 300
            status:
              description: How far the request has come.
              type: object
              properties:
                conditions:
                  description: >-
                    Ready has the phase as its reason, and says in its message what the request waits
                    for. The requestor sets RequestorFailed to True when its work on the node failed.
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [type]
                  items:
                    type: object
                    required: [type, status, reason, message, lastTransitionTime]
                    properties:
                      type:
                        type: string
                        maxLength: 316
                        pattern: '^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$'
                      status:
                        type: string
                        enum: ["True", "False", Unknown]
                      reason:
                        type: string
                        minLength: 1
                        maxLength: 1024
                        pattern: '^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$'
                      message: {type: string, maxLength: 32768}
                      lastTransitionTime: {type: string, format: date-time}
                      observedGeneration: {type: integer, format: int64, minimum: 0}
                waitForCompletion:
                  description: The pods being waited for, as namespace/name.
                  type: array
                  items: {type: string}
                drain:
                  description: The current attempt at the drain.
                  type: object
                  properties:
                    totalPods:
                      description: Pods on the node when the attempt began.
                      type: integer
                      format: int32
                      minimum: 0
                    evictionPods:
                      description: How many of them were to be evicted.
                      type: integer
                      format: int32
                      minimum: 0
                    drainProgress:
                      description: The percentage of those that has gone.
                      type: integer
                      format: int32
                      minimum: 0
                    waitForEviction:
                      description: The pods still to go, as namespace/name.
                      type: array
                      items: {type: string}
