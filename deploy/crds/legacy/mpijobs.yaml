# For clusters with neither operator's CRD. A spec is stored as given; the hook and the controller check it.
# There is no scale subresource, because a job keeps the number of replicas that it was made with.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: mpijobs.kubeflow.org
spec:
  group: kubeflow.org
  scope: Namespaced
  names: {kind: MPIJob, listKind: MPIJobList, plural: mpijobs, singular: mpijob}
  conversion: {strategy: None}
  versions:
    - name: v1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns: &columns
        - {name: State, type: string, jsonPath: ".status.conditions[-1:].type"}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          description: A launcher that starts MPI processes on its workers.
          type: object
          required: [spec]
          properties:
            spec:
              description: The run policy and the number of Workers may change, and a suspended job's placement.
              type: object
              required: [mpiReplicaSpecs]
              x-kubernetes-preserve-unknown-fields: true
              properties:
                mpiReplicaSpecs: &replicas
                  description: A Launcher and its Workers, each with replicas, restartPolicy and a pod template.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                runPolicy: &runPolicy
                  description: Suspension, limits, gang scheduling, and what is removed at the end.
                  type: object
                  # Kubeflow's client cannot read a job without it.
                  default: {}
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    suspend: {type: boolean, description: Stops the pods. A resume starts the deadline anew.}
                    activeDeadlineSeconds: {type: integer, description: The job fails this long after its start.}
                    backoffLimit: {type: integer, description: The job fails at this many restarts of all its pods.}
                    ttlSecondsAfterFinished: {type: integer, description: The job is deleted this long after its end.}
                    cleanPodPolicy: {type: string, description: "All removes the ended pods too; running ones are always stopped."}
            status: &status
              description: Conditions, times, and the counts of pods.
              type: object
              x-kubernetes-preserve-unknown-fields: true
    - name: v2beta1
      served: true
      storage: false
      subresources:
        status: {}
      additionalPrinterColumns: *columns
      schema:
        openAPIV3Schema:
          description: A launcher that starts MPI processes on its workers.
          type: object
          required: [spec]
          properties:
            spec:
              description: The run policy and the number of Workers may change, and a suspended job's placement.
              type: object
              required: [mpiReplicaSpecs]
              x-kubernetes-preserve-unknown-fields: true
              properties:
                # Every job is stored and watched as v1, where this default is the only sign of a v2beta1 job.
                mpiImplementation: {type: string, description: "OpenMPI, Intel or MPICH.", default: OpenMPI}
                mpiReplicaSpecs: *replicas
                runPolicy: *runPolicy
            status: *status
