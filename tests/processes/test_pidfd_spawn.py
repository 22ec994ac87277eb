"""Children that are started with the pidfd_spawn of glibc 2.39."""

import os

import interpreters
import pytest
from harness import LOADER, Trace, build, record, succeed, xtrace

SOURCE = """
    #define _GNU_SOURCE
    #include <dlfcn.h>
    #include <stdlib.h>
    #include <sys/wait.h>
    typedef int spawn(int *, const char *, void *, void *, char **, char **);
    spawn pidfd_spawn, pidfd_spawnp;
    void child(void) {}
    int main(int argc, char **argv) {
        char *self = argv[0], *words[] = { self, "child", 0 }, *empty[] = { 0 };
        siginfo_t end;
        int fd;
        if (argc > 1) return child(), 0;
        return %s || waitid(3 /* P_PIDFD */, fd, &end, WEXITED) || end.si_status;
    }
    """


def build_for_new_glibc(call, *flags):
    folder = interpreters.CACHE / "glibc-2.39"
    if not folder.exists():
        pytest.skip("glibc 2.39 is not installed; tests/install-packages installs it")
    loader = folder / os.path.basename(LOADER)
    linking = f"-Wl,--dynamic-linker={loader},--disable-new-dtags,-rpath={folder}"
    libraries = (folder / "libc.so.6", loader)
    return build("app.c", SOURCE % call, "-finstrument-functions", linking, *libraries, *flags)


@pytest.mark.parametrize(
    ("function", "binding"),
    [
        ("pidfd_spawn", "lazy"),
        ("pidfd_spawnp", "now"),
        ('((spawn *)dlsym(RTLD_DEFAULT, "pidfd_spawn"))', "now"),
    ],
)
def test_child_with_an_empty_environment_is_traced(function, binding):
    program = build_for_new_glibc(f"{function}(&fd, self, 0, 0, words, empty)", f"-Wl,-z,{binding}")
    assert record(program).calls() == {"main": 2, "child": 1}


def test_static_child_is_a_gap():
    build("alone.c", "int main(void) {}", "-static")
    program = build_for_new_glibc('pidfd_spawnp(&fd, "./alone", 0, 0, words, empty)')
    assert xtrace("record", program).returncode == 0
    (gap,) = Trace().gaps()
    assert "./alone is not traced" in gap


def test_program_that_probes_finds_it_only_where_libc_has_it():
    source = """
        #include <stdio.h>
        int pidfd_spawn() __attribute__((weak));
        int main(void) { printf("%d", pidfd_spawn != 0); }
        """
    program = build("app.c", source, "-pg")
    assert record(program).result.stdout == succeed(program).stdout
