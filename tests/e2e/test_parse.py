"""What a trainer's output gives, by `trainledger parse` and as a job's: curves, values and the cause of a failure."""

import json
import shlex
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import pytest
from support.client import Client, View
from support.manifests import Manifest, job, until_exists
from support.processes import ROOT, Cli, eventually
from support.service import Service

# Optional, beside the checkout: output in the formats of real tools, each file with its expected result.
SAMPLES = ROOT.parent / "shared/output"
LOGS = sorted(SAMPLES.glob("logs/*.log"))
FAILURES = sorted(SAMPLES.glob("failures/*.log"))
needs_samples = pytest.mark.skipif(not SAMPLES.is_dir(), reason="../shared/output is absent")

PATTERNS = "trainledger/metric-patterns"

Points = list[tuple[int | None, str]]

TRAINING = """\
Using seed: 7
step 10/40 | loss: 0.91 | lr: 3e-4
step 20/40 | loss: 0.64 | lr: 2e-4
step 30/40 | loss: 0.52 | lr: 1e-4
"""
LOSS: Points = [(10, "0.91"), (20, "0.64"), (30, "0.52")]

# Nothing but a pattern can tell what these numbers are.
CRYPTIC = "@5~0.75~\n@6~0.25~\n"
CRYPTIC_PATTERN = r"@(?P<step>\d+)~(?P<drift>[^~]+)~"
DRIFT: Points = [(5, "0.75"), (6, "0.25")]

BAD_PATTERNS = [(r"(?P<loss>\S+", "missing )"), (r"loss \S+", "group"), (r"loss (\S+)", "group")]


def traceback(exception: str) -> str:
    return f"""\
Traceback (most recent call last):
  File "/app/fit.py", line 31, in <module>
    fit(model)
  File "/usr/lib/python3/site-packages/library/loop.py", line 804, in fit
    advance()
{exception}
"""


def saved(directory: Path, text: str) -> Path:
    path = directory / "output.log"
    path.write_text(text)
    return path


def parse(cli: Cli, file: Path | str, *arguments: object, stdin: str = "") -> View:
    result: View = json.loads(cli("parse", file, "-o", "json", *arguments, stdin=stdin).stdout)
    return result


def points_of(curve: View) -> Points:
    return [(point["step"], point["value"]) for point in curve["points"]]


def by_name(curves: list[View]) -> dict[str, Points]:
    named = {curve["name"]: points_of(curve) for curve in curves}
    assert len(named) == len(curves), f"a name has several curves: {curves}"
    return named


def curves_of_job(api: Client, name: str) -> list[View]:
    all_series = api.get(api.path(name, "/metrics"))["series"]
    return [series for series in all_series if len(series["points"]) > 1 and series["name"] != "progressPercentage"]


def printing(name: str, file: Path, exit_code: int = 0) -> Manifest:
    return job(name, f"cat {shlex.quote(str(file))}; exit {exit_code}")


def with_patterns(manifest: Manifest, *patterns: str) -> Manifest:
    manifest["metadata"]["annotations"] = {PATTERNS: "".join(f"{pattern}\n" for pattern in patterns)}
    return manifest


def expected(sample: Path) -> Any:
    return json.loads(sample.with_suffix(".expected.json").read_text())


def ends_in(name: str, ending: str) -> bool:
    return name.endswith(ending) and not name.removesuffix(ending)[-1:].isalnum()


def curve_misses(result: View, wanted: View) -> Iterator[str]:
    """How a result of `parse` differs from a sample's expected one."""
    curves = [(curve["name"], points_of(curve)) for curve in result["curves"]]
    singles: list[tuple[str, Points]] = [(name, [(None, value)]) for name, value in result["values"].items()]
    for index, (name, numbers) in enumerate(wanted["curves"].items()):
        near = [(found, points) for found, points in curves + singles if ends_in(found, name)]
        right = [points for _, points in near if [float(value) for _, value in points] == numbers]
        if not right:
            got = [(found, [value for _, value in points]) for found, points in near]
            yield f"{name}: got {got or f'only {[found for found, _ in curves]}'}, wanted {numbers}"
        elif index == 0:
            # Where a line has no step of its own, one may be taken from another line.
            steps = [step for step, _ in right[0]]
            if any(want not in (None, step) for step, want in zip(steps, wanted["steps"], strict=True)):
                yield f"steps of {name}: got {steps}, wanted {wanted['steps']}"
    for name, points in curves:
        if any(name == noise or name.endswith(f" {noise}") for noise in wanted["absent"]):
            yield f"{name}: got {points}, wanted no curve"


