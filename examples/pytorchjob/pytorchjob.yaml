# A Master and a Worker train one model over gloo. From the repository's root:
#   PATH="$(scripts/environment torch):$PATH" build/bin/trainledger run -f examples/pytorchjob/pytorchjob.yaml
apiVersion: kubeflow.org/v1
kind: PyTorchJob
metadata:
  name: pytorchjob-demo
spec:
  runPolicy:
    # Without a limit, the default restartPolicy OnFailure would retry a broken program for ever.
    backoffLimit: 3
  pytorchReplicaSpecs:
    Master:
      replicas: 1
      template: &pod
        spec:
          containers:
            - name: pytorch
              image: pytorch/pytorch:2.7.1-cuda12.8-cudnn9-runtime
              # PyTorch itself reads MASTER_ADDR, MASTER_PORT, WORLD_SIZE and RANK.
              command: [python, "$(TRAINLEDGER_LAUNCH_DIR)/examples/torch/train.py"]
    Worker:
      replicas: 1
      template: *pod
