"""A real Prometheus scrapes a service as two replicas while jobs and studies run, and answers the dashboards."""

import json
from collections.abc import Iterator
from pathlib import Path

import pytest
import yaml
from support.client import Client
from support.grafana import PAGES, Viewer, metric_names, panels
from support.manifests import FOREVER, env, job, replicated_job, runtime, until_exists, with_job
from support.processes import eventually
from support.prometheus import PREFIX, RULES, Prometheus, scrape, scraping
from support.recovery import ATTEMPT, recovering
from support.scripted_log import served
from support.service import Service
from support.setbacks import setbacks
from support.studies import Studies, choices, experiment, train_job

TEAM = {"team": "vision"}
GPUS = {"limits": {"nvidia.com/gpu": 2}}
NO_SECRET = env(A={"secretKeyRef": {"name": "absent", "key": "a"}})


def run_jobs(api: Client, wave: int) -> None:
    """Counters are seen to grow only after their first scrape."""
    api.run(job(f"good-{wave}", "true", labels=TEAM, resourcesPerNode=GPUS))
    api.run(job(f"bad-{wave}", "false", labels=TEAM, resourcesPerNode=GPUS), phase="Failed")


def start_lasting_jobs(api: Client, directory: Path) -> None:
    """`train` restarts once when told to, reports, and stalls. `locked` lacks a Secret."""
    crash = f"{until_exists(directory / 'crash')}; touch {directory}/ran; exit 1"
    reports = "echo step=1/4 loss=2; echo step=2/4 loss=0.5 accuracy=0.9"
    script = f"[ -e {directory}/ran ] || {{ {crash}; }}; {reports}; {FOREVER}"
    restarting = runtime(replicated_job(script=script), failurePolicy={"maxRestarts": 1})
    api.apply(*with_job(restarting, labels=TEAM, resourcesPerNode=GPUS))
    api.apply(job("locked", "true", labels=TEAM, env=NO_SECRET))
    api.running("train")


def start_recovering_jobs(api: Client, directory: Path) -> None:
    """`long` recovers three times when told to, and diverges. `wrong` fails for good. A node is in quarantine."""
    save = f"echo step={ATTEMPT} loss=1; echo Checkpoint saved at /runs/step-{ATTEMPT}"
    crash = f"{until_exists(directory / 'crash')}; echo uncorrectable ECC error; exit 1"
    script = f"{save}; [ {ATTEMPT} = 4 ] || {{ {crash}; }}; echo step=5 loss=nan; {FOREVER}"
    api.apply(recovering(job("long", script), stall_after=0))
    api.run(recovering(job("wrong", "false")), phase="Failed")
    api.request("PUT", "/api/v1/nodes/gpu-7/quarantine")


def start_studies(api: Client) -> None:
    """`tune` has three trials done and one running. `blocked` lacks a Secret."""
    first = json.dumps([{"x": x, "optimizer": "adam"} for x in "3129"])
    space = [choices("x", 1, 2, 3, 9, type="discrete"), choices("optimizer", "adam", "sgd")]
    script = f"[ $x = 9 ] && {FOREVER}; echo loss=$x"
    api.apply(experiment(script, space, trials=4, first_trials=first, template={"retain": True}))
    api.apply(experiment(train_job("echo ${trialParameters.x}", env=NO_SECRET), name="blocked"))
    Studies(api).until(lambda study: (study["counts"]["succeeded"], study["counts"]["running"]) == (3, 1))
    Studies(api).until(lambda study: study["stuck"], "blocked")


@pytest.fixture(scope="module")
def prometheus(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Prometheus]:
    directory = tmp_path_factory.mktemp("dashboards")
    service = Service(directory, "--cpus", 8, "--stall-after", "1s", "--metric-label", "team")
    service.start()
    try:
        with scraping(service.url, service.token, directory, honor_labels=True) as prometheus:
            jobs, language = Client(service, "vision"), Client(service, "language")
            run_jobs(jobs, 1)
            start_lasting_jobs(jobs, directory)
            start_recovering_jobs(language, directory)
            start_studies(Client(service, "tuning"))
            prometheus.await_scrape()
            (directory / "crash").touch()
            run_jobs(jobs, 2)
            jobs.until("train", lambda view: view["reason"] == "Stalled")
            language.until("long", lambda view: view["progress"]["diverged"])
            prometheus.await_scrape()
            yield prometheus
    finally:
        service.close()


@pytest.mark.parametrize(
    ("page", "selections"),
    [
        ("fleet", [{}]),
        # Only a trial's job has a study to link to.
        ("job", [{"namespace": "vision", "name": "train"}, {"namespace": "tuning"}]),
        # No study is both stuck and making progress.
        ("study", [{"namespace": "tuning", "study": "tune"}, {"namespace": "tuning", "study": "blocked"}]),
        ("recovery", [{}]),
        ("service", [{}]),
        ("service", [{"namespace": "system", "instance": "replica-b"}]),
    ],
)
def test_every_query_returns_data(prometheus: Prometheus, page: str, selections: list[dict[str, str]]) -> None:
    viewers = [Viewer(prometheus, page, **chosen) for chosen in selections]
    eventually(lambda: set.intersection(*(viewer.empty() for viewer in viewers)), lambda empty: not empty)


