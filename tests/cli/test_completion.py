"""Completion, typed into the real shells."""

import os
import pty
import re
import subprocess
from pathlib import Path

import pytest
from harness import BUILD, XTRACE, succeed, write, xtrace
from viewers import viewer

SETUP = {
    "bash": f"source {BUILD}/share/bash-completion/completions/xtrace",
    "zsh": f"fpath=({BUILD}/share/zsh/site-functions $fpath); autoload compinit; compinit -uD",
}
SHELLS = {"bash": ["--norc", "-i"], "zsh": ["-f", "-i"]}

# What is typed, and the words that xtrace then gets, with a space for each "=".
LINES = {
    "expo\t--format pe\t-o traced\t": "export --format perfetto -o traced.py",
    "export --format=spe\t--fold-r\t": "export --format speedscope --fold-recursion",
    "report -F a:b --so\tca\t-d trace\t": "report -F a:b --sort calls -d trace.data",
    "report --data=trace\t": "report --data trace.data",
    "graph main --own\t": "graph main --own-code",
    "ctl sn\ttrace.\t": "ctl snapshot trace.data",
    "completion z\t": "completion zsh",
    "record -t 1ms special-p\t": "record -t 1ms special-program",
    "record -- special-p\tnotes\t": "record -- special-program notes of mine",
    "record special-program --no-lib\t": "record special-program --no-lib",
    "record --python=special-p\t": "record --python special-program",
    "record --python special\t": "record --python special.py",
    "record -m module special\t": "record -m module special.py",
    "check --exa\ttraced\t-- special-p\t": "check --exact traced.py -- special-program",
    "--pyth\t": "--python",
    "--no-libcall --python special\t": "--no-libcall --python special.py",
}


def type_lines(shell, setup, lines):
    """Returns what each line became."""
    script = f'{setup}; xtrace() {{ echo "$*" >>typed; }}\n'
    keys = script + "".join(f"xtrace {line}\n" for line in lines) + "exit\n"
    ours, theirs = pty.openpty()
    environment = {"PATH": f"{os.getcwd()}/bin:/usr/bin:/bin", "TERM": "xterm", "HOME": os.getcwd()}
    streams = {"stdin": theirs, "stdout": theirs, "stderr": theirs}
    command = ["setsid", "--ctty", "--wait", viewer(shell), *SHELLS[shell]]
    with subprocess.Popen(command, env=environment, **streams):
        os.close(theirs)
        os.write(ours, keys.encode())
        screen = b""
        try:
            while piece := os.read(ours, 65536):
                screen += piece
        except OSError:
            pass  # The shell has closed its terminal.
        os.close(ours)
    assert not re.search(rb"_arguments:|_xtrace\w*:|bash: ", screen), screen
    return [line.replace("=", " ").rstrip("/ ") for line in Path("typed").read_text().splitlines()]


@pytest.mark.parametrize("shell", SHELLS)
def test_commands_options_values_and_programs(shell):
    write("bin/special-program", "").chmod(0o755)
    for name in ("special.py", "traced.py", "notes of mine", "trace.data/header"):
        write(name, "")
    assert type_lines(shell, SETUP[shell], LINES) == list(LINES.values())


@pytest.mark.parametrize("shell", SHELLS)
def test_every_command_completes_its_options(shell):
    script = succeed(XTRACE, "completion", shell).stdout
    commands = re.findall(r"^  (?!xtrace)(\w+) ", succeed(XTRACE, "--help").stdout, re.M)
    for command in commands:
        options = re.findall(r"^ +(?:-\w, )?(--\w[\w-]*)", xtrace(command, "--help").stdout, re.M)
        part = re.search(rf"(?s)\n\t{command}\)\n.*? ;;\n\t\w", script)[0]
        assert options and [option for option in options if option not in part] == []
    write("script", script)
    setup = "autoload compinit; compinit -uD; " * (shell == "zsh") + "source ./script"
    typed = type_lines(shell, setup, [f"{command} --hel\t" for command in commands])
    assert typed == [f"{command} --help" for command in commands]


def test_another_shell_is_refused():
    result = xtrace("completion", "fish")
    assert (result.returncode, result.stdout) == (2, "") and "bash or zsh" in result.stderr
