# Two JAX nodes train one model. Kill or stop one of their processes: the job restarts from its newest checkpoint, and
# prints the same weights_sha256 as if nothing had happened. From the repository's root:
#   PATH="$(scripts/environment jax):$PATH" build/bin/trainledger run -f examples/recovery/jax.yaml
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: jax-checkpoints
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests:
      storage: 1Gi
---
apiVersion: trainer.kubeflow.org/v1alpha1
kind: TrainJob
metadata:
  name: jax-recovery
  annotations:
    trainledger/recovery: "true"
spec:
  runtimeRef:
    name: jax-distributed
  trainer:
    numNodes: 2
    command: [python, "$(TRAINLEDGER_LAUNCH_DIR)/examples/recovery/train_jax.py"]
    args: [--checkpoints, /checkpoints]
  # Each rank has a working directory of its own, so what one saves for all goes on a volume.
  runtimePatches:
    - manager: example.com/checkpoints
      trainingRuntimeSpec:
        template:
          spec:
            replicatedJobs:
              - name: node
                template:
                  spec:
                    template:
                      spec:
                        volumes:
                          - name: checkpoints
                            persistentVolumeClaim:
                              claimName: jax-checkpoints
                        containers:
                          - name: node
                            volumeMounts:
                              - name: checkpoints
                                mountPath: /checkpoints
