"""Threads and child processes, however they are started."""

import pytest
from harness import (
    RAW_FORK,
    Trace,
    build,
    on_pythons,
    record,
    record_python,
    since,
    succeed,
    wait_until,
    write,
    xtrace,
)


@on_pythons()
def test_python_threads(python):
    trace = record_python(
        python,
        """
        import threading
        def leaf(): pass
        def body():
            for _ in range(50000): leaf()
        threads = [threading.Thread(target=body) for _ in range(4)]
        for thread in threads: thread.start()
        for thread in threads: thread.join()
        """,
    )
    groups = trace.report("-F", "body", "--group-by=thread")["groups"]
    assert [group["calls"] for group in groups] == [50001] * 4
    assert trace.calls("--tid", groups[0]["tid"])["leaf"] == 50000


@on_pythons()
@pytest.mark.parametrize("hook", ["default", "profile"])
def test_thread_started_from_c_calls_python(python, hook):
    library = build(
        "lib.c",
        """
        #include <pthread.h>
        static void *body(void *back) { ((void (*)(void))back)(); ((void (*)(void))back)(); }
        void spawn(void *back) {
            pthread_t thread;
            pthread_create(&thread, 0, body, back);
            pthread_join(thread, 0);
        }
        """,
        "-pg",
        "-shared",
    )
    trace = record_python(
        python,
        f"""
        import ctypes
        def leaf(): pass
        def back(): leaf()
        ctypes.CDLL("{library}").spawn(ctypes.CFUNCTYPE(None)(back))
        """,
        f"--hook={hook}",
    )
    assert trace.trees("-F", "spawn", "-F", "body") == ["spawn", "body(back(leaf) back(leaf))"]


def test_thread_exit_and_destructors():
    program = build(
        "app.c",
        """
        #include <pthread.h>
        pthread_key_t key;
        void destroy(void *value) {}
        void quit(void) { pthread_exit(0); }
        void *quitter(void *unused) { quit(); }
        void *keeper(void *unused) { pthread_setspecific(key, &key); return 0; }
        int main(void) {
            pthread_t thread;
            pthread_key_create(&key, destroy);
            pthread_create(&thread, 0, quitter, 0); pthread_join(thread, 0);
            pthread_create(&thread, 0, keeper, 0); pthread_join(thread, 0);
        }
        """,
        "-pg",
    )
    assert record(program).trees() == ["main", "quitter(quit!)?", "keeper destroy"]


@on_pythons()
def test_forked_child_starts_inside_its_parents_frames(python):
    trace = record_python(
        python,
        """
        import os
        def leaf(): pass
        def split():
            child = os.fork()
            if child: os.waitpid(child, 0)
            return child
        def main():
            leaf()
            if not split():
                leaf()
                os._exit(0)
        main()
        """,
    )
    assert trace.trees("-F", "main", "-N", "*.*") == ["main(leaf split)", "^main(^split leaf)?"]
    calls = trace.calls()
    assert (calls["main"], calls["split"], calls["leaf"]) == (1, 1, 2)

    parent, child = trace.info()["processes"]
    assert (child["origin"], child["parent"]) == ("fork", parent["id"])
    assert trace.tree("--pid", child["pid"], "-D", "2") == "^<module:__main__>(^main?)?"


@pytest.mark.parametrize("call", ["fork()", "_Fork()", RAW_FORK])
def test_native_fork(call):
    program = build(
        "app.c",
        f"""
        #define _GNU_SOURCE
        #include <sys/syscall.h>
        #include <sys/wait.h>
        #include <unistd.h>
        void leaf(void) {{}}
        int split(void) {{ int child = {call}; wait(0); return child; }}
        int main(void) {{ leaf(); if (!split()) leaf(); }}
        """,
        "-pg",
    )
    assert record(program).trees() == ["main(leaf split)", "^main(^split leaf)"]


