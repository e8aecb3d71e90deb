"""What can be asked about a study that is over, and deleted."""

import json
from collections.abc import Callable, Iterator
from pathlib import Path

import pytest
from support.client import has_ended
from support.manifests import Manifest
from support.processes import Cli, eventually, moment
from support.service import Service
from support.studies import Studies, choices, column, csv_rows, experiment, in_order, optimization_job, span, values_of

ODD = ["=1+1", 'a,"b"\nc', "-5", "@home"]


@pytest.fixture(scope="module")
def studies(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Studies]:
    """Three studies in a log that no longer grows. `tune` is deleted, and its second trial failed."""
    service = Service(tmp_path_factory.mktemp("studied"))
    service.start()
    api, recorded = service.api, Studies(service.api)
    try:
        curve = "for step in $(seq 20); do echo step=$step loss=$((x + 20 - step)) recall=0.5; done; [ $x != 7 ]"
        recorded.run(experiment(curve, **in_order(30, 7, 4, 100, 9), objective={"additionalMetricNames": ["recall"]}))
        space = [span("noise", 0, 1), span("x", 0, 1), choices("colour", "red", "green")]
        wide = optimization_job(space=space, name="wide", trials=24, parallel=8, direction="maximize", seed=1)
        wide["metadata"]["labels"] = {"team": "vision"}
        recorded.run(wide)
        recorded.run(optimization_job("echo loss=-1", **in_order(*ODD), name="odd", parallel=4))
        for name in ("tune", "wide", "odd"):
            recorded.status(name)
        recorded.delete()
        for job in eventually(api.jobs, lambda jobs: all(map(has_ended, jobs))):
            api.settled(job["name"])
        yield recorded
    finally:
        service.close()


@pytest.fixture
def recorded(studies: Studies) -> Service:
    assert isinstance(studies.api.service, Service)
    return studies.api.service


def whole(studies: Studies) -> list[Manifest]:
    return [study | {"trials": studies.trials(study["name"])} for study in studies.listed()]


def test_a_deleted_study_keeps_its_trials_curves_and_output(studies: Studies) -> None:
    study, trials = studies.get(), studies.trials()
    assert (study["deleted"], study["phase"], study["best"]) == (True, "Succeeded", trials[2])
    assert values_of(trials) == ["30", "7", "4", "100", "9"]
    assert (trials[1]["phase"], trials[1]["reason"]) == ("Failed", "Error")
    for trial in trials:
        assert studies.get(f"/trials/{trial['name']}") == trial
        assert moment(trial["createdAt"]) <= moment(trial["startedAt"]) <= moment(trial["finishedAt"])
        assert trial["durationSeconds"] >= 0
        assert len(studies.api.curve(trial["name"], "loss", uid=trial["job"])) == 20
        assert studies.api.logs(trial["name"], uid=trial["job"]).count("\n") == 20
    studies.api.request("DELETE", studies.path(), status=404)


@pytest.mark.parametrize(
    ("query", "names"),
    [
        ({}, ["tune", "wide", "odd"]),
        ({"order": "newest"}, ["odd", "wide", "tune"]),
        ({"kind": "Experiment"}, ["tune"]),
        ({"deleted": "false"}, ["wide", "odd"]),
        ({"labelSelector": "team=vision"}, ["wide"]),
        ({"name": "odd", "phase": "Succeeded"}, ["odd"]),
        ({"search": "D"}, ["wide", "odd"]),
        ({"phase": "Running"}, []),
        ({"namespace": "elsewhere"}, []),
    ],
    ids=str,
)
def test_listing_studies(studies: Studies, query: dict[str, str], names: list[str]) -> None:
    assert column(studies.listed(**query), "name") == names


def test_studies_by_time_and_by_page(studies: Studies) -> None:
    everything = studies.listed()
    assert studies.listed(since=everything[1]["createdAt"], until=everything[2]["createdAt"]) == [everything[1]]
    page = studies.api.get("/api/v1/studies", limit=2)
    assert page["items"] + studies.listed(**{"continue": page["continue"]}) == everything


