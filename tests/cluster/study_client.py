"""Runs in the `kubeflow` environment: tunes through one of Kubeflow's clients, and prints what that reads back."""

import json
import sys


def train(rate, shape):
    print(f"loss={float(rate) * len(shape)}")


def objective(parameters):
    print(f"accuracy={int(parameters['depth']) * len(parameters['shape'])}")


def optimize(kubeconfig: str, namespace: str) -> dict:
    from kubeflow.optimizer import KubernetesBackendConfig, OptimizerClient, Search, TrainJobTemplate, TrialConfig
    from kubeflow.trainer import CustomTrainer

    client = OptimizerClient(KubernetesBackendConfig(config_file=kubeconfig, namespace=namespace))
    name = client.optimize(
        TrainJobTemplate(runtime="plain", trainer=CustomTrainer(func=train)),
        search_space={"rate": Search.loguniform(1e-6, 1e-2), "shape": Search.choice(["wide", "very deep"])},
        trial_config=TrialConfig(num_trials=3, parallel_trials=2),
    )
    job = client.wait_for_job_status(name, timeout=60, polling_interval=1)
    best = client.get_best_results(name)
    return {
        "name": name,
        "listed": {listed.name: listed.status for listed in client.list_jobs()},
        "trials": [trial.parameters for trial in job.trials],
        "best": best.parameters,
        "metrics": {metric.name: metric.latest for metric in best.metrics},
    }


def tune(kubeconfig: str, namespace: str) -> dict:
    from kubeflow.katib import KatibClient, search

    client = KatibClient(config_file=kubeconfig, namespace=namespace)
    client.tune(
        "tune",
        objective=objective,
        parameters={"depth": search.int(1, 50), "shape": search.categorical(["wide", "very deep"])},
        objective_metric_name="accuracy",
        max_trial_count=3,
    )
    client.wait_for_experiment_condition("tune", timeout=60, polling_interval=1)
    best = client.get_optimal_hyperparameters("tune")
    return {
        "trials": [
            {item.name: item.value for item in t.spec.parameter_assignments} for t in client.list_trials("tune")
        ],
        "best": {item.name: item.value for item in best.parameter_assignments},
        "metrics": {metric.name: metric.latest for metric in best.observation.metrics},
    }


if __name__ == "__main__":
    print(json.dumps({"optimize": optimize, "tune": tune}[sys.argv[1]](*sys.argv[2:])))
