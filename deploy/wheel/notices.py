"""The licence notices of other people's code in the wheel, from Debian's packages."""

import re
import shutil
import subprocess
from pathlib import Path

# Their code is compiled into the binary.
HEADERS = {
    "Boost": "/usr/include/boost/version.hpp",
    "CLI11": "/usr/include/CLI/CLI.hpp",
    "Eigen": "/usr/include/eigen3/Eigen/Core",
    "JSON for Modern C++": "/usr/include/nlohmann/json.hpp",
}
COMMON_LICENCES = Path("/usr/share/common-licenses")


def query(*arguments: str) -> list[tuple[str, str]]:
    """The lines of dpkg-query's answer, each cut at ": "."""
    if not shutil.which("dpkg-query"):
        return []
    answer = subprocess.run(["dpkg-query", *arguments], capture_output=True, text=True)
    return re.findall(r"^(.*?): (.*)$", answer.stdout, re.MULTILINE)


def packages_of(files: dict[str, Path]) -> dict[str, str]:
    # dpkg may know a file of /usr/lib by its older name in /lib.
    paths = {name: str(path.resolve()) for name, path in files.items()}
    spellings = {spelling: name for name, path in paths.items() for spelling in (path, path.removeprefix("/usr"))}
    return {spellings[path]: package for package, path in query("--search", *spellings) if path in spellings}


def write_notices(libraries: dict[str, Path], folder: Path) -> list[str]:
    """Returns the names of those that have none."""
    folder.mkdir()
    files = libraries | {name: Path(header) for name, header in HEADERS.items()}
    packages = packages_of(files)
    form = "--showformat=${binary:Package}: ${source:Package} ${source:Version}\n"
    sources = dict(query("--show", form, *packages.values()))
    index = ["Each line has a library, its notice, and the distribution's source package that it was built from.", ""]
    unknown = []
    for name in sorted(files):
        package = packages.get(name, "").partition(":")[0]
        notice = Path("/usr/share/doc", package, "copyright")
        if not package or not notice.is_file():
            unknown.append(name)
            continue
        shutil.copyfile(notice, folder / f"{package}.txt")
        index.append(f"{name}\t{package}.txt\t{sources[packages[name]]}")
        # A notice only points to the text of a common licence.
        for licence in re.findall(rf"{COMMON_LICENCES}/([\w.+-]*\w)", notice.read_text(errors="replace")):
            if (COMMON_LICENCES / licence).is_file():
                shutil.copyfile(COMMON_LICENCES / licence, folder / licence)
    (folder / "INDEX.txt").write_text("\n".join(index) + "\n")
    return unknown
