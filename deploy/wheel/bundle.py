"""bundle.py BINARY PREFIX: lays out the binary, its libraries and their notices, and prints the platform tag.

`auditwheel repair` would put a Python script in the command's place, so only its policies are used.
"""

import functools
import importlib.resources
import json
import platform
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from elftools.elf.dynamic import DynamicSection
from elftools.elf.elffile import ELFFile
from elftools.elf.gnuversions import GNUVerNeedSection
from notices import write_notices

# An installer puts scripts in PREFIX/bin and data in PREFIX, in a virtual environment and with --user alike.
LIBRARIES = "lib/trainledger"


@dataclass
class Needs:
    libraries: list[str]
    versions: dict[str, set[str]]  # Of symbols, by library.
    has_search_path: bool


@functools.cache
def needs_of(path: Path) -> Needs:
    needs = Needs([], {}, has_search_path=False)
    with path.open("rb") as stream:
        for section in ELFFile(stream).iter_sections():
            if isinstance(section, DynamicSection):
                tags: list[Any] = list(section.iter_tags())
                needs.libraries = [tag.needed for tag in tags if tag["d_tag"] == "DT_NEEDED"]
                needs.has_search_path = any(tag["d_tag"] in ("DT_RPATH", "DT_RUNPATH") for tag in tags)
            elif isinstance(section, GNUVerNeedSection):
                for library, versions in section.iter_versions():
                    needs.versions[str(library.name)] = {str(version.name) for version in versions}
    return needs


def loaded_by(binary: Path) -> dict[str, Path]:
    """Every library but the loader itself, by the name that it is asked for."""
    listing = subprocess.check_output(["ldd", binary], text=True)
    if missing := re.findall(r"(\S+) => not found", listing):
        sys.exit(f"{binary} needs libraries that this machine lacks: {', '.join(missing)}")
    return {name: Path(path) for name, path in re.findall(r"^\s*([^/\s]+) => (.+) \(0x", listing, re.MULTILINE)}


def to_bundle(binary: Path, loaded: dict[str, Path], policy: dict[str, Any]) -> dict[str, Path]:
    bundled: dict[str, Path] = {}
    pending = [binary]
    while pending:
        for name in needs_of(pending.pop()).libraries:
            if name in loaded and name not in policy["lib_whitelist"] and name not in bundled:
                bundled[name] = loaded[name]
                pending.append(loaded[name])
    return bundled


def meets(policy: dict[str, Any], binary: Path, bundled: dict[str, Path]) -> bool:
    """Whether every system of the policy has the symbols that these files take from the system."""
    families = policy["symbol_versions"].get(platform.machine(), {})
    promised = {f"{family}_{version}" for family, versions in families.items() for version in versions}
    return all(
        library in bundled or versions <= promised
        for path in (binary, *bundled.values())
        for library, versions in needs_of(path).versions.items()
    )


def manylinux_policies() -> list[dict[str, Any]]:
    """From the oldest systems to the newest."""
    policies = json.loads((importlib.resources.files("auditwheel") / "policy/manylinux-policy.json").read_text())
    return sorted((one for one in policies if one["name"] != "linux"), key=lambda one: -one["priority"])


def choose_platform(binary: Path) -> tuple[str, dict[str, Path]]:
    """The widest platform that is true, and the libraries that it does not promise."""
    loaded = loaded_by(binary)
    for policy in manylinux_policies():
        bundled = to_bundle(binary, loaded, policy)
        if meets(policy, binary, bundled):
            return policy["name"], bundled
    return "linux", bundled


def lay_out(binary: Path, libraries: dict[str, Path], prefix: Path) -> None:
    command = prefix / "bin/trainledger"
    command.parent.mkdir()
    subprocess.run(["strip", "-o", command, binary], check=True)
    # Unlike RUNPATH, RPATH holds for the libraries' own needs too, and wins over the user's LD_LIBRARY_PATH.
    subprocess.run(["patchelf", "--force-rpath", "--set-rpath", f"$ORIGIN/../{LIBRARIES}", command], check=True)
    (prefix / LIBRARIES).mkdir(parents=True)
    for name, path in libraries.items():
        copy = shutil.copyfile(path, prefix / LIBRARIES / name)
        if needs_of(path).has_search_path:
            subprocess.run(["patchelf", "--remove-rpath", copy], check=True)


def main(binary: Path, prefix: Path) -> None:
    if not binary.is_file():
        sys.exit(f"{binary} does not exist")
    system, libraries = choose_platform(binary)
    lay_out(binary, libraries, prefix)
    if unknown := write_notices(libraries, prefix / "notices"):
        print(
            f"This wheel is for this machine only, since no notice was found for {', '.join(unknown)}", file=sys.stderr
        )
        system = "linux"
    print(f"{system}_{platform.machine()}")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
