"""Runs the guest's compiler commands on this machine; guest/compiler is the other end.

The scratch folder and the tree have the same paths on both sides, so debug information is right.
"""

import io
import os
import re
import shutil
import subprocess
import tarfile
from pathlib import Path

import root

CLANG_TARGET = "--target=aarch64-linux-gnu"
COMMANDS = {
    "cc": ["aarch64-linux-gnu-gcc"],
    "gcc": ["aarch64-linux-gnu-gcc"],
    "c++": ["aarch64-linux-gnu-g++"],
    "g++": ["aarch64-linux-gnu-g++"],
    "clang": ["clang", CLANG_TARGET],
    "clang++": ["clang++", CLANG_TARGET],
}


def add_file(archive: tarfile.TarFile, name: str, data: bytes, mode: int = 0o644) -> None:
    member = tarfile.TarInfo(name)
    member.size, member.mode = len(data), mode
    archive.addfile(member, io.BytesIO(data))


def extract(archive: tarfile.TarFile, folder: Path) -> None:
    """Takes the folders, files and links that the archive has in `folder`, and nothing else."""
    for member in archive:
        path = Path(member.name)
        inside = path.parent.resolve().is_relative_to(folder) and path.name != ".."
        if inside and (member.isdir() or member.isfile() or member.issym()):
            if not path.is_dir() or path.is_symlink():
                path.unlink(missing_ok=True)
            member.uid, member.gid, member.uname, member.gname = os.getuid(), os.getgid(), "", ""
            archive.extract(member, "/")


def read(archive: tarfile.TarFile, name: str) -> bytes:
    file = archive.extractfile(name)
    assert file
    return file.read()


def on_host(word: str, shared: list[Path]) -> str:
    """Aims a path into the guest's disks at the folders that they were made from."""
    match = re.fullmatch(r"(-I|-L|-isystem|)(/.*)", word)
    if not match or any(Path(match[2]).is_relative_to(folder) for folder in shared):
        return word
    flag, path = match[1], Path(match[2])
    if path.is_relative_to(root.PYTHONS_IN_GUEST):
        return f"{flag}{root.PYTHONS / path.relative_to(root.PYTHONS_IN_GUEST)}"
    return f"{flag}{root.SYSTEM}{path}" if path.is_relative_to("/usr") else word


def files_in(folder: Path) -> set[tuple[Path, int]]:
    return {(path, path.stat().st_mtime_ns) for path in folder.rglob("*") if path.is_file()}


def serve(request: bytes, scratch: Path, tree: Path) -> tuple[int, bytes]:
    """Returns the compiler's status, and an archive of its output and the files that it wrote."""
    shutil.rmtree(scratch, ignore_errors=True)
    scratch.mkdir()
    with tarfile.open(fileobj=io.BytesIO(request)) as archive:
        extract(archive, scratch)
        folder, name, *words = os.fsdecode(read(archive, "/guest/words")).split("\0")[:-1]
        stdin = read(archive, "/guest/stdin")
    for path in [Path(word) for word in words]:
        if path.is_relative_to(scratch):
            path.parent.mkdir(parents=True, exist_ok=True)
    before = files_in(scratch)
    arguments = [on_host(word, [scratch, tree]) for word in words]
    command = [*COMMANDS[name], f"--sysroot={root.SYSTEM}", *arguments]
    try:
        done = subprocess.run(command, cwd=folder, input=stdin, capture_output=True)
    except OSError as error:
        done = subprocess.CompletedProcess(command, 127, b"", f"{name}: {error}\n".encode())
    reply = io.BytesIO()
    with tarfile.open(fileobj=reply, mode="w") as archive:
        add_file(archive, "/guest/stdout", done.stdout)
        add_file(archive, "/guest/stderr", done.stderr)
        for path, _ in files_in(scratch) - before:
            add_file(archive, str(path), path.read_bytes(), path.stat().st_mode)
    return done.returncode, reply.getvalue()
