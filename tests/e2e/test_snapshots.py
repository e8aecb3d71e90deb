"""What of a folder reaches a job, and what a job's files do to the folder."""

import hashlib
import json
import os
import sqlite3
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

import pytest
from support.client import Client
from support.folder import PROJECT, Folder
from support.manifests import job
from support.processes import eventually
from support.service import Service
from support.stores import postgres_server

MIB = 1 << 20


def stored_parts(service: Service) -> int:
    with closing(sqlite3.connect(f"file:{service.store}?mode=ro", uri=True)) as store:
        return store.execute("SELECT count(*) FROM code").fetchone()[0]


def uncompressed_frame(content: bytes) -> bytes:
    """A zstd frame of one raw block."""
    return (
        b"\x28\xb5\x2f\xfd\xa0"
        + len(content).to_bytes(4, "little")
        + (len(content) << 3 | 1).to_bytes(3, "little")
        + content
    )


def store_part(api: Client, content: bytes, status: int = 200, **query: str) -> str:
    digest = hashlib.sha256(content).hexdigest()[:40]
    route = f"/api/v1/namespaces/{api.namespace}/code/{digest}"
    api.request("PUT", route, data=uncompressed_frame(content), params=query, status=status)
    return digest


@pytest.mark.parametrize(
    "ignore", ["*.log\n/out/\n!keep.log\n", "\ufeff*.log\r\n/out/\r\n!keep.log"], ids=["plain", "windows"]
)
def test_ignored_files_and_credentials_are_only_linked(folder: Folder, ignore: str) -> None:
    kept = [
        "a.py",
        "keep.log",
        "src/out/b.py",
        "src/tokenizer.json",
        "src/env/c.py",
        "src/secrets/__init__.py",
        "tokens.txt",
        "src/.gitignore",
    ]
    linked = [
        "run.log",
        "src/own",
        ".env",
        "src/.env.local",
        "deploy.pem",
        "src/secrets.yaml",
        ".env~",
        "#.env#",
        "..env.swp",
        "prod.env.bak",
        "_netrc",
        "wandb_api_key.txt",
    ]
    directories = ["out/x", ".aws/credentials", "secrets/db", "venv/pyvenv.cfg"]
    folder.write(dict.fromkeys([*kept, *linked, *directories, "__pycache__/a.pyc"], "own") | {".gitignore": ignore})
    links = {name + "@" for name in [*linked, "out", ".aws", "secrets", "venv"]}
    assert folder.seen_by_a_job() == {".gitignore", *kept, *links}


def test_a_repository_gives_its_rules_commit_and_diff(api: Client, folder: Folder) -> None:
    folder.write({"sub/a.py": "old\n", "sub/forced.log": "", "sub/.env": "KEY=old\n", "top.py": "old\n"})
    folder.git("init", "--quiet")
    folder.git("add", ".")
    folder.git("commit", "--quiet", "-m", "First")
    folder.write({"sub/a.py": "new\n", "sub/.env": "KEY=new\n", "top.py": "new\n", "sub/b.log": "", "sub/c.tmp": ""})
    folder.write({".gitignore": "*.log", ".git/info/exclude": "*.tmp", "sub/untracked.py": ""})
    folder.cli.directory = folder.path / "sub"

    assert folder.seen_by_a_job() == {"a.py", "forced.log", "untracked.py", ".env@", "b.log@", "c.tmp@"}
    (view,) = api.jobs()
    assert api.get(api.path(view["name"], "/setup"))["commit"] == folder.git("rev-parse", "HEAD")
    assert api.request("GET", api.path(view["name"], "/code/diff")).text.strip() == folder.git("diff", "sub/a.py")


def test_nested_rules_and_repositories_count_as_in_git(folder: Folder) -> None:
    rules = {".gitignore": "*.yaml\nbuild/\n", "conf/.gitignore": "!c.yaml\n", "third/.gitignore": "*.log"}
    files = ["conf/c.yaml", "conf/d.yaml", "third/build/m.py", "third/x.log"]
    folder.write(rules | dict.fromkeys(files, ""))
    folder.git("init", "--quiet")
    folder.git("init", "--quiet", "third")
    assert folder.seen_by_a_job() == {*rules, "conf/c.yaml", "conf/d.yaml@", "third/build/m.py", "third/x.log@"}


