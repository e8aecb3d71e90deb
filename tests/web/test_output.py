"""The output of the attempt, pod and rank that the fields name."""

import re
import shutil
from contextlib import closing
from pathlib import Path

from e2e.support.client import Client
from e2e.support.manifests import FOREVER, env, job, replicated_job, runtime, until_exists, with_job
from e2e.support.processes import tools
from e2e.support.service import Service
from playwright.sync_api import Locator, Page, Route, expect

from .browser import Watch, cells, choose, open_tab, region, rows, visit


def lines(page: Page) -> Locator:
    return page.get_by_label("Lines", exact=True)


def field(page: Page, name: str) -> Locator:
    return page.get_by_role("combobox", name=name, exact=True)


def crash_once(api: Client, mark: Path) -> list[str]:
    """Gives the pod of each attempt."""
    script = f"[ -e {mark} ] && echo recovered && exit; touch {mark}; echo crash; exit 1"
    done = api.run(*with_job(runtime(replicated_job("node", script), failurePolicy={"maxRestarts": 1})))
    return [pod["name"] for pod in done["pods"]]


def test_another_attempt_shows_its_own_pod(page: Page, api: Client, tmp_path: Path) -> None:
    first, second = crash_once(api, tmp_path / "mark")
    visit(page, api.service, f"/jobs/{api.namespace}/train")
    rows(page, "Pods").get_by_role("link", name=first).click()
    expect(lines(page)).to_have_text("crash")
    expect(field(page, "Attempt")).to_have_value("1")

    choose(page, "Attempt", "2")
    expect(lines(page)).to_have_text("recovered")
    expect(field(page, "Pod")).to_have_value(second)
    choose(page, "Attempt", "1")
    expect(lines(page)).to_have_text("crash")
    choose(page, "Attempt", "Last")
    expect(lines(page)).to_have_text("recovered")


def test_old_output_does_not_stand_in_while_another_attempt_loads(page: Page, api: Client, tmp_path: Path) -> None:
    crash_once(api, tmp_path / "mark")
    visit(page, api.service, f"/jobs/{api.namespace}/train?tab=output&attempt=1")
    expect(lines(page)).to_have_text("crash")
    held: list[Route] = []
    page.route(re.compile("/logs.*attempt=2"), lambda route: held.append(route))
    with page.expect_request(re.compile("/logs.*attempt=2")):
        choose(page, "Attempt", "2")
    expect(region(page, "Output")).to_contain_text("Loading")
    expect(lines(page)).to_have_count(0)
    page.unroute_all()
    expect(lines(page)).to_have_text("recovered")


def test_the_newest_line_is_last_whichever_pod_printed_it(page: Page, api: Client, tmp_path: Path) -> None:
    rank_0 = f"{until_exists(tmp_path / 'go')}; echo newest"
    api.apply(job("train", f"if [ $JOB_COMPLETION_INDEX = 0 ]; then {rank_0}; else echo up; fi; {FOREVER}", numNodes=2))
    api.printed("train", "up")
    visit(page, api.service, f"/jobs/{api.namespace}/train?tab=output")
    expect(lines(page)).to_contain_text("] up")
    (tmp_path / "go").touch()
    expect(lines(page)).to_have_text(re.compile(r"^\[train-node-0-1\S*\] up\s\[train-node-0-0\S*\] newest\s$"))


def test_a_rank_is_a_process(page: Page, api: Client, tmp_path: Path) -> None:
    program = tmp_path / "train.py"
    program.write_text(
        "import os, pathlib, time\n"
        "rank, mark = os.environ['RANK'], pathlib.Path(__file__ + '.up')\n"
        "print('hello from', rank, flush=True)\n"
        "if rank == '0':\n"
        "    mark.touch()\n"
        "while rank == '0' or not mark.exists():\n"
        "    time.sleep(0.05)\n"
        "{}['label']\n"
    )
    command = [str(tools("torch") / "torchrun"), str(program)]
    training = job("train", command, runtime="torch-distributed", numProcPerNode=2, env=env(OMP_NUM_THREADS="1"))
    api.run(training, phase="Failed")
    visit(page, api.service, f"/jobs/{api.namespace}/train")
    expect(region(page, "Reason")).to_contain_text("(rank 1 on local)")
    expect(cells(page, "Pods", 2)).to_have_text(["0\N{EN DASH}1"])

    region(page, "Reason").get_by_role("link").click()
    expect(field(page, "Rank")).to_have_value("1")
    expect(lines(page)).to_contain_text("hello from 1")
    expect(lines(page)).not_to_contain_text("hello from 0")
    choose(page, "Rank", "0")
    expect(lines(page)).to_contain_text("hello from 0")
    expect(lines(page)).not_to_contain_text("hello from 1")


def test_output_that_is_gone_is_not_passed_off_as_none(page: Page, watch: Watch, tmp_path: Path) -> None:
    watch.expected_statuses = {410}
    service = Service(tmp_path, "--data-dir", tmp_path / "data")
    service.start()
    with closing(service), closing(page):
        service.api.run(job("train", "echo words"))
        service.api.settled("train")
        service.stop()
        shutil.rmtree(tmp_path / "data")
        service.start()
        visit(page, service, "/jobs/default/train")
        open_tab(page, "Output")
        expect(region(page, "Output").get_by_role("alert")).to_contain_text("No longer kept: ")
