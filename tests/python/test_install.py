"""The wheel and the package, installed with pip into a new environment outside the checkout."""

import fcntl
import os
import re
import shutil
import subprocess
import tomllib
import venv
import zipfile
from collections.abc import Iterator
from pathlib import Path

import pytest
from e2e.support.certificates import self_signed
from e2e.support.processes import BINARY, ROOT
from e2e.support.service import Service

from .installing import commit_all, pip, platform_wheel, run, stop_service

DEPENDENCIES = {"cloudpickle", "tqdm", "requests", "certifi", "charset-normalizer", "idna", "urllib3"}
# What every system of the manylinux policy has.
SYSTEM_LIBRARY = re.compile(r"lib(c|m|dl|rt|pthread|resolv|gcc_s|stdc\+\+|z)\.so\.\d|ld-linux.*")

PROGRAM = """
import importlib.resources, sys
import trainledger

def fit(rate):
    from trainledger import report
    report(loss=rate / 2)

assert trainledger.__file__.startswith(sys.prefix), trainledger.__file__
assert (importlib.resources.files("trainledger") / "py.typed").is_file()
client = trainledger.Client()
print(client.wait(client.train(fit, {"rate": 0.5}))["progress"]["metrics"]["loss"])
try:
    import trainledger.pipelines
except ImportError as error:
    print(error)
"""


@pytest.fixture(scope="module")
def wheel(tmp_path_factory) -> Path:
    return platform_wheel(tmp_path_factory.getbasetemp())


@pytest.fixture(scope="module")
def prefix(wheel, tmp_path_factory) -> Path:
    """A virtual environment with the wheel."""
    folder = tmp_path_factory.mktemp("an environment")
    venv.create(folder, symlinks=True)
    pip("install", "--no-compile", wheel, python=folder / "bin/python", cwd=folder)
    return folder


@pytest.fixture(autouse=True)
def state_home(tmp_path, monkeypatch) -> Iterator[Path]:
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    yield tmp_path / "state"
    stop_service(tmp_path / "state")


def libraries_of(command: Path, **env) -> list[Path]:
    """As the loader finds them when the command runs."""
    listing = run(command, cwd=command.parent, env={"LD_TRACE_LOADED_OBJECTS": 1} | env)
    assert "not found" not in listing
    return [Path(path) for path in re.findall(r"(/.+) \(0x", listing)]


def assert_runs_on_its_own_libraries(command: Path, prefix: Path, **env) -> None:
    loaded = {path.resolve() for path in libraries_of(command, **env) if not SYSTEM_LIBRARY.fullmatch(path.name)}
    assert loaded == set((prefix / "lib/trainledger").iterdir())
    assert run(command, "--version", cwd=prefix, env=env) == run(BINARY, "--version", cwd=prefix)


def assert_light_and_trains(python: Path, folder: Path, **env) -> None:
    installed = {line.split("==")[0] for line in pip("list", "--format=freeze", python=python, cwd=folder).split()}
    assert installed == {"trainledger", *DEPENDENCIES}
    (folder / "train.py").write_text(PROGRAM)
    assert run(python, "train.py", cwd=folder, env=env).splitlines() == [
        "0.25",
        "the launcher needs kfp, which comes with the extra trainledger[pipelines]",
    ]


def test_the_package_of_the_wheel_finds_its_command_without_activation(prefix, tmp_path, monkeypatch):
    monkeypatch.delenv("TRAINLEDGER_BIN")
    assert_light_and_trains(prefix / "bin/python", tmp_path, PATH="/usr/bin:/bin")


def test_the_command_is_the_binary_and_takes_its_libraries_from_the_wheel(prefix, tmp_path):
    command = prefix / "bin/trainledger"
    assert command.read_bytes().startswith(b"\x7fELF")
    assert_runs_on_its_own_libraries(command, prefix)

    (tmp_path / "link").symlink_to(command)
    assert_runs_on_its_own_libraries(tmp_path / "link", prefix)

    others = ":".join({str(path.parent) for path in libraries_of(BINARY)})
    assert_runs_on_its_own_libraries(command, prefix, LD_LIBRARY_PATH=others)


def test_it_installs_for_the_user(wheel, tmp_path):
    # Only an environment that sees the system's packages lets pip install for the user.
    venv.create(tmp_path / "environment", symlinks=True, system_site_packages=True)
    user = tmp_path / "user"
    options = {"python": tmp_path / "environment/bin/python", "cwd": tmp_path, "env": {"PYTHONUSERBASE": user}}
    pip("install", "--user", "--no-deps", "--no-compile", "--ignore-installed", wheel, **options)
    assert_runs_on_its_own_libraries(user / "bin/trainledger", user)


