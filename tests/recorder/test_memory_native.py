"""record --memory in native programs: each allocator's blocks and frees are counted once."""

import ctypes.util
from pathlib import Path

import pytest
from attaching import Attached, needs_ptrace, start
from harness import BUILD, ROOT, Trace, build, record, succeed, wait_until, xtrace
from stored_heap import RESIDENT, Heap, records

EXACT = "--memory-step=1"
PRELUDE = """
    #define _GNU_SOURCE 1
    #include <assert.h>
    #include <dlfcn.h>
    #include <errno.h>
    #include <malloc.h>
    #include <pthread.h>
    #include <stdio.h>
    #include <stdlib.h>
    #include <string.h>
    #include <sys/mman.h>
    #include <sys/wait.h>
    #include <unistd.h>
    """


def program(source, *flags, name="program.c"):
    return build(name, PRELUDE + source, "-finstrument-functions", "-fno-builtin", *flags)


@pytest.fixture(params=["libc", "jemalloc", "tcmalloc_minimal"])
def preloaded(request):
    """Put before a command."""
    if request.param == "libc":
        return []
    library = ctypes.util.find_library(request.param)
    if not library:
        pytest.skip(f"lib{request.param} is not installed; ./configure --install-deps installs it")
    return ["env", f"LD_PRELOAD={library}"]


def test_the_runtime_exports_no_allocator():
    exports = succeed("nm", "-D", "--defined-only", BUILD / "lib/xtrace/libmcount.so").stdout
    assert not {"malloc", "free", "mmap", "munmap", "_Znwm"} & set(exports.split())


def test_without_the_option_nothing_is_wrapped():
    source = """
        int main(void) {
            Dl_info info;
            dladdr(dlsym(RTLD_DEFAULT, "malloc"), &info);
            puts(strrchr(info.dli_fname, '/'));
        }
        """
    assert record(program(source)).result.stdout == "/libc.so.6\n"


def test_each_of_the_malloc_family_counts_once(preloaded):
    source = """
        void (*through_data)(void *) = free;
        void plain(void) { void *p; free(malloc(11)); through_data(calloc(3, 4)); malloc(13);
            free(aligned_alloc(64, 128)); free(memalign(64, 15)); free(valloc(16));
            posix_memalign(&p, 64, 17); free(p); free(strdup("seventeen letters")); free(0); }
        void huge(void) { free(malloc(50000000)); }
        void grow(void) { void *p = realloc(0, 20); p = realloc(p, 300000);
            p = reallocarray(p, 7, 10); }
        void fail(void) { void *p = malloc(30), *q; errno = 0;
            assert(!malloc(-1ul / 2) && errno == ENOMEM && !realloc(p, -1ul / 2));
            assert(!reallocarray(p, 1ul << 32, 1ul << 32) && posix_memalign(&q, 3, 8) == EINVAL); }
        int main(void) { plain(); huge(); grow(); fail(); }
        """
    record(EXACT, *preloaded, program(source))
    heap = Heap()
    assert heap.sizes("plain") == [11, 12, 13, 128, 15, 16, 17, 18]
    assert heap.sizes("huge") == [50_000_000]
    assert heap.sizes("grow") == [20, 300_000, 70]
    assert heap.sizes("fail") == [30]
    assert [heap.retained(name) for name in ("plain", "huge", "grow", "fail")] == [13, 0, 70, 30]


def test_every_form_of_new_counts_once(preloaded):
    source = """
        #include <new>
        struct alignas(256) Wide { char bytes[256]; };
        extern "C" void forms() {
            delete new long; delete[] new char[21]; delete new (std::nothrow) int;
            delete new Wide; delete[] new Wide[2]; new char[30000000];
        }
        extern "C" void refused() { try { ::operator new(-1ul / 2); } catch (std::bad_alloc &) {} }
        extern "C" void afterwards() { new short; }
        int main() { forms(); refused(); afterwards(); }
        """
    record(EXACT, *preloaded, program(source, "-std=c++17", name="program.cc"))
    heap = Heap()
    assert heap.sizes("forms") == [8, 21, 4, 256, 512, 30_000_000]
    assert heap.retained("forms") == 30_000_000
    assert heap.sizes("afterwards") == [2]