@pytest.mark.parametrize(
    ("query", "numbers"),
    [
        ({}, [1, 2, 3, 4, 5]),
        ({"order": "desc"}, [5, 4, 3, 2, 1]),
        ({"sort": "objective"}, [3, 5, 1, 4, 2]),
        ({"sort": "objective", "order": "desc"}, [4, 1, 5, 3, 2]),
        ({"sort": "parameters.x"}, [3, 2, 5, 1, 4]),
        ({"sort": "createdAt", "phase": "Succeeded"}, [1, 3, 4, 5]),
        ({"where": '{"objective": {"min": 9, "max": 100}}', "sort": "objective"}, [5, 1, 4]),
        ({"where": '{"parameters.x": ["4", "7", "30"], "number": {"min": 2}}'}, [2, 3]),
    ],
    ids=str,
)
def test_trials_sorted_in_pages_and_as_csv(studies: Studies, query: dict[str, str], numbers: list[int]) -> None:
    pages = [studies.get("/trials", limit=2, **query)]
    while pages[-1]["continue"]:
        pages.append(studies.get("/trials", limit=2, **query, **{"continue": pages[-1]["continue"]}))
    assert [trial["number"] for page in pages for trial in page["items"]] == numbers
    assert set(column(pages, "total")) == {len(numbers)}
    assert [int(row["number"]) for row in csv_rows(studies.csv(**query))] == numbers


def test_a_trial_is_found_by_part_of_its_name(studies: Studies) -> None:
    trial = studies.trials()[2]
    assert studies.trials(search=trial["name"][-7:].upper()) == [trial]


def test_other_orders(studies: Studies) -> None:
    for key, field in (("name", "name"), ("duration", "durationSeconds")):
        values = column(studies.trials("wide", sort=key), field)
        assert values == sorted(values)
    maximized = column(studies.trials("wide", sort="objective"), "objective")
    assert maximized == sorted(maximized, reverse=True)


