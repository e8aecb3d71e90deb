# A job that needs only a shell:
#   build/bin/trainledger run -f examples/hello/trainjob.yaml
apiVersion: v1
kind: ConfigMap
metadata:
  name: hello-settings
data:
  greeting: Hello
---
apiVersion: trainer.kubeflow.org/v1alpha1
kind: TrainJob
metadata:
  name: hello
spec:
  runtimeRef:
    name: plain
  trainer:
    numNodes: 2
    env:
      - name: GREETING
        valueFrom:
          configMapKeyRef:
            name: hello-settings
            key: greeting
    command: [sh, -c]
    args:
      - |
        echo "$GREETING from node $JOB_COMPLETION_INDEX"
        for step in 1 2 3 4 5; do
          sleep 0.4
          # Numbers printed as name=value become curves; step and total_steps give the percentage.
          if [ "$JOB_COMPLETION_INDEX" = 0 ]; then
            echo "step=$step total_steps=5 loss=0.$((900 / step))"
          fi
        done
