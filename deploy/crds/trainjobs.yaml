# For clusters without Kubeflow's CRDs. Parts of pods are kept as given; the hooks and the controller check them.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: trainjobs.trainer.kubeflow.org
spec:
  group: trainer.kubeflow.org
  scope: Namespaced
  names: {kind: TrainJob, listKind: TrainJobList, plural: trainjobs, singular: trainjob}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
        scale: {specReplicasPath: .spec.trainer.numNodes, statusReplicasPath: .status.nodes}
      additionalPrinterColumns:
        - {name: State, type: string, jsonPath: ".status.conditions[-1:].type"}
        - {name: Reason, type: string, jsonPath: ".status.conditions[-1:].reason"}
        - {name: Progress, type: integer, jsonPath: .status.trainerStatus.progressPercentage}
        - {name: Runtime, type: string, jsonPath: .spec.runtimeRef.name, priority: 1}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          description: One training run, made from a runtime.
          type: object
          required: [spec]
          properties:
            metadata:
              type: object
              properties:
                # The name becomes a Service's.
                name: {type: string, maxLength: 63, pattern: "^[a-z]([-a-z0-9]*[a-z0-9])?$"}
            spec:
              description: Only suspend, runtimePatches and trainer.numNodes may change.
              type: object
              required: [runtimeRef]
              # Stated here because a rule on an optional field would let it be added or removed.
              x-kubernetes-validations:
                - {rule: self.runtimeRef == oldSelf.runtimeRef, fieldPath: .runtimeRef, message: is immutable}
                - {rule: self.managedBy == oldSelf.managedBy, fieldPath: .managedBy, message: is immutable}
                # The API server would overestimate the cost of comparing two optional lists or strings.
                - rule: >-
                    has(self.?trainer.image) == has(oldSelf.?trainer.image) &&
                    (!has(self.?trainer.image) || self.trainer.image == oldSelf.trainer.image) &&
                    has(self.?trainer.command) == has(oldSelf.?trainer.command) &&
                    (!has(self.?trainer.command) || self.trainer.command == oldSelf.trainer.command) &&
                    has(self.?trainer.args) == has(oldSelf.?trainer.args) &&
                    (!has(self.?trainer.args) || self.trainer.args == oldSelf.trainer.args) &&
                    has(self.?trainer.workingDir) == has(oldSelf.?trainer.workingDir) &&
                    (!has(self.?trainer.workingDir) || self.trainer.workingDir == oldSelf.trainer.workingDir) &&
                    has(self.?trainer.env) == has(oldSelf.?trainer.env) &&
                    (!has(self.?trainer.env) || self.trainer.env == oldSelf.trainer.env) &&
                    has(self.?trainer.numProcPerNode) == has(oldSelf.?trainer.numProcPerNode) &&
                    (!has(self.?trainer.numProcPerNode) || self.trainer.numProcPerNode == oldSelf.trainer.numProcPerNode) &&
                    has(self.?trainer.resourcesPerNode) == has(oldSelf.?trainer.resourcesPerNode) &&
                    (!has(self.?trainer.resourcesPerNode) || self.trainer.resourcesPerNode == oldSelf.trainer.resourcesPerNode)
                  fieldPath: .trainer
                  message: is immutable, except for numNodes
                - rule: self.?trainer.?numNodes == oldSelf.?trainer.?numNodes || self.?trainer.?numNodes.orValue(0) >= 1
                  fieldPath: .trainer.numNodes
                  message: can only be changed to 1 or more
                - rule: >-
                    has(self.initializer) ? has(oldSelf.initializer) && self.initializer == oldSelf.initializer
                    : !has(oldSelf.initializer)
                  fieldPath: .initializer
                  message: is immutable
                - rule: self.?activeDeadlineSeconds == oldSelf.?activeDeadlineSeconds
                  fieldPath: .activeDeadlineSeconds
                  message: is immutable
              properties:
                runtimeRef:
                  description: A ClusterTrainingRuntime, or a TrainingRuntime in the job's namespace.
                  type: object
                  required: [name]
                  properties:
                    name: {type: string, minLength: 1, maxLength: 253}
                    apiGroup: {type: string, maxLength: 253, default: trainer.kubeflow.org}
                    kind: {type: string, maxLength: 253, default: ClusterTrainingRuntime}
                trainer:
                  description: Overrides for the runtime's trainer job.
                  type: object
                  properties:
                    image: {type: string}
                    command: {type: array, items: {type: string}}
                    args: {type: array, items: {type: string}}
                    workingDir: {type: string}
                    env: &env
                      type: array
                      x-kubernetes-list-type: map
                      x-kubernetes-list-map-keys: [name]
                      items:
                        type: object
                        required: [name]
                        properties:
                          name: {type: string}
                          value: {type: string}
                          valueFrom: {type: object, x-kubernetes-preserve-unknown-fields: true}
                    numNodes: {type: integer, format: int32, minimum: 0}
                    numProcPerNode: {type: integer, format: int32, minimum: 1}
                    resourcesPerNode: {type: object, x-kubernetes-preserve-unknown-fields: true}
                initializer:
                  description: What to download before training.
                  type: object
                  properties:
                    dataset: &initializer
                      type: object
                      properties:
                        storageUri: {type: string, pattern: "^$|^[A-Za-z][A-Za-z0-9+.-]*://.+$"}
                        env: *env
                        secretRef:
                          type: object
                          properties:
                            name: {type: string}
                    model: *initializer
                runtimePatches:
                  description: Strategic merge patches to the runtime, one a manager, applied in order.
                  type: array
                  maxItems: 16
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [manager]
                  items:
                    type: object
                    required: [manager]
                    properties:
                      manager: {type: string, minLength: 1, maxLength: 253}
                      time: {type: string, format: date-time}
                      trainingRuntimeSpec: {type: object, x-kubernetes-preserve-unknown-fields: true}
                suspend: {type: boolean, default: false}
                activeDeadlineSeconds:
                  description: Counts from creation or the last resume, and never while suspended.
                  type: integer
                  format: int64
                  minimum: 1
                managedBy:
                  type: string
                  enum: [trainer.kubeflow.org/trainjob-controller, kueue.x-k8s.io/multikueue]
                  default: trainer.kubeflow.org/trainjob-controller
            status:
              type: object
              minProperties: 1
              properties:
                conditions:
                  description: Suspended, Stuck, Complete or Failed. A running job has none.
                  type: array
                  maxItems: 8
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [type]
                  items:
                    type: object
                    required: [type, status, reason, message, lastTransitionTime]
                    properties:
                      type: {type: string}
                      status: {type: string, enum: ["True", "False", Unknown]}
                      reason: {type: string}
                      message: {type: string}
                      lastTransitionTime: {type: string, format: date-time}
                      observedGeneration: {type: integer, format: int64}
                jobsStatus:
                  description: Counts of batch Jobs, by replicated job.
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [name]
                  items:
                    type: object
                    required: [name]
                    properties:
                      name: {type: string}
                      ready: {type: integer}
                      succeeded: {type: integer}
                      failed: {type: integer}
                      active: {type: integer}
                      suspended: {type: integer}
                nodes: {type: integer, description: "The scale subresource's current size, which is 0 while this is unset."}
                trainerStatus:
                  description: The latest progress report.
                  type: object
                  required: [lastUpdatedTime]
                  properties:
                    progressPercentage: {type: integer, minimum: 0, maximum: 100}
                    estimatedRemainingSeconds: {type: integer, minimum: 0}
                    lastUpdatedTime: {type: string, format: date-time}
                    metrics:
                      type: array
                      maxItems: 256
                      items:
                        type: object
                        required: [name, value]
                        properties:
                          name: {type: string}
                          value: {type: string}
