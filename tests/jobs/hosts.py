"""Test hosts for the proofs of jobs: namespaces of this machine, which reach only each other.

A proof runs under IN_PRIVATE in tests/make/jobs.mk, so nothing of them outlasts it.
"""

import os
import subprocess
from pathlib import Path

AHEAD = 750_000_000  # nanoseconds, of node2's wall clock
PATIENCE = 300

# It takes the place of ssh. node2 also seems to have booted a day earlier than the others.
ENTER = """#!/bin/sh
while [ "${1#-}" != "$1" ]; do shift; done
host=$1 top=${0%/*}
shift
unset LD_PRELOAD
if [ "$host" = node2 ]; then
    clocks='--time --monotonic 86400 --boottime 86400'
    export LD_PRELOAD="$top/wall_clock.so"
fi
exec ip netns exec "$host" unshare --uts --mount $clocks --fork \\
    sh -c "hostname $host && mount --bind '$top/disks/$host' '$top/local' && $*"
"""


def run(*command):
    words = [str(word) for word in command]
    result = subprocess.run(words, capture_output=True, text=True, timeout=PATIENCE)
    assert result.returncode == 0, f"{words}\n{result.stdout}{result.stderr}"
    return result.stdout


def make_hosts(count):
    """Makes node1 at 10.0.0.1, node2 at 10.0.0.2 and so on, with their files in the current folder.

    Returns a program that takes a host and then words for its shell, as ssh does. Each host sees a
    folder of its own as ./local.
    """
    assert os.getpid() == 1, "run this through make, which gives it namespaces of its own"
    addresses = {f"node{number}": f"10.0.0.{number}" for number in range(1, count + 1)}
    names = "".join(f"{address} {host}\n" for host, address in addresses.items())
    Path("hosts").write_text("127.0.0.1 localhost\n" + names)
    Path("local").mkdir(exist_ok=True)
    run("mount", "-t", "tmpfs", "none", "/run")
    run("mount", "--bind", "hosts", "/etc/hosts")
    run(*"ip link add switch up type bridge".split())
    for host, address in addresses.items():
        Path("disks", host).mkdir(parents=True, exist_ok=True)
        run("ip", "netns", "add", host)
        run(*f"ip link add {host} up master switch type veth peer name eth0 netns {host}".split())
        run("ip", "-n", host, "address", "add", f"{address}/24", "dev", "eth0")
        for device in "lo", "eth0":
            run("ip", "-n", host, "link", "set", device, "up")
    source = Path(__file__).with_name("wall_clock.c")
    definitions = "-D_GNU_SOURCE", f"-DAHEAD={AHEAD}"
    run("cc", "-shared", "-fPIC", *definitions, "-o", "wall_clock.so", source)
    enter = Path("enter").resolve()
    enter.write_text(ENTER)
    enter.chmod(0o755)
    return enter
