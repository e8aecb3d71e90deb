# The same two ranks as a TrainJob, whose runtime is one of those for MPI. From the repository's root:
#   PATH="$(scripts/environment mpi):$PATH" build/bin/trainledger run -f examples/mpijob/trainjob.yaml
apiVersion: trainer.kubeflow.org/v1alpha1
kind: TrainJob
metadata:
  name: mpi-demo
spec:
  runtimeRef:
    name: deepspeed-distributed
  trainer:
    numNodes: 2
    numProcPerNode: 1
    command: [mpirun, --allow-run-as-root, python, "$(TRAINLEDGER_LAUNCH_DIR)/examples/mpijob/train.py"]
