"""Many threads, processes, functions, calls and signals, at a cost that follows the work done."""

import os
import resource

import pytest
from footprint import KILOBYTE, MEGABYTE, disk_usage, peak_memory
from harness import XTRACE, build, on_pythons, record, record_default, succeed, write


def few_descriptors():
    resource.setrlimit(resource.RLIMIT_NOFILE, (1024, 1024))


# Prints how its resident memory, its mappings and the run folder stand, before and after.
MEASURE = r"""
    #include <glob.h>
    #include <pthread.h>
    #include <stdio.h>
    #include <sys/stat.h>
    #include <sys/wait.h>
    #include <unistd.h>
    void leaf(void) {}
    __attribute__((no_instrument_function)) void measure(void) {
        long pages, mappings = 0, disk = 0;
        FILE *file = fopen("/proc/self/statm", "r");
        fscanf(file, "%*d %ld", &pages);
        freopen("/proc/self/maps", "r", file);
        for (int c; (c = getc(file)) != EOF;) mappings += c == '\n';
        fclose(file);
        glob_t paths;
        struct stat status;
        glob("xtrace.data/*/*", 0, 0, &paths);
        for (int i = 0; i < paths.gl_pathc; i++)
            disk += stat(paths.gl_pathv[i], &status) ? 0 : status.st_size;
        globfree(&paths);
        printf("%ld %ld %ld\n", pages * 4096, mappings, disk);
    }
    """


def growth(trace):
    before, after = (map(int, line.split()) for line in trace.result.stdout.splitlines())
    return dict(zip(["memory", "mappings", "disk"], (b - a for a, b in zip(before, after))))


def test_2000_live_threads_with_1024_descriptors():
    source = """
        pthread_barrier_t barrier;
        void *body(void *unused) {
            leaf();
            pthread_barrier_wait(&barrier);
            pthread_barrier_wait(&barrier);
            leaf();
        }
        int main(void) {
            static pthread_t threads[2000];
            pthread_barrier_init(&barrier, 0, 2001);
            pthread_attr_t small;
            pthread_attr_init(&small);
            pthread_attr_setstacksize(&small, 65536);
            measure();
            for (int i = 0; i < 2000; i++) pthread_create(&threads[i], &small, body, 0);
            pthread_barrier_wait(&barrier);
            measure();
            pthread_barrier_wait(&barrier);
            for (int i = 0; i < 2000; i++) pthread_join(threads[i], 0);
        }
        """
    trace = record(build("app.c", MEASURE + source, "-pg"), preexec_fn=few_descriptors)
    assert sorted(trace.trees()) == ["body(leaf leaf)"] * 2000 + ["main"]
    assert growth(trace)["memory"] <= 2000 * 40 * KILOBYTE
    assert growth(trace)["disk"] <= 2000 * 9 * KILOBYTE
    assert disk_usage() <= 2000 * 300  # about 170, and more as the threads live longer
    assert peak_memory("replay") <= 100 * MEGABYTE


def test_2000_live_python_threads(python):
    trace = record_default(
        python,
        """
        import os, threading
        threading.stack_size(256 * 1024)
        gate = threading.Lock()
        def leaf(): os.getpid()
        def body():
            leaf()
            with gate: leaf()
        threads = [threading.Thread(target=body) for _ in range(2000)]
        with gate:
            for thread in threads: thread.start()
        for thread in threads: thread.join()
        """,
        preexec_fn=few_descriptors,
    )
    assert trace.trees("-F", "leaf") == ["leaf(posix.getpid) leaf(posix.getpid)"] * 2000


def test_10000_short_threads():
    source = """
        void *body(void *unused) { leaf(); leaf(); }
        int main(void) {
            measure();
            for (int i = 0; i < 10000; i++) {
                pthread_t thread;
                pthread_create(&thread, 0, body, 0);
                pthread_join(thread, 0);
            }
            measure();
        }
        """
    trace = record(build("app.c", MEASURE + source, "-pg"))
    assert trace.calls() == {"main": 1, "body": 10000, "leaf": 20000}
    assert len(trace.report("--group-by=thread")["groups"]) == 10001
    assert growth(trace)["memory"] <= 4 * MEGABYTE
    assert growth(trace)["mappings"] <= 10
    assert disk_usage() <= 10000 * 200
    assert peak_memory("replay") <= 50 * MEGABYTE


def test_1000_forks():
    source = """
        int main(void) {
            int gate[2];
            pipe(gate);
            for (int i = 0; i < 1000; i++) {
                if (fork()) continue;
                leaf();
                close(gate[1]);
                read(gate[0], &i, 1);
                leaf();
                _exit(0);
            }
            close(gate[1]);
            while (wait(0) > 0) {}
        }
        """
    trace = record(build("app.c", MEASURE + source, "-pg"), preexec_fn=few_descriptors)
    assert trace.trees() == ["main"] + ["^main(leaf leaf)?"] * 1000
    assert disk_usage() <= 1000 * 5 * KILOBYTE


def test_1000_python_forks(python):
    trace = record_default(
        python,
        """
        import os
        def child(): os.getppid()
        for _ in range(1000):
            if not os.fork():
                child()
                os._exit(0)
            os.wait()
        """,
    )
    assert trace.trees("-F", "child") == ["child(posix.getppid)"] * 1000
    assert disk_usage() <= 1000 * 5 * KILOBYTE


