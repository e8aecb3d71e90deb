"""Builds studies whose trials are shell scripts, and asks a service about them."""

import csv
import io
import json
import shlex
from collections.abc import Callable, Sequence
from typing import Any

from .client import Client, View
from .manifests import API_VERSION, Manifest, container, env, job, program
from .processes import eventually

TRIAL_NAME = "${HOSTNAME%-node-0-0}"  # In a TrainJob's script.


def choices(name: str, *values: object, type: str = "categorical") -> Manifest:
    return {"name": name, "parameterType": type, "feasibleSpace": {"list": [str(value) for value in values]}}


def span(name: str, low: float, high: float, type: str = "double", **more: object) -> Manifest:
    space = {key: str(value) for key, value in ({"min": low, "max": high} | more).items()}
    return {"name": name, "parameterType": type, "feasibleSpace": space}


def in_order(*values: object) -> dict[str, Any]:
    """A builder's options for one trial for each of these values of x, in this order."""
    first = json.dumps([{"x": str(value)} for value in values])
    return {"space": [choices("x", *values)], "trials": len(values), "first_trials": first}


def settings(**values: object) -> list[Manifest]:
    return [{"name": name, "value": str(value)} for name, value in values.items()]


def report(**metrics: str) -> str:
    """A shell command that posts these values, in which the shell expands variables."""
    return " ".join([shlex.join(program("post_report.py")), *(f"{name}={value}" for name, value in metrics.items())])


def train_job(command: str | list[str] | None, **options: Any) -> Manifest:
    return {key: value for key, value in job("", command, **options).items() if key != "metadata"}


def batch_job(script: str, *others: Manifest, **container_fields: Any) -> Manifest:
    pod = {"restartPolicy": "Never", "containers": [*others, container("node", script, **container_fields)]}
    return {"apiVersion": "batch/v1", "kind": "Job", "spec": {"backoffLimit": 0, "template": {"spec": pod}}}


def _metadata(name: str, annotations: dict[str, object]) -> Manifest:
    prefixed = {"trainledger/" + key.replace("_", "-"): str(value) for key, value in annotations.items()}
    return {"name": name} | ({"annotations": prefixed} if prefixed else {})


def experiment(
    script: str | Manifest = "echo loss=$x",
    space: Sequence[Manifest] = (span("x", 0, 1),),
    *,
    name: str = "tune",
    trials: int = 1,
    parallel: int = 1,
    direction: str = "minimize",
    shape: Callable[..., Manifest] = train_job,
    objective: Manifest | None = None,
    template: Manifest | None = None,
    spec: Manifest | None = None,
    **annotations: object,
) -> Manifest:
    """Tunes `loss`. A script has each parameter as a variable; a manifest in its place is the trial template."""
    names = [parameter["name"] for parameter in space]
    variables = env(**{name: f"${{trialParameters.{name}}}" for name in names})
    trial_template = {
        "primaryContainerName": "node",
        "trialParameters": [{"name": name, "reference": name} for name in names],
        "trialSpec": shape(script, env=variables) if isinstance(script, str) else script,
    } | (template or {})
    return {
        "apiVersion": "kubeflow.org/v1beta1",
        "kind": "Experiment",
        "metadata": _metadata(name, annotations),
        "spec": {
            "objective": {"type": direction, "objectiveMetricName": "loss"} | (objective or {}),
            "algorithm": {"algorithmName": "random"},
            "maxTrialCount": trials,
            "parallelTrialCount": parallel,
            "parameters": list(space),
            "trialTemplate": {key: value for key, value in trial_template.items() if value is not None},
        }
        | (spec or {}),
    }


def _search_space(parameter: Manifest) -> Manifest:
    space = parameter["feasibleSpace"]
    if "list" in space:
        return {"categorical": {"choices": space["list"]}}
    number = "Int" if parameter["parameterType"] == "int" else "Float"
    return {space.get("distribution", "uniform"): {"min": space["min"], "max": space["max"], "type": number}}


