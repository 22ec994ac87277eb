"""The licence notices of bundled libraries, from the packages that the very files came in."""

import re
import shutil
import subprocess
from pathlib import Path
from typing import Dict, List, Tuple

from libraries import Library, Use

PREFACE = """\
xtrace is under the MIT licence. This wheel also holds the libraries below, under their own
licences. Their notices, and the licences that those refer to, are beside this file. A notice
covers a whole source package, and so may also name licences of files that are not in this wheel.

They were taken from the packages that are named below, and their code is unchanged. The shared
ones are files of their own in xtrace.libs/ and xtrace/_native/lib/xtrace/, with new names and
search paths, and may be replaced there. To use another build of a static one, install xtrace from
its source, which links it anew.
"""


class CannotBundle(Exception):
    """xtrace can be built here, but not together with its libraries."""


def output(*command: str) -> str:
    return subprocess.check_output(command, universal_newlines=True, stderr=subprocess.PIPE).strip()


def from_dpkg(path: Path, licence: str, root: Path) -> Tuple[str, List[Path]]:
    query = "dpkg-query", f"--admindir={root / 'var/lib/dpkg'}"
    # Where /lib is a link to /usr/lib, dpkg may know a file by either name.
    owner = output(*query, "--search", "*" + re.sub("^/usr", "", str(path))).split(": ")[0]
    source = output(*query, "--show", "-f=${source:Package}=${source:Version}", owner)
    notice = root / "usr/share/doc" / owner.split(":")[0] / "copyright"
    names = re.findall(r"common-licenses/([\w.-]*\w)", notice.read_text("utf-8", "replace"))
    names += re.findall(r"L?GPL-\d(?:\.[1-9])?", licence)
    if "LGPL-3" in names:
        names.append("GPL-3")  # of which it is a supplement
    texts = [root / "usr/share/common-licenses" / name for name in sorted(set(names))]
    return f"apt-get source {source}", [notice, *filter(Path.exists, texts)]


def from_rpm(path: Path, licence: str, root: Path) -> Tuple[str, List[Path]]:
    query = "rpm", f"--root={root}", "--query"
    source = output(*query, "--queryformat=%{SOURCERPM}", "--file", str(path))
    files = output(*query, "--licensefiles", "--file", str(path)).splitlines()
    return source, [root / file.lstrip("/") for file in files]


def find_notices(path: Path, licence: str, root: Path) -> Tuple[str, List[Path]]:
    """Returns how to get the exact source of a file, and its notices."""
    for ask in (from_dpkg, from_rpm):
        try:
            source, files = ask("/" / path.resolve().relative_to(root), licence, root)
        except (OSError, ValueError, subprocess.CalledProcessError):
            continue
        if files and all(file.is_file() for file in files):
            return source, files
    raise CannotBundle(f"neither dpkg nor rpm has the licence notice of {path}")


def name_system(root: Path) -> str:
    release = root / "etc/os-release"
    found = release.exists() and re.search('^PRETTY_NAME="?([^"\n]*)', release.read_text(), re.M)
    return found.group(1) if found else "the system that built the wheel"


def write_notices(libraries: Dict[Library, Path], folder: Path, root: Path) -> None:
    found = {row: find_notices(path, row.licence, root) for row, path in libraries.items()}
    text = PREFACE
    for library, (source, files) in found.items():
        own = folder / f"lib{library.name}"
        own.mkdir(parents=True)
        for file in files:
            shutil.copyfile(file, own / file.name)
        text += (
            f"\nlib{library.name} ({'static' if library.use is Use.STATIC else 'shared'})\n"
            f"    Project: {library.project}, {library.source}\n"
            f"    Licence: {library.licence}; see {own.name}/\n"
            f"    Source:  {source} (on {name_system(root)})\n"
        )
    (folder / "BUNDLED.txt").write_text(text, "utf-8")