def test_a_million_code_objects(python):
    """Each is freed after its call, so addresses are reused all the time."""
    script = """
        import types
        def template(): pass
        fields = [f for f in ("co_name", "co_qualname") if hasattr(template.__code__, f)]
        for n in range(1000000):
            code = template.__code__.replace(**dict.fromkeys(fields, "f%d" % n))
            types.FunctionType(code, globals())()
        """
    result = succeed(XTRACE, "record", f"--python={python}", write("script.py", script))
    report = succeed(XTRACE, "report", "--format=csv")
    assert result.stderr + report.stderr == ""
    header, *rows = (line.split(",", 8) for line in report.stdout.splitlines())
    name, calls = header.index("name"), header.index("calls")
    once = {row[name] for row in rows if row[calls] == "1"}
    assert all(f"f{n}" in once for n in range(1000000))
    assert disk_usage() <= 1000000 * (128 + len(os.getcwd()))


@on_pythons("3.14t")
@pytest.mark.parametrize("hook", ["monitor", "frame"])
def test_warm_calls_write_nothing_that_threads_share(python, hook):
    """They run with the runtime's variables, and so its locks, made read-only."""
    library = build(
        "lib.c",
        r"""
        #define _GNU_SOURCE
        #include <link.h>
        #include <stdio.h>
        #include <string.h>
        #include <sys/mman.h>
        static unsigned long low, high, ranges[16][2], count;
        static int find(struct dl_phdr_info *object, size_t size, void *unused) {
            for (int i = 0; strstr(object->dlpi_name, "libmcount") && i < object->dlpi_phnum; i++)
                if (object->dlpi_phdr[i].p_type == PT_LOAD) {
                    low = object->dlpi_addr;
                    high = low + object->dlpi_phdr[i].p_vaddr + object->dlpi_phdr[i].p_memsz;
                }
            return 0;
        }
        int freeze(void) {
            FILE *maps = fopen("/proc/self/maps", "r");
            unsigned long start, end;
            char mode[5];
            dl_iterate_phdr(find, 0);
            while (fscanf(maps, "%lx-%lx %4s%*[^\n]", &start, &end, mode) == 3)
                if (start >= low && start < high && mode[1] == 'w') {
                    ranges[count][0] = start;
                    ranges[count++][1] = (end < high ? end : high) - start;
                }
            for (int i = 0; i < count; i++)
                if (mprotect((void *)ranges[i][0], ranges[i][1], PROT_READ)) return 0;
            return count;
        }
        int thaw(void) {
            for (int i = 0; i < count; i++)
                mprotect((void *)ranges[i][0], ranges[i][1], PROT_READ | PROT_WRITE);
            return 0;
        }
        int run_frozen(void (*function)(void)) {
            function();
            int frozen = freeze();
            function();
            thaw();
            return frozen;
        }
        """,
        "-shared",
    )
    trace = record_default(
        python,
        f"""
        import collections, ctypes, math
        def numbers(): yield 1
        def fail(): raise ValueError
        def work():
            for n in range(20000):
                math.gcd(n, 6), {{}}.get(n), collections.deque().append, sum(numbers())
                try: fail()
                except ValueError: pass
        print(ctypes.CDLL("{library}").run_frozen(ctypes.CFUNCTYPE(None)(work)))
        """,
        f"--hook={hook}",
    )
    assert int(trace.result.stdout) > 0
    calls = trace.calls("-F", "work")
    names = ["numbers", "fail", "math.gcd", "dict.get", "collections.deque", "sum"]
    assert [calls[name] for name in names] == [40000] * len(names)


def test_signal_handlers_that_interrupt_the_hot_path(instrument):
    """Each thread takes a thousand signals, while its ring grows and then wraps."""
    program = instrument(
        "app.c",
        r"""
        #include <pthread.h>
        #include <signal.h>
        #include <stdio.h>
        #include <time.h>
        #include <unistd.h>
        #include <sys/syscall.h>
        _Atomic long leaves, handlers;
        __thread volatile int handled;
        __thread timer_t timer;
        struct itimerspec soon = { .it_value.tv_nsec = 20000 };
        KEEP void inside(void) { EFFECT; }
        KEEP void handler(int unused) { inside(); inside(); handlers++; handled++; EFFECT; }
        KEEP void leaf(void) { EFFECT; }
        KEEP void middle(void) { leaf(); leaf(); EFFECT; }
        KEEP void *body(void *unused) {
            struct sigevent event = { .sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGUSR1 };
            event._sigev_un._tid = syscall(SYS_gettid);
            timer_create(CLOCK_MONOTONIC, &event, &timer);
            for (int round = 0; round < 1000; round++) {
                long count = 0;
                timer_settime(timer, 0, &soon, 0);
                for (; handled == round && count < 2000; count += 2) middle();
                while (handled == round) {}
                leaves += count;
            }
            return 0;
        }
        int main(void) {
            pthread_t threads[4];
            signal(SIGUSR1, handler);
            for (int i = 0; i < 4; i++) pthread_create(&threads[i], 0, body, 0);
            for (int i = 0; i < 4; i++) pthread_join(threads[i], 0);
            printf("%ld\n", leaves);
        }
        """,
        "-lrt",
    )
    trace = instrument.record(program)
    leaves = int(trace.result.stdout)
    expected = {"body": 4, "middle": leaves // 2, "leaf": leaves, "handler": 4000, "inside": 8000}
    assert trace.calls("-F", "body") == expected
    assert trace.calls("-F", "handler") == {"handler": 4000, "inside": 8000}
    assert trace.calls("-F", "leaf", "-N", "handler") == {"leaf": leaves}
