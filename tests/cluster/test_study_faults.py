"""A study ends, and loses and repeats no trial, whatever happens to its objects or its controller."""

import time

import pytest

from .kube import resource
from .studies import ALL_KINDS, PRINT_LOSS, TEMPLATES, experiment, in_order, key_of, outcomes, trial_objects, wait_end
from .waiting import eventually

pytest_plugins = [f"{__package__}.manage_fixtures"]


@pytest.mark.parametrize("kind", TEMPLATES)
def test_a_lost_trial_is_run_again_outside_the_failure_budget(kube, namespace, manage, kubelet, kind):
    manager = manage(kinds=ALL_KINDS)
    kubelet.held = True
    counts = {"maxTrialCount": 3, "parallelTrialCount": 3, "maxFailedTrialCount": 0}
    study = kube.create(experiment(namespace, job=TEMPLATES[kind](*PRINT_LOSS), metadata=in_order(1, 2, 3), **counts))
    first = {run.job: run for run in kubelet.wait_running(3)}
    trials = eventually(lambda: trial_objects(kube, study), lambda found: len(found) == 3)
    names = {x: trial["metadata"]["name"] for x, trial in trials.items()}

    kube.delete(resource(kind, names["1"], namespace))
    kube.delete(trials["2"])
    kubelet.evict(first[names["3"]])
    eventually(kubelet.runs, lambda runs: len(runs) == 6)
    kubelet.wait_running(3)
    kubelet.held = False

    assert wait_end(kube, study)["status"]["trialsSucceeded"] == 3
    assert {run.job: run.output for run in kubelet.runs()[3:]} == {name: [f"loss={x}"] for x, name in names.items()}
    assert {x: trial["metadata"]["name"] for x, trial in trial_objects(kube, study).items()} == names
    assert [(trial["objective"], trial["runs"]) for trial in manager.trials(*key_of(study))] == [(1, 2), (2, 2), (3, 2)]
    manager.verify()


def test_a_quota_is_a_stated_blocker_until_it_is_lifted(kube, namespace, manage, kubelet):
    manager = manage(kinds=("experiments",))
    quota = kube.create(resource("ResourceQuota", "none", namespace, spec={"hard": {"count/jobs.batch": "0"}}))
    eventually(lambda: kube.get(quota)["status"].get("used"))
    study = kube.create(experiment(namespace, maxFailedTrialCount=0))
    blocked = manager.wait_study(*key_of(study), stuck=True)
    assert "exceeded quota" in blocked["message"]
    eventually(lambda: str(kube.get(study).get("status")), lambda status: "exceeded quota" in status)
    assert kube.items("Trial", namespace) == []

    kube.delete(quota)
    assert "exceeded quota" not in str(wait_end(kube, study)["status"])
    assert not manager.study(*key_of(study))["stuck"]
    assert [(trial["phase"], trial["runs"]) for trial in manager.trials(*key_of(study))] == [("Succeeded", 1)]


def test_a_kill_in_the_middle_loses_and_repeats_no_trial(kube, namespace, manage, kubelet):
    manager = manage(kinds=ALL_KINDS)
    kubelet.held = True
    counts = {"maxTrialCount": 4, "parallelTrialCount": 2}
    both = [
        kube.create(experiment(namespace, kind.lower(), job(*PRINT_LOSS), **counts)) for kind, job in TEMPLATES.items()
    ]
    kubelet.wait_running(4)
    drawn = [[(trial["name"], trial["parameters"]) for trial in manager.trials(*key_of(study))] for study in both]

    # These trials print their loss and end while nobody is watching.
    manager.kill()
    kubelet.held = False
    kubelet.wait_running(0)
    manager.start()
    # And this kill comes while the next ones are being made.
    eventually(lambda: manager.study(namespace, "trainjob")["counts"]["total"] > 2)
    manager.kill()
    manager.start()

    for study, before in zip(both, drawn, strict=True):
        assert wait_end(kube, study)["status"]["trialsSucceeded"] == 4
        trials = manager.trials(*key_of(study))
        assert [(trial["name"], trial["parameters"]) for trial in trials[:2]] == before
        assert sorted(outcomes(trials)) == [(x, "Succeeded", int(x)) for x in sorted(trial_objects(kube, study))]
    assert len({run.job for run in kubelet.runs()}) == len(kubelet.runs()) == 8
    manager.verify()


def test_a_trial_waits_for_the_output_of_a_pod_whose_news_is_late(kube, namespace, gateway, manage, kubelet):
    manager = manage(kinds=ALL_KINDS, gateway=gateway)
    gateway.holds = lambda request: request.is_watch and request.path.endswith("/pods")
    both = [
        kube.create(experiment(namespace, kind.lower(), job(*PRINT_LOSS), metadata=in_order(4)))
        for kind, job in TEMPLATES.items()
    ]
    for study in both:
        (trial,) = eventually(lambda study=study: trial_objects(kube, study)).values()
        manager.wait_job(*key_of(trial), phase="Succeeded")
    # After 15 s of silence the service looks for the pods itself, and must not take them for gone.
    time.sleep(17)
    gateway.recover()

    for study in both:
        eventually(lambda study=study: manager.study(*key_of(study))["finishedAt"])
        assert outcomes(manager.trials(*key_of(study))) == [("4", "Succeeded", 4)]
    assert len(kubelet.runs()) == 2
    manager.verify()
