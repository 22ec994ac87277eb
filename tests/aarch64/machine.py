#!/usr/bin/python3
"""Runs a command in an emulated arm64 machine that has no network, and exits with its status.

The machine has a copy of this tree at the same path, and the cross build's xtrace on PATH. What it
writes is lost, except in --folder. Its compilers work on files in that folder, or in $TMPDIR.
"""

import argparse
import io
import shlex
import shutil
import socket
import subprocess
import sys
import tarfile
import tempfile
import threading
from pathlib import Path

import compilers
import root

TREE = root.HERE.parents[1]

# Pointer authentication is on, with a cheap cipher. The counter is as slow as real ones get.
CPU = "max,pauth-impdef=on,sve=off,sme=off,cntfrq=24000000"

KERNEL_OPTIONS = """
    console=ttyAMA0 quiet panic=-1 mitigations=off cryptomgr.notests audit=0 nokaslr init_on_alloc=0
    """.split()

FAILED = 125


def parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=TREE / "build/aarch64")
    parser.add_argument("--folder", type=Path, help="run in a copy of this, and copy it back")
    parser.add_argument("--cores", type=int, default=1, help="several run in real time")
    parser.add_argument("--cpu", default=CPU, help="as for qemu (default: %(default)s)")
    parser.add_argument("--page-size", type=int, default=4, choices=root.KERNELS, help="in KiB")
    parser.add_argument("--fixed-addresses", action="store_true", help="starts programs faster")
    parser.add_argument("--system-python-only", action="store_true")
    parser.add_argument("--timeout", type=int, default=1800, help="in seconds")
    parser.add_argument("command", nargs=argparse.REMAINDER)
    return parser


def make_tree_disk(build: Path, work: Path) -> Path:
    """The sources and the cross build, less its objects."""
    stage = work / "tree"
    unused = shutil.ignore_patterns(".*", "build", "dist", "xtrace.data*")
    shutil.copytree(TREE, stage, symlinks=True, ignore=unused)
    if build.exists():
        objects = shutil.ignore_patterns("objects", "runtime")
        shutil.copytree(build, stage / build.relative_to(TREE), symlinks=True, ignore=objects)
    root.make_disk(stage, work / "tree.img")
    return work / "tree.img"


def make_initramfs(options: argparse.Namespace, work: Path, scratch: Path) -> Path:
    stage = work / "boot"
    guest = stage / "overlay/guest"
    shutil.copytree(root.kernel_folder(options.page_size) / "boot", stage)
    shutil.copytree(root.HERE / "guest", guest)
    (guest / "init").rename(stage / "init")
    (guest / "bin").mkdir()
    for name in compilers.COMMANDS:
        (guest / "bin" / name).symlink_to("../compiler")
    (stage / "overlay/dev").mkdir()
    for name, end in {"fd": "", "stdin": "/0", "stdout": "/1", "stderr": "/2"}.items():
        (stage / "overlay/dev" / name).symlink_to(f"/proc/self/fd{end}")

    folder = scratch / "folder" if options.folder else TREE
    if options.folder:
        rename = f"--transform=s|^\\.|{folder}|S"
        root.run("tar", "-cPf", guest / "folder.tar", rename, "-C", options.folder.resolve(), ".")
    settings = {
        "tree": TREE,
        "pythons": root.PYTHONS_IN_GUEST,
        "folder": folder,
        "output_port": "/dev/vport0p1",
        "request_port": "/dev/vport0p2",
        "export TMPDIR": scratch,
    }
    lines = [f"{name}={shlex.quote(str(value))}\n" for name, value in settings.items()]
    (guest / "settings").write_text("".join(lines))
    environment = {
        "HOME": "/root",
        "LANG": "C.UTF-8",
        "PATH": f"{options.build}/bin:/guest/bin:/usr/bin:/usr/sbin",
        "XTRACE_BUILD": options.build,
    }
    variables = [f"{name}={value}" for name, value in environment.items()]
    (guest / "job").write_text(shlex.join(["exec", "env", *variables, *options.command]))
    root.run("sh", "-c", "find . | cpio --quiet -o -H newc -R 0:0 >../initramfs", cwd=stage)
    return work / "initramfs"


