# Two MPI ranks fit one model. With Open MPI installed, from the repository's root:
#   PATH="$(scripts/environment mpi):$PATH" build/bin/trainledger run -f examples/mpijob/mpijob.yaml
# For a cluster, name an image that has Open MPI, ssh, sshd, mpi4py and train.py.
apiVersion: kubeflow.org/v2beta1
kind: MPIJob
metadata:
  name: mpijob-demo
spec:
  slotsPerWorker: 1
  runPolicy:
    backoffLimit: 0
  mpiReplicaSpecs:
    Launcher:
      replicas: 1
      restartPolicy: Never
      template:
        spec:
          containers:
            - name: launcher
              image: mpijob-demo:0.1.0
              # mpirun starts one rank for each slot of the hostfile.
              command: [mpirun, --allow-run-as-root, python, "$(TRAINLEDGER_LAUNCH_DIR)/examples/mpijob/train.py"]
    Worker:
      replicas: 2
      template:
        spec:
          containers:
            - name: worker
              image: mpijob-demo:0.1.0