def test_a_service_keeps_its_libraries_through_an_upgrade_and_hands_them_to_no_job(wheel, state_home, tmp_path):
    prefix = tmp_path / "environment"
    venv.create(prefix, symlinks=True)
    install = ("install", "--no-deps", "--no-compile", "--force-reinstall", wheel)
    pip(*install, python=prefix / "bin/python", cwd=tmp_path)
    project, data = tmp_path / "project", state_home / "trainledger/ledger.db.d"
    project.mkdir()
    data.mkdir(mode=0o700, parents=True)
    # A job's parent is its supervisor, which is the service's program run again.
    (project / "look.sh").write_text('grep libsqlite3 /proc/$PPID/maps; echo "path: [$LD_LIBRARY_PATH]"')
    with (data / "users.lock").open("w") as hold:
        fcntl.flock(hold, fcntl.LOCK_SH)
        url = run(prefix / "bin/trainledger", "start", cwd=project)
        pip(*install, python=prefix / "bin/python", cwd=tmp_path)
        output = run(prefix / "bin/trainledger", "run", "--", "sh", "look.sh", cwd=project)
        assert run(prefix / "bin/trainledger", "start", cwd=project) == url
    assert f"{prefix}/lib/trainledger/libsqlite3" in output
    assert f"path: [{os.environ.get('LD_LIBRARY_PATH', '')}]" in output


def test_the_tag_promises_no_older_c_library_than_the_files_need(wheel, prefix):
    promised = re.fullmatch(r"trainledger-[\d.]+-py3-none-manylinux_2_(\d+)_\w+\.whl", wheel.name)
    assert promised, wheel.name
    files = [prefix / "bin/trainledger", *(prefix / "lib/trainledger").iterdir()]
    needed = re.findall(r"GLIBC_2\.(\d+)", run("readelf", "--version-info", *files, cwd=prefix))
    assert max(map(int, needed)) <= int(promised[1])


def test_every_library_comes_with_its_notice(wheel):
    with zipfile.ZipFile(wheel) as archive:
        libraries = {Path(name).name for name in archive.namelist() if "/data/lib/" in name}
        texts = {Path(name).name: archive.read(name).decode() for name in archive.namelist() if "/notices/" in name}
    notices = dict(line.split("\t")[:2] for line in texts["INDEX.txt"].splitlines()[2:])
    assert set(notices) > libraries > {"libsqlite3.so.0"}
    assert all("copyright" in texts[notice].lower() for notice in notices.values())
    assert "GNU LESSER GENERAL PUBLIC LICENSE" in texts["LGPL-3"]


def test_it_speaks_tls_on_a_bare_system_of_another_distribution(prefix, tmp_path, monkeypatch):
    for name in ("SSL_CERT_FILE", "SSL_CERT_DIR"):
        monkeypatch.delenv(name, raising=False)
    unshare = ("unshare", "--map-root-user", "--pid", "--kill-child", "--mount-proc")
    if os.environ.get("CI") != "true" and subprocess.run([*unshare, "true"], capture_output=True).returncode:
        pytest.skip("this machine gives a user no namespaces")
    root = tmp_path / "root"
    shutil.copytree(prefix / "lib/trainledger", root / "opt/lib/trainledger", copy_function=os.link)
    for folder in ("opt/bin", "proc", "etc/pki/tls/certs"):
        (root / folder).mkdir(parents=True)
    os.link(prefix / "bin/trainledger", root / "opt/bin/trainledger")
    for library in libraries_of(BINARY):
        if SYSTEM_LIBRARY.fullmatch(library.name):
            copy = root / library.relative_to("/")
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(library, copy)

    certificate, key = self_signed(tmp_path / "own", "127.0.0.1")
    flags = ("--tls-cert", certificate, "--tls-key", key, "--tls-ca", certificate)
    service = Service(tmp_path / "service", *flags, authority=certificate)
    service.start()
    try:
        url = service.url.replace("http:", "https:")
        listing = (*unshare, "--root", root, "/opt/bin/trainledger", "get", "runtimes", "--server", url)
        env = {"TRAINLEDGER_TOKEN": service.token}
        assert "certificate" in run(*listing, cwd=tmp_path, env=env, status=1)
        shutil.copy(certificate, root / "etc/pki/tls/certs/ca-bundle.crt")
        assert "torch-distributed" in run(*listing, cwd=tmp_path, env=env)
    finally:
        service.close()


def test_a_build_that_fails_names_the_system_packages_to_install(tmp_path):
    stand_ins = {
        "cmake": "exit 1",
        "apt-get": "exit 1",
        "dpkg-query": "case $3 in libgit2-dev) exit 1 ;; esac; echo installed",
    }
    for name, text in stand_ins.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{text}\n")
        (tmp_path / name).chmod(0o755)
    env = {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    complaint = pip("wheel", "--no-deps", "--no-build-isolation", ROOT, cwd=tmp_path, env=env, status=1)
    assert "sudo apt-get install libgit2-dev\n" in complaint


def test_the_package_alone_installs_from_a_git_url(tmp_path):
    # A repository of what git would take from the working tree, so that the test needs no commit.
    repository = tmp_path / "repository"
    shutil.copytree(ROOT / "api/python", repository / "api/python")
    shutil.copy(ROOT / ".gitignore", repository)
    commit_all(repository)
    venv.create(tmp_path / "environment", symlinks=True)
    python = tmp_path / "environment/bin/python"
    pip("install", "--no-compile", f"git+{repository.as_uri()}#subdirectory=api/python", python=python, cwd=tmp_path)
    shutil.rmtree(repository)
    assert not (tmp_path / "environment/bin/trainledger").exists()
    assert_light_and_trains(python, tmp_path)


def test_it_has_the_version_of_the_program(tmp_path):
    project = tomllib.loads((ROOT / "api/python/pyproject.toml").read_text())["project"]
    assert project["version"] in run(BINARY, "--version", cwd=tmp_path).split()
