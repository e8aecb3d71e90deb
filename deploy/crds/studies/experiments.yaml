# For clusters without Katib's CRDs. As under those, a spec is stored as given; the hooks and the controller check it
# and fill in its defaults.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: experiments.kubeflow.org
spec:
  group: kubeflow.org
  scope: Namespaced
  names: {kind: Experiment, listKind: ExperimentList, plural: experiments, singular: experiment}
  versions:
    - name: v1beta1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: State, type: string, jsonPath: ".status.conditions[-1:].type"}
        - {name: Reason, type: string, jsonPath: ".status.conditions[-1:].reason"}
        - {name: Trials, type: integer, jsonPath: .status.trials}
        - {name: Max, type: integer, jsonPath: .spec.maxTrialCount}
        - {name: Best, type: string, jsonPath: .status.currentOptimalTrial.bestTrialName}
        - {name: Algorithm, type: string, jsonPath: .spec.algorithm.algorithmName, priority: 1}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          description: A search for the parameters that give the best objective.
          type: object
          required: [spec]
          properties:
            spec:
              description: Only the three counts may change.
              type: object
              # Katib's client sends a list as feasibleSpace.distribution, which a typed schema would refuse.
              x-kubernetes-preserve-unknown-fields: true
              properties:
                maxTrialCount: {type: integer, description: How many trials to run. Without it there is no limit.}
                parallelTrialCount: {type: integer, description: How many trials run at a time.}
                maxFailedTrialCount: {type: integer, description: This many failed trials fail the search.}
            status:
              description: Conditions, the counts and names of trials, and the best one.
              type: object
              x-kubernetes-preserve-unknown-fields: true
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: trials.kubeflow.org
spec:
  group: kubeflow.org
  scope: Namespaced
  names: {kind: Trial, listKind: TrialList, plural: trials, singular: trial}
  versions:
    - name: v1beta1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: State, type: string, jsonPath: ".status.conditions[-1:].type"}
        - {name: Metric, type: string, jsonPath: ".status.observation.metrics[0].name"}
        - {name: Latest, type: string, jsonPath: ".status.observation.metrics[0].latest"}
        - {name: Reason, type: string, jsonPath: ".status.conditions[-1:].reason", priority: 1}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          description: One assignment of an Experiment's parameters, run by the job of the same name.
          type: object
          properties:
            spec:
              description: The assignment and the job that was made from it.
              type: object
              x-kubernetes-preserve-unknown-fields: true
            status:
              description: Conditions, and the metrics that were observed.
              type: object
              x-kubernetes-preserve-unknown-fields: true
