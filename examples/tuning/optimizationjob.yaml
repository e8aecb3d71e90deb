# Tunes the model of examples/jax with TPE, and stops weak trials early with ASHA. From the repository's root:
#   PATH="$(scripts/environment jax):$PATH" build/bin/trainledger run -f examples/tuning/optimizationjob.yaml
apiVersion: trainer.kubeflow.org/v1alpha1
kind: OptimizationJob
metadata:
  name: tune-jax
  annotations:
    trainledger/sampler: tpe
    trainledger/sampler-settings: n_startup_trials=4
    trainledger/seed: "1"
    # Trials are compared at their 2nd, 4th, 8th and 16th report of the objective, and the better half goes on.
    trainledger/pruner: asha
    trainledger/pruner-settings: min_resource=2,reduction_factor=2
    # The script's defaults are the result to beat.
    trainledger/first-trials: '[{"learning_rate": "0.03", "width": "128"}]'
spec:
  objectives:
    - metric: eval_loss
      direction: Minimize
  numTrials: 8
  parallelTrials: 2
  parameters:
    - name: learning_rate
      searchSpace:
        logUniform: {min: "0.0003", max: "0.1"}
    - name: width
      searchSpace:
        categorical:
          choices: ["32", "64", "128"]
  trainJobTemplate:
    spec:
      runtimeRef:
        name: jax-distributed
      trainer:
        command: [python, "$(TRAINLEDGER_LAUNCH_DIR)/examples/jax/train.py"]
        args:
          - --learning-rate=$(KUBEFLOW_TRAINER_OPT_LEARNING_RATE)
          - --width=$(KUBEFLOW_TRAINER_OPT_WIDTH)
