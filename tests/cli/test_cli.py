"""Options, exit statuses, signals and the data directory."""

import os
import pty
import re
import signal
import subprocess
from pathlib import Path

import pytest
from harness import ROOT, XTRACE, Trace, build, record, run, succeed, write, xtrace

COMMANDS = ["record", "live", "replay", "report", "info", "graph", "export", "usage", "view", "tui"]
COMMANDS += ["summary", "waits", "whatif", "annotate", "slowest", "sql"]


@pytest.fixture
def app():
    return build("app.c", "int main(int argc, char **argv) { return argc - 1; }", "-pg")


@pytest.mark.parametrize("command", COMMANDS)
def test_help_lists_each_option_once_in_groups_that_fit_a_screen(command):
    groups = succeed(XTRACE, command, "--help").stdout.split("\n\n")[2:-1]
    titles = [group.split("\n")[0] for group in groups]
    rows = [row for group in groups for row in group.split("\n")[1:]]
    assert titles[0] == "options:" and all(re.fullmatch("[a-z ]+:", title) for title in titles)
    assert len(set(titles)) == len(titles) and len(set(rows)) == len(rows)
    assert all(0 < group.count("\n") < 24 for group in groups)
    assert max(map(len, rows)) <= 100 and "seldom needed:" not in titles[:-1]


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_examples_and_the_manual_has_every_option(command):
    assert f"\n  {command} " in succeed(XTRACE, "--help").stdout
    text = succeed(XTRACE, command, "--help").stdout
    assert "\nexamples:\n  xtrace " in text
    pages = ["xtrace", f"xtrace-{command}"]
    pages += ["xtrace-record", "xtrace-replay"] if command == "live" else []
    manual = "".join((ROOT / f"doc/man/{page}.1.scd").read_text() for page in pages)
    options = re.findall(r"^ +(?:-\w, )?(--[\w-]+|-\w)", text, re.MULTILINE)
    assert len(options) >= 10
    assert [option for option in options if f"*{option}*" not in manual] == []


@pytest.mark.parametrize(
    "words, status, message",
    [
        (["frobnicate"], 2, "unknown command 'frobnicate'; see"),
        (["sumary"], 2, "unknown command 'sumary'; did you mean 'summary'? See"),
        (["attach", "1234"], 2, "use xtrace record -p PID"),
        (["report"], 2, "there is no trace in xtrace.data"),
        (
            ["report", "--sort", "speed"],
            2,
            "takes total, self, calls, avg, max, name, elapsed, cpu, self-cpu, allocated, "
            "self-allocated, retained or peak, not 'speed'",
        ),
        (["report", "--top", "0"], 2, "--top takes a whole number from 1 up"),
        (["report", "--so", "self"], 2, "unknown option --so"),
        (["report", "some.data"], 2, "give a data directory with -d"),
        (["replay", "-t", "5"], 2, "-t takes a time with a unit"),
        (["replay", "-r", "2s~1s"], 2, "-r takes FROM~TO"),
        (["replay", "--tid", "1,x"], 2, "--tid takes ids"),
        (["replay", "-F"], 2, "-F needs a value"),
        (["replay", "--own-code=yes"], 2, "--own-code takes no value"),
        (["replay", "--match=regex", "-F", "("], 2, "'(' is not a regular expression"),
        (["record"], 125, "no command to record"),
        (["record", "--hook", "magic", "true"], 125, "--hook takes"),
        (["record", "--project", "absent", "true"], 125, "--project absent is not a directory"),
        (["record", "-d", "no/such/place", "true"], 125, "cannot create no/such/place"),
        (["record", "no-such-command"], 127, "cannot run no-such-command"),
        (["record", "--python=./absent", "app.py"], 127, "cannot run ./absent"),
        (["record", "app.py"], 127, "add --python"),
        (["record", "/etc/passwd"], 126, "Permission denied"),
    ],
    ids=str,
)
def test_bad_usage(words, status, message):
    result = xtrace(*words)
    assert (result.returncode, result.stdout) == (status, "")
    assert message in result.stderr
    assert os.listdir() == []


def test_options_end_at_the_command(app):
    assert record(app, "-d", "elsewhere", status=2).tree() == "main"
    assert record("--", app, "--", status=1).tree() == "main"


def test_a_program_in_this_directory_needs_its_path(app):
    result = xtrace("record", Path(app).name)
    assert result.returncode == 127 and "it is not in PATH; for the file in this" in result.stderr


def test_nothing_to_trace_is_explained(app):
    result = xtrace("record", "true")
    assert result.returncode == 0 and "no Python or R code and no instrumented" in result.stderr
    assert "no call passed the filters" in xtrace("record", "-F", "absent", app).stderr


