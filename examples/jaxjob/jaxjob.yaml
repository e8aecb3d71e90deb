# Two JAX processes train one model. From the repository's root:
#   PATH="$(scripts/environment jax):$PATH" build/bin/trainledger run -f examples/jaxjob/jaxjob.yaml
# For a cluster, build the Dockerfile beside this file, and name your image below.
apiVersion: kubeflow.org/v1
kind: JAXJob
metadata:
  name: jaxjob-demo
spec:
  jaxReplicaSpecs:
    Worker:
      replicas: 2
      template:
        spec:
          containers:
            - name: jax
              image: jaxjob-demo:0.1.0
              command: [sh, -c]
              # The program is that of the TrainJob example, which knows the same values by other names.
              args:
                - |
                  export JAX_COORDINATOR_ADDRESS="$COORDINATOR_ADDRESS:$COORDINATOR_PORT"
                  export JAX_NUM_PROCESSES="$NUM_PROCESSES" JAX_PROCESS_ID="$PROCESS_ID"
                  exec python "$TRAINLEDGER_LAUNCH_DIR/examples/jax/train.py"
