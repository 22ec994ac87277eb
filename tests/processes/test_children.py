"""A program that cannot be traced runs as it would, and the trace names it and says why."""

import os

import pytest
from harness import LOADER, NOBODY, Trace, as_root, build, record, succeed, write, xtrace

HELLO = '#include <stdio.h>\nint main(void) { puts("hello"); }'


def gaps_of(*command):
    """Also checks that the command behaves as it does untraced."""
    plain, traced = succeed(*command), xtrace("record", *command)
    errors = [line for line in traced.stderr.splitlines() if not line.startswith("xtrace: ")]
    assert (traced.returncode, traced.stdout, errors) == (
        0,
        plain.stdout,
        plain.stderr.splitlines(),
    )
    assert Trace().report()["complete"] == (Trace().gaps() == [])
    return Trace().gaps()


@pytest.mark.parametrize(
    "call, name",
    [
        ("subprocess.run('./app')", "./app"),
        ("subprocess.run('app', env={'PATH': '/absent:.'})", "./app"),
        ("os.system('./app')", "./app"),
        ("os.environ['PATH'] = '/absent:'; os.posix_spawnp('app', ['app'], {}); os.wait()", "app"),
        ("os.execv('script', ['script'])", "script"),
        ("os.execve(os.open('app', os.O_PATH), ['app'], {})", "a program"),
    ],
)
def test_static_child(python, call, name):
    build("app.c", HELLO, "-static")
    write("script", "#! ./app argument\n").chmod(0o755)
    gaps = gaps_of(python, "-c", f"import os, subprocess; {call}")
    assert gaps == [f"{name} is not traced, as it is statically linked"]


@pytest.mark.parametrize("name", ["ldconfig", "ldconfig.real"])
def test_ldconfig_is_no_loss_wherever_it_is(name):
    build("app.c", HELLO, "-static").rename(name)
    assert gaps_of("env", f"./{name}") == gaps_of("env", "PATH=.", name) == []


def test_a_child_with_an_empty_run_folder_is_left_out():
    program = build("app.c", HELLO, "-pg")
    assert gaps_of("env", "XTRACE_RUN=", program) == [] and Trace().calls() == {}


def test_static_program():
    (gap,) = gaps_of(build("app.c", HELLO, "-static"))
    assert "statically linked" in gap


def test_what_a_static_child_runs_is_traced(python):
    source = "#include <unistd.h>\nint main(int n, char **words) { execv(words[1], words + 1); }"
    build("app.c", source, "-static-pie")
    gaps = gaps_of("env", "-i", "./app", python, "-c", "def leaf(): pass\nleaf()")
    assert gaps == ["./app is not traced, as it is statically linked"]
    assert Trace().calls()["leaf"] == 1


def test_the_loader_is_not_taken_for_a_static_program():
    program = build("app.c", HELLO, "-pg")
    assert record("env", LOADER, program).calls() == {"main": 1}


def test_a_file_that_cannot_be_run_is_no_loss(python):
    build("app.c", HELLO, "-static").chmod(0o644)
    os.mkfifo("pipe", 0o755)
    assert gaps_of("sh", "-c", "./app; ./pipe; ./absent; true") == []


def test_child_for_another_c_library_gets_no_preload():
    os.symlink(LOADER, "ld-musl.so.1")
    source = """
        #include <stdio.h>
        #include <stdlib.h>
        int main(void) { puts(getenv("LD_PRELOAD") ?: "none"); }
        """
    build("app.c", source, "-Wl,--dynamic-linker=./ld-musl.so.1")
    for others in ("", "libm.so.6"):
        result = xtrace("record", "env", "./app", env={"LD_PRELOAD": others})
        assert result.stdout == (others or "none") + "\n"
        assert Trace().gaps() == [
            "./app is not traced, as it is built for another CPU or C library"
        ]


@as_root
@pytest.mark.parametrize("mode", [0o4755, 0o2755], ids=["setuid", "setgid"])
def test_privileged_program(mode):
    source = """
        #include <stdio.h>
        #include <sys/auxv.h>
        int main(void) { printf("%lu", getauxval(AT_SECURE)); }
        """
    program = build("app.c", source, "-finstrument-functions")
    os.chown(program, NOBODY, NOBODY)
    program.chmod(mode)

    # A mount or a container may have turned the bits off, and then nothing is in the way.
    if succeed(program).stdout == "0":
        assert gaps_of("env", "./app") == [] and Trace().calls() == {"main": 1}
        return
    assert gaps_of("env", "./app") == [
        "./app is not traced, as it is setuid or otherwise privileged"
    ]
    assert "setuid" in gaps_of("./app")[0]
    assert gaps_of("setpriv", "--no-new-privs", "./app") == [] and Trace().calls() == {"main": 1}


def test_setuid_to_the_same_user_is_traced():
    build("app.c", HELLO, "-pg").chmod(0o4755)
    assert record("env", "./app").calls() == {"main": 1}


@pytest.mark.parametrize("change", ["os.environ.clear()", "os.environ['LD_PRELOAD'] = 'libm.so.6'"])
def test_changed_environment(python, change):
    write("child.py", "def leaf(): pass\nleaf()")
    start = f"import os, subprocess, sys; {change}; "
    assert gaps_of(python, "-c", start + "subprocess.run([sys.executable, 'child.py'])") == []
    assert Trace().calls()["leaf"] == 1
    (gap,) = gaps_of(python, "-c", start + "os.system(sys.executable + ' child.py')")
    assert gap.startswith("system() or popen() ran a command")
