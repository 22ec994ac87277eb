"""Builds the disks and kernels of an arm64 machine from packages, without running any of them.

Nothing is installed on this machine: apt works with a state folder of its own. A part is built
again when its list below changes.
"""

import argparse
import fcntl
import lzma
import os
import platform
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import interpreters

HERE = Path(__file__).resolve().parent
HOME = interpreters.CACHE / "aarch64"

# The guest's file system. It is also the sysroot of the cross compilers.
SYSTEM = HOME / "system"
# Further interpreters, and where the guest mounts them for interpreters.find().
PYTHONS = HOME / "pythons"
PYTHONS_IN_GUEST = Path("/root/.cache/xtrace/pythons")

DEBIAN = """
    bash binutils coreutils dash diffutils findutils grep gzip libc-bin mount procps sed tar
    gdb-minimal strace util-linux xz-utils
    libdw-dev libelf-dev libiberty-dev liblzma-dev libncurses-dev libsqlite3-dev libzstd-dev
    libcapstone-dev zlib1g-dev
    libexpat1-dev libpython3-dev libseccomp-dev libstdc++-12-dev libunwind8 pybind11-dev
    python3 python3-cffi python3-greenlet python3-numpy python3-pytest
    """.split()

# At the versions that tests/packages.txt gives.
WHEELS = "cffi cython hypothesis nanobind numpy pybind11 pytest".split()

# By the size of a page in KiB: the package, and what follows the release's name in its suite.
KERNELS = {4: ("linux-image-cloud-arm64", ""), 16: ("linux-image-arm64-16k", "-backports")}

# In the order of loading. A kernel may have any of them built in.
MODULES = """
    virtio virtio_ring virtio_mmio virtio_blk virtio_console crc16 crc32c_generic mbcache jbd2 ext4
    """.split()

# What the packages' own scripts would make.
FILES = {
    "etc/passwd": "root:x:0:0::/root:/bin/sh\nnobody:x:65534:65534::/nonexistent:/bin/false\n",
    "etc/group": "root:x:0:\nnogroup:x:65534:\n",
    "etc/hosts": "127.0.0.1 localhost aarch64\n",
}
LINKS = {
    "usr/lib/aarch64-linux-gnu/libblas.so.3": "blas/libblas.so.3",
    "usr/lib/aarch64-linux-gnu/liblapack.so.3": "lapack/liblapack.so.3",
}


def run(*command: object, cwd: Path = HERE) -> str:
    words = [str(word) for word in command]
    path = os.environ["PATH"] + ":/usr/sbin"
    if not shutil.which(words[0], path=path):
        sys.exit(f"{words[0]} is missing; CONTRIBUTING.md lists what the tests on aarch64 need")
    done = subprocess.run(
        words, cwd=cwd, env={**os.environ, "PATH": path}, text=True, capture_output=True
    )
    if done.returncode:
        sys.exit(f"{' '.join(words)} failed:\n{done.stdout}{done.stderr}")
    return done.stdout


class Apt:
    """Downloads arm64 packages of this machine's Debian release, from the mirror that it uses."""

    def __init__(self, folder: Path, suffix: str = "") -> None:
        release = platform.freedesktop_os_release()["VERSION_CODENAME"]
        query = ["--no-release-info", "--format", "$(REPO_URI)", f"Release: {release}"]
        mirrors = run("apt-get", "indextargets", *query).split()
        if not mirrors:
            sys.exit(f"apt has no source for {release}; the arm64 root is built on Debian")
        self.suite = release + suffix
        self.archives = folder / "archives"
        for name in "lists/partial", "archives/partial", "none":
            (folder / name).mkdir(parents=True)
        (folder / "status").touch()
        keyring = "/usr/share/keyrings/debian-archive-keyring.gpg"
        (folder / "sources.list").write_text(
            f"deb [signed-by={keyring}] {mirrors[0]} {self.suite} main\n"
        )
        settings = {
            "APT::Architecture": "arm64",
            "APT::Architectures": "arm64",
            "Acquire::Languages": "none",
            "Dir::Cache": folder,
            "Dir::Cache::pkgcache": "pkgcache.bin",
            "Dir::Etc::SourceList": folder / "sources.list",
            "Dir::Etc::SourceParts": folder / "none",
            "Dir::State": folder,
            "Dir::State::status": folder / "status",
        }
        # The machine's own hooks would act on the machine's own cache.
        lines = [f'{name} "{value}";' for name, value in settings.items()]
        hooks = ["#clear APT::Update::Post-Invoke;", "#clear APT::Update::Post-Invoke-Success;"]
        (folder / "apt.conf").write_text("\n".join([*lines, *hooks, ""]))
        self.options = ["-qq", "-c", str(folder / "apt.conf")]
        run("apt-get", *self.options, "update", "--error-on=any")

    def with_dependencies(self, names: Sequence[str]) -> list[Path]:
        flags = ["--download-only", "--no-install-recommends"]
        run("apt-get", *self.options, "install", *flags, *names)
        return sorted(self.archives.glob("*.deb"))

    def alone(self, name: str) -> Path:
        run("apt-get", *self.options, "download", name, cwd=self.archives)
        (package,) = self.archives.glob(f"{name}_*.deb")
        return package

    def first_dependency(self, name: str) -> str:
        return run("dpkg-deb", "--field", self.alone(name), "Depends").split()[0]