def test_every_metric_that_is_named_exists(prometheus: Prometheus, tmp_path: Path) -> None:
    """A misspelt name on one side of an `or`, or in a rule, would go unnoticed otherwise."""
    queries = [target for page in PAGES for panel in panels(page, cluster=False) for target in panel["targets"]]
    queries += [rule for group in yaml.safe_load(RULES.read_text())["groups"] for rule in group["rules"]]
    named = {name for query in queries for name in metric_names(query["expr"])}
    # A job takes ten minutes to count as slow.
    with served(setbacks(), tmp_path) as service:
        scripted = {PREFIX + sample.name for sample in scrape(service.api).find("job_slow")}
    assert named - scripted - set(prometheus.label_values('{job="trainledger"}', "__name__")) == set()


def shows(viewer: Viewer, title: str, expected: list[tuple[object, ...]], *labels: str) -> None:
    """Waits, since on a busy machine a scrape can time out."""
    eventually(lambda: viewer.shown(title, *labels), lambda shown: shown == expected)


def test_the_fleet_counts_each_job_once(prometheus: Prometheus) -> None:
    everywhere, vision = Viewer(prometheus, "fleet"), Viewer(prometheus, "fleet", namespace="vision")
    assert everywhere.offered == {"namespace": ["language", "tuning", "vision"]}
    for title, number in {"Running": 3, "Pending": 2, "Stuck": 3, "GPUs held": 2}.items():
        shows(everywhere, title, [(number,)])
    for title in ("Running", "Pending", "Succeeded in this range", "Failed in this range"):
        shows(vision, title, [(1,)])
    shows(vision, "Restarts in the hour before", [(1,)])
    shows(
        vision, "Stuck jobs", [("locked", "CreateContainerConfigError", 1), ("train", "Stalled", 1)], "name", "reason"
    )
    shows(vision, "Progress", [("train", 0.5)], "name")
    shows(everywhere, "Best objectives", [("tune", 1)], "study")


def test_a_job_and_a_study_show_their_own_figures(prometheus: Prometheus) -> None:
    train = Viewer(prometheus, "job", namespace="vision", name="train")
    shows(train, "Phase", [("Running", 1)], "phase")
    shows(train, "Restarts", [(1,)])
    shows(train, "$metric", [("accuracy", 0.9), ("loss", 0.5)], "metric")
    tune = Viewer(prometheus, "study", namespace="tuning", study="tune")
    shows(tune, "Succeeded", [(3,)])
    shows(tune, "Trials", [("Succeeded", 1), ("Succeeded", 2), ("Succeeded", 3)], "phase")
    shows(tune, "Numbers", [("x", 1), ("x", 2), ("x", 3), ("x", 9)], "parameter")
    shows(tune, "Other values", [("optimizer", "adam", 1)] * 4, "parameter", "value")

    # A trial's link leads to a job, whose link leads back.
    for trial, _ in tune.shown("Trials", "trial"):
        shows(Viewer(prometheus, "job", namespace="tuning", name=trial), "About", [("tune", 1)], "study")


def test_recoveries_and_quarantines_count_once(prometheus: Prometheus) -> None:
    language = Viewer(prometheus, "recovery", namespace="language")
    shows(language, "Recoveries in this range", [(3,)])
    shows(language, "Recoveries in the hour before", [("long", 3)], "name")
    shows(language, "Slow and diverged jobs", [("long", "diverged", 1)], "name", "flag")
    shows(language, "Nodes in quarantine", [(1,)])
    shows(language, "Quarantines", [("gpu-7", "operator", 1)], "node", "by")
    ((goodput,),) = language.shown("Goodput")
    assert 0 < goodput < 1


def test_the_rules_find_what_is_wrong_and_keep_the_team(prometheus: Prometheus) -> None:
    def alerts() -> list[tuple[str, ...]]:
        found = (alert["labels"] for alert in prometheus.get("alerts")["alerts"])
        about_jobs = (labels for labels in found if labels.get("namespace") in ("vision", "tuning", "language"))
        return sorted((labels["alertname"], labels["namespace"], labels.get("label_team", "")) for labels in about_jobs)

    expected = [
        ("TrainledgerJobDiverged", "language", ""),
        ("TrainledgerJobNotRecovered", "language", ""),
        ("TrainledgerJobRecoveringOften", "language", ""),
        ("TrainledgerJobStalled", "vision", "vision"),
        ("TrainledgerJobStuck", "tuning", ""),
        ("TrainledgerJobStuck", "vision", "vision"),
        ("TrainledgerStudyStuck", "tuning", ""),
    ]
    eventually(alerts, lambda found: found == expected)
    assert {rule["health"] for group in prometheus.get("rules")["groups"] for rule in group["rules"]} == {"ok"}
