# Two JAX processes train one model. From the repository's root:
#   PATH="$(scripts/environment jax):$PATH" build/bin/trainledger run -f examples/jax/trainjob.yaml
apiVersion: trainer.kubeflow.org/v1alpha1
kind: TrainJob
metadata:
  name: jax-demo
spec:
  runtimeRef:
    name: jax-distributed
  trainer:
    numNodes: 2
    # A local pod has a working directory of its own; this variable names the one trainledger was started in.
    command: [python, "$(TRAINLEDGER_LAUNCH_DIR)/examples/jax/train.py"]
