"""Plays Katib's controller for one Experiment, one step at a time."""

import copy
import json
import secrets

from .kube import Kube, Object, owned_by, resource
from .studies import EXPERIMENT_LABEL, TRIAL_LABEL, X, key_of
from .workload import condition, timestamp


def webhook_configuration() -> Object:
    """Only its name matters, so it has no hooks."""
    return resource("MutatingWebhookConfiguration", "katib.kubeflow.org")


def history(kind: str, ending: str = "", reason: str = "") -> Object:
    """The times and conditions of a Trial or an Experiment."""
    steps = [condition("Created", "True", f"{kind}Created"), condition("Running", str(not ending), f"{kind}Running")]
    if not ending:
        return {"startTime": timestamp(), "conditions": steps}
    return {"completionTime": timestamp(), "conditions": [*steps, condition(ending, "True", reason or kind + ending)]}


class StockExperiment:
    def __init__(self, kube: Kube, manifest: Object):
        self.kube = kube
        self.experiment = kube.set_status(kube.create(manifest), **history("Experiment"))
        self.key = self.namespace, self.name = key_of(manifest)

    def start_trial(self, x: int) -> Object:
        """Its job belongs to the Trial, and has none of Katib's labels."""
        name, spec = f"{self.name}-{secrets.token_hex(4)}", self.experiment["spec"]
        job = json.loads(json.dumps(spec["trialTemplate"]["trialSpec"]).replace(X, str(x)))
        job["metadata"] = {"name": name, "namespace": self.namespace}
        trial_spec = {
            "objective": spec["objective"],
            "parameterAssignments": [{"name": "x", "value": str(x)}],
            "primaryContainerName": "node",
            "runSpec": copy.deepcopy(job),
        }
        metadata = {"labels": {EXPERIMENT_LABEL: self.name}, "ownerReferences": owned_by(self.experiment)}
        trial = self.kube.create(resource("Trial", name, self.namespace, metadata=metadata, spec=trial_spec))
        job["metadata"]["ownerReferences"] = owned_by(trial)
        if job["kind"] == "Job":
            # Katib's hook labels only the pods. A Job with no label of its own would be given its template's.
            job["metadata"]["labels"] = {"example.com/made-by": "katib"}
            job["spec"]["template"]["metadata"] = {"labels": {EXPERIMENT_LABEL: self.name, TRIAL_LABEL: name}}
        self.kube.create(job)
        return self.kube.set_status(trial, **history("Trial"))

    def end_trial(self, trial: Object, ending: str, loss: float | None = None) -> None:
        status = history("Trial", ending)
        if loss is not None:
            status["observation"] = {"metrics": [{"name": "loss"} | dict.fromkeys(("min", "max", "latest"), str(loss))]}
        self.kube.set_status(trial, **status)
        self.kube.delete(trial["spec"]["runSpec"])

    def finish(self) -> None:
        self.kube.set_status(self.experiment, **history("Experiment", "Succeeded", "ExperimentMaxTrialsReached"))