def test_live_replays_and_leaves_nothing(app, python):
    Path("tmp").mkdir()
    for words in (["live", app, "x"], [app, "x"], ["-D", "1", app, "x"]):
        result = xtrace(*words, env={"TMPDIR": "tmp"})
        assert (result.returncode, result.stderr) == (1, "")
        assert result.stdout.endswith("| main();\n")
    code = "def f(): g()\ndef g(): print('hi')\nf()"
    result = xtrace(f"--python={python}", "-F", "f", "-H", "f", "-D", "1", "-c", code)
    assert re.fullmatch(r"hi\n# DURATION.*\n.*\| g\(\);\n", result.stdout)
    assert os.listdir("tmp") == [] and not Path("xtrace.data").exists()


def test_earlier_trace_moves_aside(app):
    for arguments in range(3):
        record("-d", "xtrace.data/", app, *"x" * arguments, status=arguments)
    assert [Trace(name).info()["exit_status"] for name in ("xtrace.data", "xtrace.data.old")] == [
        2,
        1,
    ]
    assert Path("xtrace.data").stat().st_mode & 0o777 == 0o700
    assert xtrace("record", "no-such-command").returncode == 127
    assert Trace().info()["exit_status"] == 2


@pytest.mark.parametrize(
    "name, after_a_trace",
    [
        ("xtrace.data", False),
        ("xtrace.data/notes.txt", False),
        ("xtrace.data/events", False),
        ("xtrace.data/notes.txt", True),
        ("xtrace.data/run-mine/notes.txt", True),
        ("xtrace.data.old/notes.txt", True),
        ("xtrace.data.old", True),
    ],
)
def test_other_files_are_never_touched(app, name, after_a_trace):
    if after_a_trace:
        record(app)
    precious = write(name, "precious")
    result = xtrace("record", app)
    assert result.returncode == 125 and "xtrace.data" in result.stderr
    assert precious.read_text() == "precious"


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGHUP])
def test_a_signal_to_xtrace_reaches_the_program(number):
    source = """
        #include <signal.h>
        #include <unistd.h>
        int main(void) { signal(NUMBER, SIG_DFL); write(1, "!", 1); pause(); }
        """
    program = build("app.c", source, "-pg", f"-DNUMBER={int(number)}")
    with subprocess.Popen([XTRACE, "record", program], stdout=subprocess.PIPE) as process:
        process.stdout.read(1)
        process.send_signal(number)
    assert process.returncode == -number
    assert (Trace().info()["signal"], Trace().tree()) == (number, "main?")


def test_the_program_inherits_signals_and_descriptors_unchanged():
    def prepare():
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
        os.close(0)

    for command in (["grep", "^Sig[BIC]", "/proc/self/status"], ["ls", "/proc/self/fd"]):
        traced = xtrace("record", *command, preexec_fn=prepare)
        assert traced.stdout == succeed(*command, preexec_fn=prepare).stdout


def test_output_errors(python):
    record(f"--python={python}", "-c", "import argparse, json")
    closed_early = run("bash", "-c", f"set -o pipefail; '{XTRACE}' replay --all-frames | head -1")
    assert (closed_early.returncode, closed_early.stderr) == (0, "")
    full = run("bash", "-c", f"'{XTRACE}' report >/dev/full")
    assert full.returncode == 2 and "No space left" in full.stderr


def test_a_script_whose_interpreter_is_gone_leaves_the_earlier_trace(app):
    record(app)
    write("stale", "#!/absent/python\n").chmod(0o755)
    result = xtrace("record", "./stale")
    assert result.returncode == 127 and "/absent/python, the interpreter of" in result.stderr
    assert Trace().tree() == "main"


def test_a_failed_exec_puts_the_earlier_trace_back(app):
    record(app)
    program = build("other.c", "int main(void) {}", "-Wl,--dynamic-linker=/absent")
    assert xtrace("record", program).returncode == 127
    assert Trace().tree() == "main"


def test_hang_up_reaches_the_program_when_xtrace_leads_the_session():
    program = build("app.c", 'int main(void) { write(1, "!", 1); pause(); }', "-pg")
    pid, terminal = pty.fork()
    if not pid:
        signal.signal(signal.SIGHUP, signal.SIG_DFL)
        os.execv(XTRACE, [XTRACE, "record", program])
    os.read(terminal, 1)
    os.close(terminal)
    assert os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) == -signal.SIGHUP


def test_a_pipe_closes_when_the_program_closes_it():
    reader, writer = os.pipe()
    program = build("app.c", f"int main(void) {{ close(1); close({writer}); getchar(); }}", "-pg")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "pass_fds": [writer]}
    with subprocess.Popen([XTRACE, "record", program], **pipes) as process:
        os.close(writer)
        assert (os.read(reader, 1), process.stdout.read(), process.poll()) == (b"", b"", None)
    os.close(reader)


def test_deleted_data_directory_is_reported():
    result = xtrace("record", "rm", "-r", "xtrace.data")
    assert result.returncode == 0 and "was deleted during the recording" in result.stderr