def unpack(package: Path, folder: Path) -> list[str]:
    """Returns the paths of the package's files."""
    unused = [f"--exclude=./usr/share/{name}" for name in ("info", "locale", "man")]
    script = 'package=$1; shift; dpkg-deb --fsys-tarfile "$package" | tar -xv "$@"'
    flags = ["--keep-directory-symlink", "-C", folder, *unused]
    names = run("bash", "-o", "pipefail", "-c", script, "bash", package, *flags).splitlines()
    return [name.removeprefix(".").removesuffix("/") or "/." for name in names]


def install(package: Path, folder: Path) -> str:
    """Returns the package's entry for dpkg's status file, in which a wheel's notices are found."""
    files = unpack(package, folder)
    entry = run("dpkg-deb", "--field", package, "Package", "Architecture", "Source", "Version")
    (folder / f"var/lib/dpkg/info/{entry.split()[1]}.list").write_text("\n".join(files) + "\n")
    return entry + "Status: install ok installed\nMaintainer: Debian\nDescription: unpacked\n"


def precompile(python: object, folder: Path, in_guest: Path) -> None:
    """Bytecode is the same on every CPU, and the emulator would take twenty times as long."""
    command = [str(python), "-m", "compileall", "-qq", "-x", "/tests?/", "-d", str(in_guest)]
    subprocess.run([*command, folder])  # Some files are not meant to compile.


def make_disk(folder: Path, image: Path) -> None:
    """The image is sparse, and has room for what the guest writes."""
    features = ["-O", "^has_journal,^metadata_csum", "-E", "lazy_itable_init=0"]
    run("mke2fs", "-q", "-F", "-t", "ext4", "-b", 4096, *features, "-d", folder, image, "4G")


def build_system(folder: Path, scratch: Path) -> None:
    for name in "bin", "lib", "sbin":
        (folder / "usr" / name).mkdir(parents=True)
        (folder / name).symlink_to(f"usr/{name}")
    (folder / "var/lib/dpkg/info").mkdir(parents=True)
    with ThreadPoolExecutor(2) as pool:
        packages = Apt(scratch).with_dependencies(DEBIAN)
        entries = list(pool.map(lambda package: install(package, folder), packages))
    (folder / "var/lib/dpkg/status").write_text("\n".join(entries))
    # An absolute link would lead the cross compiler out of the sysroot.
    for link in [path for path in folder.rglob("*") if path.is_symlink()]:
        if (target := link.readlink()).is_absolute():
            link.unlink()
            link.symlink_to(os.path.relpath(folder / target.relative_to("/"), link.parent))
    for name, text in FILES.items():
        (folder / name).write_text(text)
    for name, text in LINKS.items():
        (folder / name).symlink_to(text)
    for library in folder.glob("usr/lib/python3*"):
        precompile("/usr/bin/python3", library, "/" / library.relative_to(folder))
    make_disk(folder, folder.with_suffix(".img"))


def pinned_wheels() -> list[str]:
    lines = (HERE.parent / "packages.txt").read_text().splitlines()
    return [line for line in lines if line.split("==")[0] in WHEELS]