@pytest.mark.parametrize(
    ("suffix", "query"),
    [
        ("/trials", {"sort": "luck"}),
        ("/trials", {"sort": "parameters.nothing"}),
        ("/trials", {"order": "up"}),
        ("/trials", {"phase": "Done"}),
        ("/trials", {"where": '{"luck": {"min": 1}}'}),
        ("/trials", {"where": '{"objective": 1}'}),
        ("/trials", {"limit": 0}),
        ("/trials", {"continue": "nonsense"}),
        ("/trials", {"format": "xml"}),
        ("/curves", {"points": 1}),
        ("/curves", {"trials": ",".join(f"trial-{number}" for number in range(101))}),
        ("", {"at": "yesterday"}),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_query_names_its_parameter(studies: Studies, suffix: str, query: dict[str, str]) -> None:
    assert next(iter(query)) in studies.get(suffix, status=400, **query)["message"]


def test_csv(studies: Studies) -> None:
    text = studies.csv()
    assert text.splitlines()[0] == (
        "number,name,phase,reason,objective,parameters.x,metrics.loss,metrics.recall,"
        "runs,createdAt,startedAt,finishedAt,durationSeconds,message"
    )
    assert column(csv_rows(text), "objective") == ["30.0", "", "4.0", "100.0", "9.0"]
    assert studies.api.request("GET", studies.path(), params={"format": "csv"}).text == text
    assert len(csv_rows(studies.csv(limit=2))) == 2


def test_csv_is_quoted_and_holds_no_formula(studies: Studies) -> None:
    rows = csv_rows(studies.csv("odd"))
    assert column(rows, "parameters.x") == ["'=1+1", 'a,"b"\nc', "-5", "'@home"]
    assert column(rows, "objective") == ["-1.0"] * 4


def test_importance_finds_the_parameter_that_matters(studies: Studies) -> None:
    answer = studies.get("/importance", "wide")
    shares = column(answer["items"], "importance")
    assert (answer["trials"], answer["items"][0]["name"], len(shares)) == (24, "x", 3)
    assert shares == sorted(shares, reverse=True)
    assert shares[0] > 0.7
    assert sum(shares) == pytest.approx(1)


def test_curves_of_several_trials(studies: Studies) -> None:
    names = column(studies.trials(), "name")
    everything = studies.get("/curves")["series"]
    assert sorted((series["trial"], series["name"], len(series["points"])) for series in everything) == sorted(
        (name, "loss", 20) for name in names
    )
    chosen = studies.get("/curves", metric="recall", trials=",".join(names[:2]), points=4)["series"]
    assert sorted(column(chosen, "trial")) == sorted(names[:2])
    for series in chosen:
        steps = column(series["points"], "step")
        assert (series["name"], series["total"], steps[0], steps[-1]) == ("recall", 20, 1, 20)
        assert len(steps) <= 4


def test_a_study_as_it_was(studies: Studies) -> None:
    timeline = studies.get("/timeline")["items"]
    assert (timeline[0]["reason"], timeline[-1]["reason"]) == ("Created", "Deleted")
    views = [studies.get(at=item["position"]) for item in timeline]
    assert (views[0]["phase"], views[0]["counts"]["total"]) == ("Pending", 0)
    assert list(dict.fromkeys(view["best"] and view["best"]["objective"] for view in views)) == [None, 30, 4]
    assert studies.get(at=timeline[-1]["time"])["deleted"]
    assert studies.get("/timeline", at=timeline[0]["position"])["items"] == timeline[:1]


def test_replay_gives_what_is_served(studies: Studies, recorded: Service, cli: Cli) -> None:
    export = recorded.export()
    assert json.loads(cli("replay", "-", stdin=export).stdout) == {
        "jobs": studies.api.jobs(),
        "studies": whole(studies),
    }
    for item in studies.get("/timeline")["items"]:
        then = json.loads(cli("replay", "-", "--until", item["position"], stdin=export).stdout)["studies"][0]
        assert len(then.pop("trials")) == then["counts"]["total"]
        assert then == studies.get(at=item["position"])


def test_a_studys_stream_is_enough_to_replay_it(studies: Studies, recorded: Service, cli: Cli) -> None:
    export = recorded.export("--stream", studies.get()["uid"])
    assert json.loads(cli("replay", "-", stdin=export).stdout)["studies"] == whole(studies)[:1]


def test_an_import_has_the_same_studies(
    studies: Studies, recorded: Service, cli: Cli, serve: Callable[..., Service], tmp_path: Path
) -> None:
    cli("import", "--store", tmp_path / "copy.db", stdin=recorded.export())
    copy = serve(store=tmp_path / "copy.db")
    copy.verify()
    assert whole(Studies(copy.api)) == whole(studies)
    for suffix in ("/timeline", "/curves", "/importance", "/desired"):
        assert Studies(copy.api).get(suffix, "wide") == studies.get(suffix, "wide")


def test_a_restart_changes_nothing_and_writes_nothing(studies: Studies, recorded: Service) -> None:
    export, before = recorded.export(), whole(studies)
    recorded.restart()
    assert whole(studies) == before
    assert recorded.export() == export
    recorded.verify()


def test_a_name_can_be_used_again(service: Service) -> None:
    studies = Studies(service.api)
    earlier = studies.run(experiment(**in_order(1)))
    studies.delete()
    later = studies.run(optimization_job(**in_order(2)))

    assert column(studies.listed(name="tune"), "uid") == [earlier["uid"], later["uid"]]
    assert (values_of(studies.trials(uid=earlier["uid"])), values_of(studies.trials())) == (["1"], ["2"])
    service.api.request("DELETE", studies.path(), params={"uid": earlier["uid"]}, status=404)
    assert not studies.get()["deleted"]
