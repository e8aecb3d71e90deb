# Tunes the model of examples/jax as a Katib Experiment, with a median stop. From the repository's root:
#   PATH="$(scripts/environment jax):$PATH" build/bin/trainledger run -f examples/tuning/experiment.yaml
apiVersion: kubeflow.org/v1beta1
kind: Experiment
metadata:
  name: katib-jax
spec:
  objective:
    type: minimize
    objectiveMetricName: eval_loss
    additionalMetricNames: [loss]
  algorithm:
    algorithmName: sobol
    algorithmSettings:
      - {name: random_state, value: "1"}
  earlyStopping:
    algorithmName: medianstop
    algorithmSettings:
      - {name: min_trials_required, value: "2"}
      - {name: start_step, value: "2"}
  maxTrialCount: 8
  parallelTrialCount: 2
  maxFailedTrialCount: 2
  parameters:
    - name: learning_rate
      parameterType: double
      feasibleSpace: {min: "0.0003", max: "0.1", distribution: logUniform}
    - name: width
      parameterType: int
      feasibleSpace: {min: "32", max: "128", step: "32"}
  trialTemplate:
    primaryContainerName: node
    trialParameters:
      - {name: learningRate, reference: learning_rate}
      - {name: width, reference: width}
    trialSpec:
      apiVersion: trainer.kubeflow.org/v1alpha1
      kind: TrainJob
      spec:
        runtimeRef:
          name: jax-distributed
        trainer:
          # As in Katib, a shell runs this, so a path that may hold spaces needs quotes.
          command: [python, '"$TRAINLEDGER_LAUNCH_DIR/examples/jax/train.py"']
          args:
            - --learning-rate=${trialParameters.learningRate}
            - --width=${trialParameters.width}
