# A job that can be resized while it trains, which takes about two minutes. From the repository's root:
#   PATH="$(scripts/environment torch):$PATH" build/bin/trainledger apply -f examples/elastic/pytorchjob.yaml
#   build/bin/trainledger scale elastic-demo --nodes 3
# To train anew, delete the job and then its claim.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: elastic-checkpoints
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests:
      storage: 1Gi
---
apiVersion: kubeflow.org/v1
kind: PyTorchJob
metadata:
  name: elastic-demo
spec:
  nprocPerNode: "1"
  elasticPolicy:
    minReplicas: 2
    maxReplicas: 3
    maxRestarts: 3
    rdzvConf:
      # With fewer than maxReplicas nodes, torchrun would wait 30 s for more.
      - {key: last_call_timeout, value: "3"}
  runPolicy:
    backoffLimit: 3
  pytorchReplicaSpecs:
    Worker:
      replicas: 2
      template:
        spec:
          containers:
            - name: pytorch
              image: pytorch/pytorch:2.7.1-cuda12.8-cudnn9-runtime
              command: [torchrun, "$(TRAINLEDGER_LAUNCH_DIR)/examples/elastic/train.py"]
              args: [--checkpoints, /checkpoints]
              volumeMounts:
                - {name: checkpoints, mountPath: /checkpoints}
          volumes:
            - name: checkpoints
              persistentVolumeClaim:
                claimName: elastic-checkpoints
