# The fields, defaults and validation are those of NVIDIA's maintenance-operator, so that either
# set of definitions serves either controller.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: maintenanceoperatorconfigs.maintenance.nvidia.com
spec:
  group: maintenance.nvidia.com
  scope: Namespaced
  names:
    kind: MaintenanceOperatorConfig
    listKind: MaintenanceOperatorConfigList
    singular: maintenanceoperatorconfig
    plural: maintenanceoperatorconfigs
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: Parallel, type: string, jsonPath: .spec.maxParallelOperations}
        - {name: Unavailable, type: string, jsonPath: .spec.maxUnavailable}
        - {name: Lifetime, type: integer, jsonPath: .spec.maxNodeMaintenanceTimeSeconds}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
        - {name: Halted, type: string, jsonPath: '.metadata.annotations.podledger\.io/halted'}
      schema:
        openAPIV3Schema:
          description: >-
            The cluster's limits on node maintenance. Only the object named "default" in the
            controller's maintenance namespace counts. An edit never stops work that has started.
          type: object
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            spec:
              description: The limits.
              type: object
              properties:
                maxParallelOperations:
                  description: >-
                    How many nodes may be in maintenance at once: a number, or a share of all nodes
                    such as "10%", rounded up. With 0, nothing starts.
                  x-kubernetes-int-or-string: true
                  anyOf: [{type: integer}, {type: string}]
                  default: 1
                maxUnavailable:
                  description: >-
                    A working node is not taken once this many are cordoned, not ready or in
                    maintenance: a number, or a share of all nodes, rounded down. Absent or negative,
                    there is no limit.
                  x-kubernetes-int-or-string: true
                  anyOf: [{type: integer}, {type: string}]
                maxNodeMaintenanceTimeSeconds:
                  description: >-
                    A request is deleted, and its node given back, this long after it turned Ready,
                    unless its annotation maintenance.nvidia.com/garbage-collector.ignore is "true".
                    0 means at once, not never.
                  type: integer
                  format: int32
                  minimum: 0
                  default: 3600
                logLevel:
                  description: How much NVIDIA's operator logs. podledger takes its level from its own settings.
                  type: string
                  enum: [debug, info, error]
                  default: info
            status:
              description: Always empty.
              type: object
