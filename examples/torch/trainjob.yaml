# Two torchrun nodes train one model over gloo. From the repository's root:
#   PATH="$(scripts/environment torch):$PATH" build/bin/trainledger run -f examples/torch/trainjob.yaml
apiVersion: trainer.kubeflow.org/v1alpha1
kind: TrainJob
metadata:
  name: torch-demo
spec:
  runtimeRef:
    name: torch-distributed
  trainer:
    numNodes: 2
    numProcPerNode: 1
    # torchrun takes the nodes and the rendezvous from the PET_* variables that the runtime sets.
    command: [torchrun, "$(TRAINLEDGER_LAUNCH_DIR)/examples/torch/train.py"]