def failure_misses(message: str, failure_class: str, wanted: View) -> Iterator[str]:
    if wanted["quote"] not in message or len(message.splitlines()) != 1:
        yield f"message: got {message!r}, wanted one line with {wanted['quote']!r}"
    if failure_class not in wanted["class"]:
        yield f"class: got {failure_class}, wanted one of {wanted['class']}"


@needs_samples
def test_the_samples_are_found() -> None:
    assert LOGS
    assert FAILURES


@needs_samples
@pytest.mark.parametrize("sample", LOGS, ids=[sample.stem for sample in LOGS])
def test_a_sample_gives_its_curves(cli: Cli, sample: Path) -> None:
    result = parse(cli, sample)
    assert list(curve_misses(result, expected(sample))) == []
    assert all(len(curve["points"]) > 1 for curve in result["curves"])
    assert "failure" not in result


@needs_samples
def test_a_job_that_dies_as_a_sample_did_names_the_cause(api: Client) -> None:
    api.apply(*(printing(sample.stem, sample, expected(sample)["exit"]) for sample in FAILURES))
    misses = []
    for sample in FAILURES:
        api.ended(sample.stem, "Failed")
        view = api.settled(sample.stem)
        found = failure_misses(view["message"], view["failure"]["class"], expected(sample))
        misses += [f"{sample.stem}: {miss}" for miss in found]
    assert not misses, "\n".join(misses)


def assert_jobs_agree_with_parse(api: Client, cli: Cli) -> None:
    def listed(curves: list[View]) -> list[tuple[str, Points]]:
        return sorted(((curve["name"], points_of(curve)) for curve in curves), key=str)

    misses = []
    for sample in LOGS:
        api.ended(sample.stem)
        api.settled(sample.stem)
        served, parsed = listed(curves_of_job(api, sample.stem)), listed(parse(cli, sample)["curves"])
        if served != parsed:
            misses += [f"{sample.stem}: only the job has {curve}" for curve in served if curve not in parsed]
            misses += [f"{sample.stem}: only parse has {curve}" for curve in parsed if curve not in served]
            misses.append(f"{sample.stem}: {len(served)} curves of the job, and {len(parsed)} of parse")
    assert not misses, "\n".join(misses)


@needs_samples
def test_a_job_has_the_curves_that_parse_shows(api: Client, cli: Cli) -> None:
    api.apply(*(printing(sample.stem, sample) for sample in LOGS))
    assert_jobs_agree_with_parse(api, cli)


@needs_samples
def test_a_restart_in_the_middle_of_the_output_changes_no_curve(
    serve: Callable[..., Service], cli: Cli, tmp_path: Path
) -> None:
    service = serve("--cpus", 64)
    api, restarted = service.api, tmp_path / "restarted"
    begun = []
    for sample in LOGS:
        output = sample.read_bytes()
        # Most samples spend their first half on start-up. The cut falls anywhere in a line.
        cut = len(output) * 3 // 4
        head, rest, lines = (tmp_path / f"{sample.stem}.{part}" for part in ("head", "rest", "lines"))
        head.write_bytes(output[:cut])
        rest.write_bytes(output[cut:])
        lines.write_bytes(output[: output.rfind(b"\n", 0, cut) + 1])
        if parse(cli, lines)["curves"]:
            begun.append(sample.stem)
        api.apply(job(sample.stem, f"cat {head}; {until_exists(restarted)}; cat {rest}"))
    assert begun
    for sample in LOGS:
        api.running(sample.stem)
    eventually(lambda: [name for name in begun if not api.job(name)["progress"]["samples"]], lambda unread: not unread)

    service.restart()
    restarted.touch()
    assert_jobs_agree_with_parse(api, cli)
    service.verify()


def test_json_has_curves_values_and_progress(cli: Cli, tmp_path: Path) -> None:
    result = parse(cli, saved(tmp_path, TRAINING + "accuracy: 0.875\n"))
    curves = by_name(result["curves"])
    assert curves.keys() == {"loss", "lr"}
    assert curves["loss"] == LOSS
    assert [float(value) for _, value in curves["lr"]] == [3e-4, 2e-4, 1e-4]
    assert all(curve.keys() == {"name", "points"} for curve in result["curves"])
    assert result["values"]["accuracy"] == "0.875"
    assert (result["step"], result["percentage"]) == (30, 75)
    assert "failure" not in result


