# A Master and two Workers grow one set of trees. From the repository's root:
#   PATH="$(scripts/environment trainers):$PATH" build/bin/trainledger run -f examples/xgboostjob/xgboostjob.yaml
# For a cluster, name an image that has xgboost and train.py.
apiVersion: kubeflow.org/v1
kind: XGBoostJob
metadata:
  name: xgboostjob-demo
spec:
  xgbReplicaSpecs:
    Master:
      replicas: 1
      template: &pod
        spec:
          containers:
            - name: xgboost
              image: xgboostjob-demo:0.1.0
              command: [python, "$(TRAINLEDGER_LAUNCH_DIR)/examples/xgboostjob/train.py"]
    Worker:
      replicas: 2
      template: *pod
