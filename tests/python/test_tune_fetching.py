"""A study's model and data are fetched once, whole, and over nothing of the user's."""

import pytest
from trainledger.llm.errors import BadInput
from trainledger.llm.once import fill_once

from . import scripts

FETCH = """
    import sys
    from pathlib import Path
    from trainledger.llm.once import fill_once

    def fill(target, scratch):
        (target / "{name}").touch()
        print("filling")
        sys.stdin.read()

    print("asking")
    print(fill_once(Path("model"), dict(name="a"), fill))
"""


def test_one_waiting_trial_takes_over_from_one_that_is_killed(tmp_path):
    killed = scripts.start(tmp_path, FETCH.format(name="half"), name="killed.py")
    assert [killed.stdout.readline() for _ in range(2)] == ["asking\n", "filling\n"]
    waiting = [scripts.start(tmp_path, FETCH.format(name="whole"), name=f"waiting{n}.py") for n in range(3)]
    for process in waiting:
        assert process.stdout.read(len("asking")) == "asking"
    assert not (tmp_path / "model").exists()
    killed.kill()
    killed.communicate()
    for process in waiting:
        process.stdin.close()
    outputs = []
    for process in waiting:
        with process:
            outputs.append(process.stdout.read().split())
    assert sorted(outputs) == [["False"], ["False"], ["filling", "True"]]
    assert [file.name for file in (tmp_path / "model").glob("[!.]*")] == ["whole"]


def test_the_users_own_folder_is_not_replaced(tmp_path):
    (tmp_path / "dataset").mkdir()
    (tmp_path / "dataset/mine.txt").touch()
    with pytest.raises(BadInput, match="has files that no study fetched"):
        fill_once(tmp_path / "dataset", {}, lambda target, scratch: None)
    assert (tmp_path / "dataset/mine.txt").exists()