def test_anonymous_mappings_are_followed_in_parts(preloaded):
    source = """
        #define M (1 << 20)
        #define RW (PROT_READ | PROT_WRITE)
        #define ANON (MAP_PRIVATE | MAP_ANONYMOUS)
        void holed(void) { char *p = mmap(0, 8 * M, RW, ANON, -1, 0);
            munmap(p + M, M); munmap(p, 3 * M); munmap(p + 7 * M, M); munmap(p + 1, M); }
        void odd(void) { munmap(mmap(0, 100, RW, ANON, -1, 0), 1); }
        void moved(void) { mremap(mmap(0, M, RW, ANON, -1, 0), M, 5 * M, MREMAP_MAYMOVE); }
        void covered(void) { char *p = mmap(0, 4 * M, RW, ANON, -1, 0);
            mmap(p + M, M, RW, ANON | MAP_FIXED, -1, 0);
            mmap(p + 3 * M, M, PROT_NONE, ANON | MAP_FIXED, -1, 0); }
        void reserved(void) { char *p = mmap(0, 64 * M, PROT_NONE, ANON, -1, 0);
            mprotect(p + M, M, RW); mprotect(p, 4 * M, RW); }
        void file(int fd) { assert(mmap(0, M, RW, MAP_PRIVATE, fd, 0) != MAP_FAILED); }
        int main(void) { holed(); odd(); moved(); covered(); reserved();
            file(fileno(fopen("program.c", "r"))); }
        """
    record("--memory", *preloaded, program(source))
    heap, mega = Heap(), 1 << 20
    names = "holed", "moved", "covered", "reserved", "file"
    assert [heap.allocated(name) / mega for name in names] == [8, 6, 5, 4, 0]
    assert [heap.retained(name) / mega for name in names] == [4, 5, 3, 4, 0]
    assert (heap.allocated("odd"), heap.retained("odd")) == (100, 0)


@pytest.mark.parametrize("handler", ["sem_wait(&resumed)", "siglongjmp(again, 1)"])
def test_a_handler_that_waits_or_jumps_holds_up_no_mapping(handler):
    """A collector stops the other threads in this way, and then maps memory."""
    source = """
        #include <semaphore.h>
        #include <setjmp.h>
        #include <signal.h>
        sem_t stopped, resumed;
        sigjmp_buf again;
        void map(void) { int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE;
            munmap(mmap(0, 1 << 18, PROT_WRITE, flags, -1, 0), 1 << 18); }
        void stop(int number) { sem_post(&stopped); HANDLER; }
        void *work(void *unused) { if (!sigsetjmp(again, 1)) sem_post(&stopped); for (;;) map(); }
        void collect(void) { map(); }
        int main(void) { pthread_t thread;
            alarm(30); signal(SIGUSR1, stop);
            pthread_create(&thread, 0, work, 0); sem_wait(&stopped);
            for (int i = 0; i < 30; i++) {
                usleep(300); pthread_kill(thread, SIGUSR1);
                sem_wait(&stopped); collect(); sem_post(&resumed);
            }
        }
        """
    record("--memory", program(source, f"-DHANDLER={handler}"))
    heap = Heap()
    assert (heap.allocated("collect"), heap.retained("collect")) == (30 << 18, 0)


def test_a_library_that_is_loaded_later_is_counted():
    library = program("void later(void) { malloc(77); }", "-shared", name="later.c")
    source = f'int main(void) {{ ((void (*)())dlsym(dlopen("{library}", RTLD_NOW), "later"))(); }}'
    record(EXACT, program(source))
    assert Heap().sizes("later") == [77]


def test_small_blocks_are_sampled_without_bias_and_repeatably():
    """Each round is exactly one step long, which would fool a sampler with a fixed stride."""
    source = """
        void tiny(void) { free(malloc(96)); }
        void small(void) { malloc(1000); }
        void nearly(void) { free(malloc(3000)); }
        void large(void) { free(malloc(4097)); }
        int main(void) { for (int i = 0; i < 20000; i++) tiny(), small(), nearly(); large(); }
        """
    built, runs = program(source), []
    for _ in range(2):
        record("--memory", built)
        heap = Heap()
        runs.append([heap.allocated(name) for name in ("tiny", "small", "nearly")])
    assert runs[0] == runs[1]
    assert runs[0] == pytest.approx([96 * 20000, 1000 * 20000, 3000 * 20000], abs=500_000)
    assert sum(runs[0]) == pytest.approx(4096 * 20000, abs=4096)
    assert heap.retained("main") == heap.allocated("small")
    assert [(block.size, block.is_sampled) for block in heap.within("large")] == [(4097, False)]


def test_short_threads_do_not_all_make_the_same_picks():
    source = """
        void *work(void *unused) { return malloc(2048); }
        int main(void) { pthread_t thread;
            for (int i = 0; i < 200; i++)
                pthread_create(&thread, 0, work, 0), pthread_join(thread, 0);
        }
        """
    record("--memory", program(source))
    assert Heap().allocated("work") == pytest.approx(200 * 2048, rel=0.35)


def test_threads_free_each_others_blocks(preloaded):
    source = """
        void *_Atomic shared[64];
        void *work(void *unused) {
            for (int i = 0; i < 5000; i++)
                free(__atomic_exchange_n(&shared[i % 64], malloc(40), __ATOMIC_ACQ_REL));
        }
        int main(void) { pthread_t threads[4];
            for (int i = 0; i < 4; i++) pthread_create(&threads[i], 0, work, 0);
            for (int i = 0; i < 4; i++) pthread_join(threads[i], 0);
        }
        """
    record(EXACT, *preloaded, program(source))
    heap = Heap()
    assert (heap.allocated("work"), heap.retained("work")) == (4 * 5000 * 40, 64 * 40)


def test_a_forked_child_has_only_its_own_blocks():
    source = """
        void *before(void) { return malloc(500); }
        void in_child(void *inherited) { free(inherited); free(malloc(600)); malloc(700); }
        int main(void) { void *block = before(); if (!fork()) in_child(block), _exit(0); wait(0); }
        """
    record(EXACT, program(source))
    heap = Heap()
    assert (heap.retained("before"), heap.retained("in_child")) == (500, 700)
    assert [block.process for block in heap.within("in_child")] == [2, 2]


