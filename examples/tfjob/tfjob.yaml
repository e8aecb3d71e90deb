# Two TensorFlow workers train one model. From the repository's root:
#   PATH="$(scripts/environment tensorflow):$PATH" build/bin/trainledger run -f examples/tfjob/tfjob.yaml
apiVersion: kubeflow.org/v1
kind: TFJob
metadata:
  name: tfjob-demo
spec:
  # By default the job would end with worker 0, and the other would be stopped.
  successPolicy: AllWorkers
  tfReplicaSpecs:
    Worker:
      replicas: 2
      template:
        spec:
          containers:
            - name: tensorflow
              image: tensorflow/tensorflow
              command: [python, "$(TRAINLEDGER_LAUNCH_DIR)/examples/tfjob/train.py"]