def test_a_rerun_sees_all_data_and_only_its_own_code(folder: Folder) -> None:
    script = """\
import os, sqlite3, pathlib, package
print(package.VERSION, [sum(len(files) for *_, files in os.walk(top)) for top in ("small", "large", "later")])
pathlib.Path("model.pt").resolve().write_text("the job's")
sqlite3.connect("results.db", isolation_level=None).execute("CREATE TABLE results (loss)")
open("huge.pt", "w").write("the job's")
open("large/note", "w").close()
os.remove("large/note")
"""
    data = [f"small/{n % 3}/{n}" for n in range(600)] + [f"large/{n // 2001}/{n}" for n in range(2010)]
    folder.write(dict.fromkeys([*data, "results.db"], "") | {"train.py": script, "model.pt": "mine", "huge.pt": ""})
    folder.write({"src/package.py": "VERSION = 'old'", ".gitignore": "small\nlarge\nlater\n*.pt\n*.db"})
    os.truncate(folder.path / "huge.pt", 17 * MIB)
    first = folder("run", "--name", "first", "train.py", PYTHONPATH=str(folder.path / "src"))
    assert first.stdout.startswith("old [600, 2010, 0]\nfirst: ")

    folder.write({"src/package.py": "VERSION = 'new'", "later/one": ""})
    warning = "trainledger: large/note is written in your folder, where other runs can overwrite it"
    assert folder("rerun", "first", "--name", "again").stdout.startswith(f"old [600, 2010, 1]\n{warning}\n")
    assert set(folder.artifacts("again")) == {"model.pt", "results.db", "huge.pt"}
    assert [(folder.path / name).stat().st_size for name in ("model.pt", "results.db", "huge.pt")] == [4, 0, 17 * MIB]

    folder.path.rename(folder.path.with_name("moved"))
    assert "is gone, so the job has its code" in folder.api.cli("rerun", "first", status=1).stdout


def test_odd_names_links_and_large_files(folder: Folder, tmp_path: Path) -> None:
    odd = ["with space/é 学.py", "new\nline", "-rf", "back\\slash", "$(x)", os.fsdecode(b"latin\xe9"), "x" * 255]
    folder.write(dict.fromkeys([*odd, os.fsdecode(b"\xff.env")], "") | {"../outside/file": "outside", "real/a": "a"})
    targets = {"leaves": "../outside", "absolute": tmp_path / "outside/file", "within": folder.path / "real/a"}
    for name, target in (targets | {"loop": "loop", "dangling": "absent", "real/up": ".."}).items():
        (folder.path / name).symlink_to(target)
    os.mkfifo(folder.path / "pipe")
    (folder.path / "large").write_bytes(bytes(10 * MIB + 1))
    (folder.path / "largest").write_bytes(content := os.urandom(10 * MIB))

    links = {"leaves@", "absolute@", "within@", "dangling@", "real/up@", "pipe@", "large@", os.fsdecode(b"\xff.env@")}
    assert folder.seen_by_a_job() == {*odd, "real/a", "largest", *links}
    script = "cat leaves/file absolute; echo; readlink within; sha256sum largest; echo own >absolute"
    output = folder("run", "--", "sh", "-c", script).stdout
    assert output.startswith(f"outsideoutside\nreal/a\n{hashlib.sha256(content).hexdigest()} ")
    assert (tmp_path / "outside/file").read_text() == "outside"


def test_a_folder_past_the_limit_is_refused_with_the_culprit(api: Client, folder: Folder) -> None:
    folder.write({"train.py": "", "shards/0": ""})
    for number in range(11):
        with (folder.path / f"shards/{number}").open("w") as shard:
            shard.truncate(10 * MIB)
    assert "more than 100 MiB, most of all in shards" in folder("run", "train.py", status=2).stderr
    assert api.jobs() == []
    folder.write({".gitignore": "shards"})
    folder("run", "train.py")


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        (b"f 1 ../../../../../../escaped\0x", "not within the folder"),
        (b"f 1 OUTSIDE/escaped\0x", "not within the folder"),
        (b"l 2 up\0..f 1 up/escaped\0x", "leaves the folder"),
        (b"l 1 here\0.l 7 up\0here/..f 1 up/escaped\0x", "cannot unpack up/escaped"),
        (b"l 1 here\0.l 15 up\0here/../escapedf 1 up\0x", "cannot unpack up"),
        (b"f 9 short\0x", "cut short"),
    ],
)
def test_no_snapshot_writes_outside_its_directory(
    api: Client, shared_service: Service, entries: bytes, message: str
) -> None:
    piece = store_part(api, entries.replace(b"OUTSIDE", bytes(shared_service.directory)))
    root = store_part(api, json.dumps({"pieces": [piece]}).encode(), root="true")
    assert message in json.dumps(api.run(job("odd", "true", labels={"trainledger/code": root}), phase="Failed"))
    assert list(shared_service.directory.parent.glob("**/escaped")) == []


def test_the_store_takes_only_whole_snapshots_and_keeps_namespaces_apart(api: Client, folder: Folder) -> None:
    route = f"/api/v1/namespaces/{api.namespace}/code/{'0' * 40}"
    for body in (uncompressed_frame(b"other"), b"not zstd", b""):
        api.request("PUT", route, data=body, status=400)
    store_part(api, json.dumps({"pieces": ["0" * 40]}).encode(), status=409, root="true")

    folder("run", "--name", "mine", "--", "true")
    borrowed = job("theirs", "true", labels={"trainledger/code": api.job("mine")["code"]})
    assert "no such snapshot" in Client(api.service, "elsewhere").apply(borrowed, status=422)["message"]