def test_the_table_shows_curves_values_and_the_cause(cli: Cli, tmp_path: Path) -> None:
    done = cli("parse", saved(tmp_path, TRAINING + "accuracy: 0.875\n" + traceback("KeyError: 'mask'")))
    lines = done.stdout.splitlines()
    assert any("loss" in line and "0.52" in line for line in lines), done.stdout
    assert any("accuracy" in line and "0.875" in line for line in lines), done.stdout
    assert "KeyError: 'mask'" in done.stdout
    assert done.stderr == ""


def test_a_dash_reads_standard_input(cli: Cli, tmp_path: Path) -> None:
    assert parse(cli, "-", stdin=TRAINING) == parse(cli, saved(tmp_path, TRAINING))


@pytest.mark.parametrize("text", [TRAINING.rstrip(), TRAINING.replace("\n", "\r\n"), TRAINING.replace("\n", "\r")])
def test_line_endings_change_no_curve(cli: Cli, text: str) -> None:
    assert by_name(parse(cli, "-", stdin=text)["curves"])["loss"] == LOSS


def test_an_empty_file_gives_nothing(cli: Cli, tmp_path: Path) -> None:
    empty = saved(tmp_path, "")
    assert parse(cli, empty) == {"curves": [], "values": {}, "step": None, "percentage": None}
    done = cli("parse", empty)
    assert (done.stdout + done.stderr).strip()


def test_what_cannot_be_read_is_named(cli: Cli, tmp_path: Path) -> None:
    for path, cause in ((tmp_path / "missing.log", "no such file"), (tmp_path, "directory")):
        done = cli("parse", path, status=2)
        assert str(path) in done.stderr
        assert cause in done.stderr.lower()
        assert done.stdout == ""


def test_each_marked_rank_has_its_own_curve(cli: Cli) -> None:
    text = "".join(f"[rank{rank}]: step={step} loss={step}.{rank + 1}\n" for step in (1, 2) for rank in (0, 1))
    curves = parse(cli, "-", stdin=text)["curves"]
    assert sorted((curve["rank"], curve["name"], points_of(curve)) for curve in curves) == [
        (0, "loss", [(1, "1.1"), (2, "2.1")]),
        (1, "loss", [(1, "1.2"), (2, "2.2")]),
    ]


def test_validation_under_a_training_name_is_another_curve(cli: Cli) -> None:
    text = "step 1 loss: 0.9\nValidation: loss: 0.95\nstep 2 loss: 0.7\nValidation: loss: 0.85\n"
    curves = by_name(parse(cli, "-", stdin=text)["curves"])
    assert {name: [value for _, value in points] for name, points in curves.items()} == {
        "loss": ["0.9", "0.7"],
        "val loss": ["0.95", "0.85"],
    }


def test_a_traceback_gives_a_failure_and_no_numbers(cli: Cli) -> None:
    result = parse(cli, "-", stdin=TRAINING + traceback("ValueError: loss: 99.5 is too high"))
    failure = result.pop("failure")
    assert result == parse(cli, "-", stdin=TRAINING)
    assert "ValueError: loss: 99.5 is too high" in failure["cause"]
    assert "fit.py" in failure["cause"]
    assert "31" in failure["cause"]
    assert "loop.py" not in failure["cause"]
    assert failure["class"] == "code"


@pytest.mark.parametrize(("exit_code", "failure_class"), [(3, "code"), (137, "unknown")])
def test_an_exit_code_gives_a_class_without_a_traceback(cli: Cli, exit_code: int, failure_class: str) -> None:
    assert parse(cli, "-", "--exit-code", exit_code, stdin=TRAINING)["failure"]["class"] == failure_class


def test_a_known_death_has_a_pattern_and_a_hint(cli: Cli) -> None:
    failure = parse(cli, "-", stdin=traceback("torch.OutOfMemoryError: CUDA out of memory."))["failure"]
    assert failure["pattern"]
    assert failure["hint"]


def test_named_groups_give_the_names_and_the_step(cli: Cli) -> None:
    assert parse(cli, "-", stdin=CRYPTIC)["curves"] == []
    assert by_name(parse(cli, "-", "--pattern", CRYPTIC_PATTERN, stdin=CRYPTIC)["curves"]) == {"drift": DRIFT}