def make_environment(folder: Path, base: Path, twin: interpreters.Interpreter) -> None:
    """A virtual environment of the guest's Python `base`, of which `twin` is this CPU's build."""
    version = "{}.{}".format(*twin.version)
    packages = Path(f"lib/python{version}/site-packages")
    (folder / "bin").mkdir(parents=True)
    (folder / "bin/python").symlink_to(base)
    (folder / "pyvenv.cfg").write_text(
        f"home = {base.parent}\ninclude-system-site-packages = false\n"
    )
    platforms = [f"--platform=manylinux{name}_aarch64" for name in ("2014", "_2_27", "_2_28")]
    flags = ["--only-binary=:all:", "--no-compile", "--target", folder / packages]
    run(twin, "-m", "pip", "install", *flags, *platforms, *pinned_wheels())
    precompile(twin, folder / packages, PYTHONS_IN_GUEST / folder.name / packages)


def build_pythons(folder: Path, scratch: Path) -> None:
    system, newest = interpreters.find("system"), interpreters.find("3.14")
    if not system or not newest:
        sys.exit("Python 3.14 is not installed; tests/install-pythons installs it")
    prefix = PYTHONS_IN_GUEST / "3.14"
    places = ["--prefix", folder / "3.14", "--relocate-prefix", prefix]
    source = ["--platform", "linux-aarch64", "--override-channels", "--channel", "conda-forge"]
    flags = ["--quiet", "--yes", "--always-copy", "--no-pyc"]
    run("micromamba", "create", *flags, *places, *source, "python=3.14.*=*_cp314")
    precompile(newest, folder / "3.14/lib/python3.14", prefix / "lib/python3.14")
    make_environment(folder / "wheels", Path("/usr/bin/python3"), system)
    make_environment(folder / "wheels-3.14", prefix / "bin/python3.14", newest)
    make_disk(folder, folder.with_suffix(".img"))


def kernel_folder(page_size: int) -> Path:
    return HOME / f"kernel-{page_size}k"


def build_kernel(folder: Path, scratch: Path, page_size: int) -> None:
    """Leaves the kernel, and in boot/ the programs and modules that mount the disks."""
    name, suffix = KERNELS[page_size]
    apt = Apt(scratch / "apt", suffix)
    unpack(apt.alone(apt.first_dependency(name)), scratch)
    unpack((Apt(scratch / "release") if suffix else apt).alone("busybox-static"), scratch)
    (folder / "boot/modules").mkdir(parents=True)
    shutil.copy(next(scratch.glob("boot/vmlinuz-*")), folder / "kernel")
    shutil.copy(next(scratch.glob("**/bin/busybox")), folder / "boot")
    for order, module in enumerate(MODULES):
        for path in scratch.rglob(f"{module}.ko*"):
            data = lzma.decompress(path.read_bytes()) if path.suffix == ".xz" else path.read_bytes()
            (folder / f"boot/modules/{order:02}-{module}.ko").write_bytes(data)


def ensure(folder: Path, contents: object, build: Callable[[Path, Path], None]) -> None:
    """Builds a part, unless it is there and was built from the same `contents`."""
    HOME.mkdir(parents=True, exist_ok=True)
    with open(folder.with_suffix(".stamp"), "a+") as stamp:
        fcntl.flock(stamp, fcntl.LOCK_EX)
        stamp.seek(0)
        if stamp.read() == repr(contents):
            return
        print(f"building {folder}", file=sys.stderr)
        stamp.truncate(0)
        shutil.rmtree(folder, ignore_errors=True)
        folder.with_suffix(".img").unlink(missing_ok=True)
        folder.mkdir()
        with tempfile.TemporaryDirectory() as scratch:
            build(folder, Path(scratch))
        stamp.write(repr(contents))


def ensure_system() -> None:
    ensure(SYSTEM, (DEBIAN, FILES, LINKS), build_system)


def ensure_pythons() -> None:
    ensure(PYTHONS, pinned_wheels(), build_pythons)


def ensure_kernel(page_size: int) -> None:
    contents = (KERNELS[page_size], MODULES)
    ensure(kernel_folder(page_size), contents, partial(build_kernel, page_size=page_size))


def main() -> None:
    parts: dict[str, Callable[[], None]] = {
        "system": ensure_system,
        "pythons": ensure_pythons,
        "kernel": partial(ensure_kernel, 4),
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=list(parts))
    for part in parser.parse_args().parts:
        parts[part]()


if __name__ == "__main__":
    main()