LOSSY = """
    void *early(void) { return malloc(900); }
    void stop(void) {}
    void late(void *block) { free(block); malloc(800); }
    int main(void) { void *block = early(); malloc(50); stop(); late(block); }
    """


@pytest.mark.parametrize(
    "words", [["-t", "1s"], ["-N", "late"], ["--keep-slow", "early>10s"], ["--clock", "sampled"]]
)
def test_what_drops_calls_drops_no_block(words):
    assert xtrace("record", EXACT, *words, program(LOSSY)).returncode == 0
    heap = Heap()
    assert (heap.sizes("main"), heap.retained("main")) == ([900, 50, 800], 850)


def test_frees_are_known_during_a_pause():
    assert xtrace("record", EXACT, "--stop-on", "stop", program(LOSSY)).returncode == 0
    heap = Heap()
    assert (heap.sizes("main"), heap.retained("main"), heap.logged_frees) == ([900, 50], 50, 1)


def test_keep_last_says_from_when_frees_are_whole():
    source = "int main(void) { for (int i = 0; i < 300000; i++) free(malloc(1 + rand() % 999)); }"
    assert xtrace("record", EXACT, "--keep-last", "1M", program(source)).returncode == 0
    heap = Heap()
    assert heap.whole_from > 0
    assert not any(block.left() for block in heap.within("main"))


def test_an_executable_with_its_own_malloc_gives_a_gap():
    source = """
        #define QUIET __attribute__((no_instrument_function))
        QUIET void *malloc(size_t size) { return mmap(0, size, 3, MAP_PRIVATE | MAP_ANON, -1, 0); }
        QUIET void *calloc(size_t count, size_t size) { return malloc(count * size); }
        QUIET void *realloc(void *old, size_t size) { abort(); }
        QUIET void free(void *block) {}
        int main(void) { malloc(12345); }
        """
    assert xtrace("record", "--memory", program(source)).returncode == 0
    assert ["a malloc of its own" in gap for gap in Trace().gaps()] == [True]
    assert Heap().sizes("main") == [12345]


def test_the_debugging_malloc_of_libc_gives_a_gap():
    preload = "LD_PRELOAD=libc_malloc_debug.so.0"
    result = xtrace("record", "--memory", "env", preload, program("int main(void) {}"))
    is_loaded = "cannot be preloaded" not in result.stderr  # glibc has it from 2.34
    assert ["libc_malloc_debug" in gap for gap in Trace().gaps()] == [True] * is_loaded


@pytest.mark.parametrize("option, calls", [("--patch=malloc@libc.so*", 6), ("--libcall=libc", 5)])
def test_a_patched_malloc_keeps_its_calls(option, calls):
    source = 'int main(void) { for (int i = 0; i < 5; i++) free(malloc(5000)); strdup("six"); }'
    trace = record(EXACT, option, program(source))
    assert trace.calls("-F", "main")["malloc"] == calls
    assert Heap().allocated("main") == 25004


def test_the_resident_size_is_read():
    source = """
        int main(void) { memset(malloc(1 << 26), 1, 1 << 26); puts("ready"); fflush(0); getchar(); }
        """
    with start(BUILD / "bin/xtrace", "record", "--memory", program(source)) as recording:
        wait_until(lambda: max(read_resident(), default=0) > 1 << 26)
        recording.finish()
    assert 1 << 26 < max(Heap().resident[1]) < 1 << 27


def read_resident():
    header = records(Path("xtrace.data/header"))
    return [numbers[2] for kind, numbers, _ in header if kind == RESIDENT]


@needs_ptrace
def test_attaching_ignores_the_frees_of_older_blocks():
    source = """
        void *swap(void *old) { free(old); return malloc(7000); }
        int main(void) { void *block = malloc(9000);
            for (puts("ready"); fflush(stdout), getchar() > 0; puts("done")) block = swap(block);
        }
        """
    with start(program(source)) as process:
        for _ in range(2):
            with Attached(process.pid, "--memory") as recording:
                assert [process.ask("") for _ in range(3)] == ["done"] * 3
            heap = Heap()
            assert recording.trace.gaps() == []
            assert (heap.sizes("swap"), heap.retained("swap")) == ([7000] * 3, 7000)
            assert heap.resident[1]
            assert process.ask("") == "done"
        process.finish()


def test_the_stored_sample_is_read():
    rows = Trace(ROOT / "tests/samples/format-1-memory").rows()
    names = "leak", "churn", "map", "paused"
    assert [rows[name]["self_allocated_bytes"] for name in names] == [
        98304,
        50_000_000,
        1 << 20,
        9000,
    ]
    assert [rows[name]["retained_bytes"] for name in names] == [98304, 0, 1 << 19, 0]


def test_a_step_must_be_of_a_sensible_size():
    result = xtrace("record", "--memory-step", "2GiB", "true")
    assert result.returncode and "--memory-step takes a size from 1 to 1GiB" in result.stderr