def test_two_unnamed_groups_give_a_name_and_a_value(cli: Cli) -> None:
    text = "0.5<<gain\nspin~1.5\ntilt~7\n0.25<<gain\nspin~2.5\n"
    result = parse(cli, "-", "--pattern", r"(\w+)~(\S+)", "--pattern", r"(?P<gain>\S+)<<gain", stdin=text)
    assert by_name(result["curves"]) == {
        "spin": [(None, "1.5"), (None, "2.5")],
        "gain": [(None, "0.5"), (None, "0.25")],
    }
    assert result["values"] == {"tilt": "7"}


@pytest.mark.parametrize(("pattern", "cause"), BAD_PATTERNS)
def test_a_bad_pattern_is_refused_with_its_cause(cli: Cli, pattern: str, cause: str) -> None:
    done = cli("parse", "-", "--pattern", pattern, stdin=TRAINING, status=2)
    assert cause in done.stderr
    assert done.stdout == ""


def test_a_job_names_its_patterns_in_an_annotation(api: Client, tmp_path: Path) -> None:
    output = saved(tmp_path, CRYPTIC + "spin^1.5\nspin^2.5\n")
    api.run(printing("without", output))
    api.run(with_patterns(printing("with", output), CRYPTIC_PATTERN, r"(\w+)\^(\S+)"))
    for name in ("without", "with"):
        api.settled(name)
    curves = by_name(curves_of_job(api, "with"))
    assert curves["drift"] == DRIFT
    assert [value for _, value in curves["spin"]] == ["1.5", "2.5"]
    assert "drift" not in by_name(curves_of_job(api, "without"))


@pytest.mark.parametrize(("pattern", "cause"), BAD_PATTERNS)
def test_a_job_with_a_bad_pattern_is_refused(api: Client, pattern: str, cause: str) -> None:
    refusal = json.dumps(api.apply(with_patterns(job("train", "true"), CRYPTIC_PATTERN, pattern), status=422))
    assert PATTERNS in refusal
    assert cause in refusal
    assert api.jobs() == []


def everything_served(api: Client, name: str) -> dict[str, str]:
    paths = [api.path(name, suffix) for suffix in ("", "/timeline", "/desired", "/metrics", "/logs")]
    paths += ["/api/v1/jobs", "/api/v1/nodes", "/metrics"]
    return {path: api.request("GET", path).text for path in paths} | {
        "events": json.dumps(api.events()),
        "describe": api.cli("describe", name).stdout,
        "get": api.cli("get", "jobs").stdout,
    }


def places_with(text: str, places: dict[str, str]) -> list[str]:
    return [place for place, content in places.items() if text in content]


def test_the_message_the_cause_and_the_hint_are_masked(serve: Callable[..., Service], tmp_path: Path) -> None:
    patterns = tmp_path / "patterns.yaml"
    refused = {
        "name": "refused",
        "class": "code",
        "pattern": "was refused",
        "hint": "Try HF_TOKEN=hidden-hint instead.",
    }
    patterns.write_text(json.dumps([refused]))
    api = serve("--failure-patterns", patterns).api
    output = saved(tmp_path, traceback("PermissionError: HF_TOKEN=hidden-cause was refused"))
    api.run(printing("train", output, 1), phase="Failed")

    view = api.settled("train")
    assert "PermissionError: HF_TOKEN=*** was refused" in view["failure"]["cause"]
    assert view["message"].endswith(view["failure"]["cause"])
    assert view["failure"]["hint"] == "Try HF_TOKEN=*** instead."
    assert places_with("hidden-", everything_served(api, "train")) == []


def test_erasing_the_output_erases_the_cause(service: Service, tmp_path: Path) -> None:
    api, canary = service.api, "canary-of-the-cause"
    api.run(printing("train", saved(tmp_path, traceback(f"LookupError: {canary}")), 1), phase="Failed")
    before = api.settled("train")
    assert canary in before["message"]
    assert canary in before["failure"]["cause"]
    assert canary in service.export()

    api.cli("logs", "train", "--erase")
    for _ in ("as it runs", "after a restart"):
        earlier = json.dumps(api.job("train", at=before["position"]))
        places = everything_served(api, "train") | {"an earlier view": earlier, "export": service.export()}
        assert places_with(canary, places) == []
        failure = api.job("train")["failure"]
        assert "cause" not in failure
        assert (failure["exitCode"], failure["class"]) == (1, "code")
        service.restart()
    service.verify()
