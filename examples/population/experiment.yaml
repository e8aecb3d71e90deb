# Population-based training: four members, for five generations. From the repository's root:
#   build/bin/trainledger run -f examples/population/experiment.yaml
apiVersion: kubeflow.org/v1beta1
kind: Experiment
metadata:
  name: population
spec:
  objective:
    type: minimize
    objectiveMetricName: loss
  algorithm:
    algorithmName: pbt
    algorithmSettings:
      - {name: suggestion_trial_dir, value: /checkpoints}
      - {name: n_population, value: "4"}
      - {name: random_state, value: "1"}
  maxTrialCount: 20
  parallelTrialCount: 4
  parameters:
    - name: learning_rate
      parameterType: double
      feasibleSpace: {min: "0.01", max: "0.3", distribution: logUniform}
  trialTemplate:
    primaryContainerName: node
    trialParameters:
      - {name: learningRate, reference: learning_rate}
    trialSpec:
      apiVersion: trainer.kubeflow.org/v1alpha1
      kind: TrainJob
      spec:
        runtimeRef:
          name: plain
        trainer:
          command: [python3, '"$TRAINLEDGER_LAUNCH_DIR/examples/population/train.py"']
          args:
            - --learning-rate=${trialParameters.learningRate}
            - --checkpoints=/checkpoints