def test_vfork_child_has_its_own_tree():
    program = build(
        "app.c",
        """
        #include <sys/wait.h>
        #include <unistd.h>
        void leaf(void) {}
        void become(char *self) { execl(self, self, "child", (char *)0); }
        void start(char *self) { if (!vfork()) become(self); wait(0); leaf(); }
        int main(int argc, char **argv) { if (argc == 1) start(argv[0]); else leaf(); }
        """,
        "-pg",
    )
    parent, child = record(program).trees()
    assert parent == "main(start(leaf))"
    assert child == "^main(^start(become?)?)? main(leaf)"


def test_vfork_child_ends_at_its_exec_though_the_parent_runs_later():
    source = """
        #include <signal.h>
        #include <sys/wait.h>
        #include <unistd.h>
        void leaf(void) {}
        void become(char *self) { kill(getppid(), SIGSTOP), execl(self, self, "child", (char *)0); }
        int main(int argc, char **argv) {
            if (argc > 1) return leaf(), kill(getppid(), SIGCONT);
            if (!fork() && !vfork()) become(argv[0]);
            wait(0);
        }
        """
    assert "^main(become?)? main(leaf)" in record(build("app.c", source, "-pg")).trees()


@pytest.mark.parametrize(
    "call",
    [
        "execve(self, words, empty)",
        "(clearenv(), execv(self, words))",
        "(clearenv(), execvp(self, words))",
        "execvpe(self, words, empty)",
        '(clearenv(), execl(self, self, "child", NULL))',
        '(clearenv(), execlp(self, self, "child", NULL))',
        'execle(self, self, "child", NULL, empty)',
        "fexecve(open(self, O_RDONLY), words, empty)",
        "execveat(AT_FDCWD, self, words, empty, 0)",
        "posix_spawn(0, self, 0, 0, words, empty)",
        "posix_spawnp(0, self, 0, 0, words, empty)",
        'system("./app child")',
    ],
)
def test_every_way_to_run_a_program(call):
    program = build(
        "app.c",
        f"""
        #define _GNU_SOURCE
        #include <fcntl.h>
        #include <spawn.h>
        #include <stdlib.h>
        #include <sys/wait.h>
        #include <unistd.h>
        void child(void) {{}}
        int main(int argc, char **argv) {{
            char *self = argv[0], *words[] = {{ self, "child", 0 }}, *empty[] = {{ 0 }};
            if (argc > 1) child(); else {call};
            wait(0);
        }}
        """,
        "-pg",
    )
    assert record(program).calls() == {"main": 2, "child": 1}


def test_exec_ends_the_open_calls():
    program = build(
        "app.c",
        """
        #include <unistd.h>
        void become(char *self) { execl(self, self, "again", (char *)0); }
        int main(int argc, char **argv) { if (argc == 1) become(argv[0]); }
        """,
        "-pg",
    )
    trace = record(program)
    assert trace.tree() == "main(become?)? main"
    assert [process["origin"] for process in trace.info()["processes"]] == ["start", "exec"]


POOL = """
    import multiprocessing, sys
    def job(arguments):
        shared, n = arguments
        shared.append(n)
        return n * n
    def collect(results):
        print(results)
    if __name__ == "__main__":
        if sys.argv[1:]: multiprocessing.set_start_method(sys.argv[1])
        manager = multiprocessing.Manager()
        shared = manager.list()
        pool = multiprocessing.Pool(2)
        pool.map_async(job, [(shared, n) for n in range(8)], callback=collect).wait()
        pool.close()
        pool.join()
        print(sorted(shared[:]))
    """


@pytest.mark.parametrize(
    "python, method",
    [
        ("2.7", None),
        *((name, "fork") for name in since("3.6")),
        # tests/cases spawns on each from 3.8, and a fork server is a spawned process that forks.
        *((name, "spawn") for name in ("3.6", "3.7", "system")),
        *((name, "forkserver") for name in ("3.6", "system", "3.14", "3.14t", "3.15")),
    ],
    indirect=["python"],
)
def test_pool_with_manager_and_callback(python, method):
    words = [write("pool.py", POOL), *([method] if method else [])]
    trace = record(f"--python={python}", *words)
    assert trace.result.stdout == succeed(python, *words).stdout
    calls = trace.calls()
    assert (calls["job"], calls["collect"]) == (8, 1)