def qemu_command(
    options: argparse.Namespace, work: Path, scratch: Path, ports: list[int]
) -> list[str]:
    disks = [root.SYSTEM.with_suffix(".img"), make_tree_disk(options.build, work)]
    disks += [] if options.system_python_only else [root.PYTHONS.with_suffix(".img")]
    devices = [f"virtio-blk-device,drive=disk{index}" for index in range(len(disks))]
    line = " ".join([*KERNEL_OPTIONS, *(["norandmaps"] if options.fixed_addresses else [])])
    words = ["qemu-system-aarch64", "-nodefaults", "-no-reboot", "-display", "none", "-nic", "none"]
    words += ["-machine", "virt,gic-version=3", "-cpu", options.cpu, "-smp", str(options.cores)]
    words += ["-m", "2G", "-serial", f"file:{work}/console", "-append", line]
    # Time then passes with the instructions, as on a 1 GHz CPU. So a fast timer does not starve a
    # program, and interrupts it at any instruction rather than only at branches.
    words += ["-icount", "shift=0"] if options.cores == 1 else []
    words += ["-kernel", str(root.kernel_folder(options.page_size) / "kernel")]
    words += ["-initrd", str(make_initramfs(options, work, scratch))]
    for index, disk in enumerate(disks):
        words += ["-drive", f"if=none,id=disk{index},file={disk},format=raw,snapshot=on"]
    # The kernel finds these in the opposite order.
    for device in reversed(["virtio-serial-device", *devices]):
        words += ["-device", device]
    for number, port in enumerate(ports, 1):
        words += ["-chardev", f"socket,id=port{number},fd={port}"]
        words += ["-device", f"virtserialport,chardev=port{number},nr={number}"]
    return words


def copy_output(port: socket.socket) -> None:
    while data := port.recv(65536):
        sys.stdout.buffer.write(data)
        sys.stdout.buffer.flush()


def serve(port: socket.socket, options: argparse.Namespace, scratch: Path) -> int | None:
    """Answers the guest until the command ends. Returns its status, unless the machine stops."""
    requests = port.makefile("rb")
    while line := requests.readline():
        if line == b"compile\n":
            status, reply = compilers.serve(requests.read(int(requests.readline())), scratch, TREE)
            port.sendall(f"{status} {len(reply)}\n".encode() + reply)
            continue
        if options.folder:
            shutil.rmtree(scratch, ignore_errors=True)
            result = io.BytesIO(requests.read(int(requests.readline())))
            with tarfile.open(fileobj=result) as archive:
                compilers.extract(archive, scratch)
            root.run("cp", "-a", f"{scratch}/folder/.", options.folder.resolve())
        return int(line.removeprefix(b"exit "))
    return None


def boot(options: argparse.Namespace) -> int:
    options.build = options.build.absolute()
    root.ensure_kernel(options.page_size)
    root.ensure_system()
    if not options.system_python_only:
        root.ensure_pythons()
    with tempfile.TemporaryDirectory(prefix="arm", dir="/tmp") as name:
        work, scratch = Path(name), Path(name, "t")
        (output, far_output), (requests, far_requests) = socket.socketpair(), socket.socketpair()
        with far_output, far_requests:
            ports = [far_output.fileno(), far_requests.fileno()]
            command = qemu_command(options, work, scratch, ports)
            # The emulator must not outlive this process, however that ends.
            command = ["setpriv", "--pdeathsig", "KILL", *command]
            qemu = subprocess.Popen(command, stdin=subprocess.DEVNULL, pass_fds=ports)
        copier = threading.Thread(target=copy_output, args=[output])
        timer = threading.Timer(options.timeout, qemu.kill)
        copier.start()
        timer.start()
        try:
            status = serve(requests, options, scratch)
            late = timer.finished.is_set()
        finally:
            timer.cancel()
            qemu.kill()
            qemu.wait()
            copier.join()
        if status is None:
            if (work / "console").exists():
                sys.stderr.write((work / "console").read_text(errors="replace")[-4000:])
            cause = f"was stopped after {options.timeout} s" if late else "stopped early"
            print(f"the emulated machine {cause}", file=sys.stderr)
        return FAILED if status is None else status


def main() -> None:
    options = parser().parse_args()
    if not options.command:
        parser().error("give a command to run")
    sys.exit(boot(options))


if __name__ == "__main__":
    main()