def optimization_job(
    script: str = "echo loss=$x",
    space: Sequence[Manifest] = (span("x", 0, 1),),
    *,
    name: str = "tune",
    trials: int = 1,
    parallel: int = 1,
    direction: str = "minimize",
    spec: Manifest | None = None,
    **annotations: object,
) -> Manifest:
    """Like `experiment`, and with its form of parameters."""
    variables = "".join(f"{item['name']}=$KUBEFLOW_TRAINER_OPT_{item['name']}; " for item in space)
    return {
        "apiVersion": API_VERSION,
        "kind": "OptimizationJob",
        "metadata": _metadata(name, annotations),
        "spec": {
            "objectives": [{"metric": "loss", "direction": direction.title()}],
            "numTrials": trials,
            "parallelTrials": parallel,
            "parameters": [{"name": item["name"], "searchSpace": _search_space(item)} for item in space],
            "trainJobTemplate": {"spec": train_job(variables + script)["spec"]},
        }
        | (spec or {}),
    }


Build = Callable[..., Manifest]
KINDS = [experiment, optimization_job]


def is_finished(view: View) -> bool:
    return view["phase"] in ("Succeeded", "Failed", "Pruned", "Killed")


def column(trials: Sequence[View], field: str) -> list[Any]:
    return [trial[field] for trial in trials]


def values_of(trials: Sequence[View], parameter: str = "x") -> list[str]:
    return [trial["parameters"][parameter] for trial in trials]


def csv_rows(text: str) -> list[dict[str, str]]:
    return list(csv.DictReader(io.StringIO(text, newline="")))


def _has_its_status(view: View) -> bool:
    # The log leaves out the lists of names, which follow from the trials.
    wanted = {key: value for key, value in (view["desiredStatus"] or {}).items() if not key.endswith("TrialList")}
    return bool(view["study"].get("status") == wanted)


class Studies:
    """The studies of a client's namespace. Where a name may be left out, it is the builders' default."""

    def __init__(self, api: Client) -> None:
        self.api = api

    def path(self, suffix: str = "", name: str = "tune") -> str:
        return f"/api/v1/namespaces/{self.api.namespace}/studies/{name}{suffix}"

    def get(self, suffix: str = "", name: str = "tune", **query: Any) -> Any:
        return self.api.get(self.path(suffix, name), **query)

    def listed(self, **query: Any) -> Any:
        query.setdefault("namespace", self.api.namespace)
        return self.api.get("/api/v1/studies", **query)["items"]

    def trials(self, name: str = "tune", **query: Any) -> Any:
        return self.get("/trials", name, **query)["items"]

    def csv(self, name: str = "tune", **query: Any) -> str:
        return self.api.request("GET", self.path("/trials", name), params={"format": "csv"} | query).text

    def delete(self, name: str = "tune") -> None:
        self.api.request("DELETE", self.path("", name))

    def stop(self, trial: View, status: int = 200) -> None:
        self.api.request("POST", self.path(f"/trials/{trial['name']}/stop"), status=status)

    def until(self, holds: Callable[[View], object], name: str = "tune") -> View:
        """Gives up at once on a study that has ended otherwise."""
        study: View = eventually(lambda: self.get("", name), lambda study: holds(study) or is_finished(study))
        assert holds(study), f"{study['phase']} ({study['reason']}): {study['message']}\n{self.csv(name)}"
        return study

    def running(self, count: int = 1) -> Any:
        """Waits until this many trials run, and gives them."""
        self.until(lambda study: study["counts"]["running"] == count)
        return self.trials(phase="Running")

    def ended(self, phase: str = "Succeeded", name: str = "tune") -> View:
        return self.until(lambda study: study["phase"] == phase, name)

    def run(self, *manifests: Manifest, phase: str = "Succeeded") -> View:
        """Applies the manifests, and waits for the end of the last one, a study."""
        self.api.apply(*manifests)
        return self.ended(phase, manifests[-1]["metadata"]["name"])

    def status(self, name: str = "tune") -> Any:
        """The status of the study's object, once it is up to date."""
        return eventually(lambda: self.get("/desired", name), _has_its_status)["desiredStatus"]