LINGERING = """
    import os, time
    def leaf(): pass
    if not os.fork():
        for fd in (0, 1, 2): os.close(fd)
        while not os.path.exists("go"): time.sleep(0.01)
        for _ in range(400000): leaf()
        open("done", "w").close()
    """


def test_descendant_that_lives_on_keeps_recording(python, tmp_path):
    trace = record_python(python, LINGERING)
    assert trace.calls()["leaf"] == 0
    write("go", "")
    wait_until((tmp_path / "done").exists)
    assert Trace().calls()["leaf"] == 400000
    assert Trace().gaps() == []


def test_fork_in_a_handler_that_interrupts_the_hot_path():
    source = """
        #include <signal.h>
        #include <stdlib.h>
        #include <sys/time.h>
        #include <sys/wait.h>
        #include <unistd.h>
        volatile int forks, failures, is_child;
        __attribute__((no_instrument_function)) void handler(int number) {
            int status;
            if (!fork()) { is_child = 1; return; }
            wait(&status);
            failures += status != 0;
            if (++forks < 100) setitimer(ITIMER_REAL, &(struct itimerval){ {}, { 0, 100 } }, 0);
        }
        void leaf(void) {}
        int main(void) {
            signal(SIGALRM, handler);
            raise(SIGALRM);
            while (forks < 100 && !is_child) leaf();
            return is_child ? 0 : failures;
        }
        """
    assert record(build("app.c", source, "-pg")).calls()["main"] == 1


def test_signal_as_vfork_returns_stays_with_the_parent():
    source = """
        #include <signal.h>
        #include <unistd.h>
        void handler(int number) {}
        int main(void) {
            signal(SIGUSR1, handler);
            if (!vfork()) { kill(getppid(), SIGUSR1); _exit(0); }
        }
        """
    assert record(build("app.c", source, "-pg")).trees() == ["main(handler)"]


def test_threads_that_free_after_their_destructors_leave_no_mappings():
    source = r"""
        #include <pthread.h>
        #include <stdio.h>
        void __libc_free(void *);
        void free(void *memory) { __libc_free(memory); }
        void *body(void *unused) { return 0; }
        int main(void) {
            pthread_t thread;
            int lines = 0, c;
            for (int i = 0; i < 300; i++) {
                pthread_create(&thread, 0, body, 0);
                pthread_join(thread, 0);
            }
            for (FILE *maps = fopen("/proc/self/maps", "r"); (c = getc(maps)) != EOF;)
                lines += c == '\n';
            printf("%d", lines);
        }
        """
    assert int(record(build("app.c", source, "-pg", "-fno-builtin")).result.stdout) < 200


@pytest.mark.parametrize("ending", ["os._exit(0)", "os.kill(os.getpid(), 9)"])
def test_a_childs_open_calls_last_until_its_end(python, ending):
    source = f"""
        import os, time
        def hang(): time.sleep(1); {ending}
        os.wait() if os.fork() else hang()
        """
    # Of a killed process, all that is known is when the recorder last saw it.
    assert record_python(python, source).rows()["hang"]["total_ns"] >= (
        1e9 if "exit" in ending else 1
    )


def test_descendant_follows_its_trace_when_another_recording_moves_it(python, tmp_path):
    record_python(python, LINGERING)
    record_python(python, "pass")
    write("go", "")
    wait_until((tmp_path / "done").exists)
    assert Trace("xtrace.data.old").calls()["leaf"] == 400000
    assert Trace().calls()["leaf"] == 0


def test_shell_command_with_a_cleared_environment_is_reported(python):
    code = "import os; os.environ.clear(); os.system('true')"
    assert "so it is not traced" in xtrace("record", f"--python={python}", "-c", code).stderr