def test_a_run_writes_to_ignored_directories_and_a_rerun_does_not(folder: Folder) -> None:
    script = "echo $1 >out/new; echo $1 >out/old; echo $1 >>notes.log; cat out/deep/kept; echo $1 >>code.txt"
    folder.write({".gitignore": "out/\n*.log", "out/old": "0\n", "out/deep/kept": "kept\n", "notes.log": "0\n"})
    folder.write({"write.sh": script.replace("$1", "$2"), "code.txt": "0\n", "unchanged.txt": ""})
    folder("run", "--name", "run", "write.sh", "--n", "1")
    assert folder("rerun", "run", "--n", "2", "--name", "rerun").stdout.startswith("kept\n")

    assert folder.artifacts("run") == {"notes.log": "0\n1\n", "code.txt": "0\n1\n"}
    assert folder.artifacts("rerun") == {
        "notes.log": "0\n2\n",
        "code.txt": "0\n2\n",
        "out/new": "2\n",
        "out/old": "2\n",
    }
    # Only a job's own files take up room once it has succeeded.
    work = Path(folder.api.get(folder.api.path("run", "/artifacts"))["items"][0]["address"]).parent
    assert sorted(path.name for path in work.iterdir()) == ["code.txt", "notes.log", "out"]
    now = [(folder.path / name).read_text() for name in ("out/new", "out/old", "notes.log", "code.txt")]
    assert now == ["1\n", "1\n", "0\n", "0\n"]


def test_artifacts_are_downloaded_and_nothing_else_is(api: Client, folder: Folder, tmp_path: Path) -> None:
    script = (
        "mkdir -p best; head -c 3000000 /dev/urandom >'best/a b'; touch empty; ln -s / root; ln -s /etc/passwd link"
    )
    folder("run", "--name", "files", "--", "sh", "-c", script)
    api.delete("files")
    listed = json.loads(folder("artifacts", "files", "-o", "json").stdout)["items"]
    assert [(item["path"], item["bytes"]) for item in listed] == [("best/a b", 3_000_000), ("empty", 0)]
    folder("artifacts", "files", "best", "--download", tmp_path / "to")
    assert [path.name for path in (tmp_path / "to").rglob("*")] == ["best", "a b"]
    assert (tmp_path / "to/best/a b").read_bytes() == Path(listed[0]["address"]).read_bytes()
    for path in ("link", "root/etc/passwd", "../../../key", "/etc/passwd", "best", ".trainledger-folder/x"):
        api.request("GET", api.path("files", "/artifact"), params={"path": path}, status=404)
    assert "no artifact" in folder("artifacts", "files", "bes", status=1).stderr


def test_snapshots_share_parts_and_go_with_their_last_job(serve: Callable[..., Service], tmp_path: Path) -> None:
    service = serve("--retain-for", "1s")
    api, folder = service.api, Folder(service.api, tmp_path / "project")
    folder.write(PROJECT | {f"lib/{number}.py": str(number) for number in range(1000)})
    for name in ("a", "same"):
        folder("run", "--name", name, "train.py")
    first = stored_parts(service)
    folder.write({"lib/500.py": "edited"})
    folder("run", "--name", "edited", "train.py")
    assert (first > 4, stored_parts(service)) == (True, first + 2)

    def prune(name: str) -> None:
        (model,) = api.get(api.path(name, "/artifacts"))["items"]
        api.delete(name)
        eventually(lambda: not api.jobs(name=name) and not Path(model["address"]).exists())

    prune("a")
    assert stored_parts(service) == first + 2
    prune("same")
    assert stored_parts(service) == first
    folder("rerun", "edited", "--name", "last")
    prune("edited")
    prune("last")
    assert stored_parts(service) == 0


def test_a_backup_in_postgresql_has_the_code(serve: Callable[..., Service], tmp_path: Path) -> None:
    first = serve()
    folder = Folder(first.api, tmp_path / "project")
    (folder.path / "bytes").write_bytes(bytes(range(256)))
    folder("run", "--name", "old", "--", "cksum", "bytes")
    first.cli("backup", tmp_path / "backup.db", "--store", first.store)
    with postgres_server() as postgres:
        first.cli("restore", tmp_path / "backup.db", "--store", postgres.url, "--data-dir", tmp_path / "data")
        second = Service(tmp_path / "second", "--data-dir", tmp_path / "data", store=postgres.url)
        second.start()
        try:
            assert second.cli("rerun", "old").stdout.startswith(first.api.logs("old"))
        finally:
            second.close()
