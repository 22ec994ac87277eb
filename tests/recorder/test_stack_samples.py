"""record --sample: what the recorder stores. Programs burn CPU time, so load changes no count."""

import os
import resource
import shutil
import signal
from pathlib import Path

import pytest
import stored_stacks
from api import WITH_PACKAGE, record_inside
from attaching import SERVE, Attached, needs_ptrace, start, start_python
from harness import (
    BRANCH_PROTECTION,
    XTRACE,
    Trace,
    as_nobody,
    as_root,
    build,
    by_cpu,
    on_pythons,
    record,
    record_default,
    run,
    succeed,
    wait_until,
    write,
    xtrace,
)
from namespaces import AS_PROCESS_1
from perf_events import needs_perf_events
from stored_stacks import stacks_in

PARANOIA = Path("/proc/sys/kernel/perf_event_paranoid")
pytestmark = needs_perf_events

# Each function keeps its frame: no inlining, and no tail call.
BURN = r"""
#define _GNU_SOURCE
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>
#define FRAME __attribute__((noinline, used))
static volatile long sink;
static long cpu_ms(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}
#define FOR_MS(ms) for (long end = cpu_ms() + (ms); cpu_ms() < end;)
FRAME static void burn(int ms) { FOR_MS(ms) for (int i = 0; i < 200000; i++) sink = i; }
FRAME static void middle(int ms) { burn(ms); sink++; }
FRAME void outer(int ms) { middle(ms); sink++; }
FRAME static void *work(void *name) {
    pthread_setname_np(pthread_self(), name);
    outer(60);
    return 0;
}
FRAME void pool(void) {
    pthread_t worker;
    pthread_create(&worker, 0, work, "crunch-1");
    pthread_join(worker, 0);
}
"""
SAMPLE = "--sample=500"
OPTIMIZED = "-O2", "-fomit-frame-pointer", "-fno-ipa-cp"
USES_LIBRARY = 'import ctypes\nlibrary = ctypes.CDLL("./burn.so")\n'


def program(source, *flags):
    return build("program.c", BURN + source, *OPTIMIZED, *flags)


def library(*flags):
    return build("burn.c", BURN, *OPTIMIZED, "-shared", *flags)


def sample(*words, **options):
    record(SAMPLE, *words, **options)
    return stored_stacks.read()


def assert_only(samples, innermost, ending, end, least=10):
    """All stacks that are in this function end in these functions, and reach this far."""
    found = stacks_in(samples, innermost)
    assert found.total() >= least, found
    assert all(f" {stack}".endswith(f" {ending}") and how == end for stack, how in found), found


def test_a_stack_ends_at_the_traced_frame():
    samples = sample("-P", "outer", program("int main() { outer(100); }", BRANCH_PROTECTION))
    assert set(stacks_in(samples, "burn")) == {("outer middle burn", "frame")}
    assert {each.thread.ring for each in samples if each.stack[-1:] == ["burn"]} == {1}


@pytest.mark.parametrize("option, rate", [("--sample", 151), ("--sample=900", 900)])
def test_samples_measure_cpu_time_and_not_sleep(option, rate):
    trace = record(option, "-P", "main", program("int main() { outer(200); usleep(300000); }"))
    about = trace.info()["stack_samples"]
    assert about["period_ns"] == 10**9 // rate
    assert 0.1 * rate < about["count"] < 0.4 * rate
    assert f"stacks       {about['count']} sampled, one for each" in trace.read("info")


@on_pythons("2.7", "3.11", "3.13", "3.14")
def test_the_interpreter_and_the_runtime_are_cut_away(python):
    library()
    source = USES_LIBRARY + "def compute(): library.outer(60)\ncompute()"
    record_default(python, source, SAMPLE)
    samples = stored_stacks.read()
    assert_only(samples, "burn", "outer middle burn", "frame")
    for each in samples:
        binaries = [Path(binary).name for _, binary in each.functions]
        assert "libmcount.so" not in binaries
        assert not any("PyEval_EvalFrame" in name for name in each.stack)
    assert not any("_PyObject_MakeTpCall" in stack for stack, _ in stacks_in(samples, "burn"))


def test_tracing_itself_is_told_apart_and_is_not_jit_code():
    source = """
        FRAME void tiny(void) { sink++; }
        int main() { FOR_MS(150) for (int i = 0; i < 9999; i++) tiny(); }"""
    samples = sample("-t", "1ms", "-P", "tiny", program(source))
    assert sum(each.in_runtime for each in samples) > len(samples) / 3
    assert not any(each.stack for each in samples if each.in_runtime)
    assert len([each for each in samples if "[jit]" in each.stack]) <= len(samples) / 10


def test_a_thread_without_traced_calls_has_its_name_and_its_root():
    samples = sample("-P", "main", program("int main() { pool(); }"))
    assert_only(samples, "burn", "work outer middle burn", "root")
    (thread,) = {(s.thread.name, s.thread.ring, s.thread.log) for s in samples if "burn" in s.stack}
    assert thread == ("crunch-1", 0, 1)
    assert Trace().info()["stack_samples"]["untraced_threads"] >= 1


def test_samples_follow_fork_and_exec():
    source = """
        int main(int argc, char **argv) {
            outer(40);
            if (argc > 1) return 0;
            if (fork()) return wait(0) < 0;
            outer(40);
            execl(argv[0], argv[0], "again", NULL);
        }"""
    samples = sample("-P", "outer", program(source))
    assert_only(samples, "burn", "outer middle burn", "frame", least=30)
    threads = {(s.thread.pid, s.thread.ring, s.thread.log) for s in samples if "burn" in s.stack}
    assert [len(set(column)) for column in zip(*threads, strict=True)] == [2, 3, 3]


def test_a_thread_in_a_pid_namespace_is_matched_with_its_calls():
    if run(*AS_PROCESS_1, "true").returncode:
        pytest.skip("PID namespaces cannot be made here")
    samples = sample(
        *AS_PROCESS_1, program("int main() { outer(60); }", "-pg", "-fno-omit-frame-pointer")
    )
    assert {each.thread.ring for each in samples if "burn" in each.stack} == {1}
    about = Trace().info()["stack_samples"]
    assert about["threads"] - about["untraced_threads"] >= 1


def test_a_signal_handler_leads_back_to_what_it_interrupted():
    source = """
        FRAME static void handler(int number) { outer(60); sink++; }
        FRAME void victim(void) { signal(SIGUSR1, handler); raise(SIGUSR1); sink++; }
        int main() { victim(); }"""
    samples = sample("-P", "victim", program(source))
    assert_only(samples, "burn", "handler outer middle burn", "frame")
    assert all(stack.startswith("victim ") for stack, _ in stacks_in(samples, "burn"))


KERNEL = by_cpu(
    x86_64="push %rbx; push %rbp; mov %rsp, %rbx; sub $20000, %rsp; and $-4096, %rsp;"
    "xor %ebp, %ebp; 1: dec %edi; jnz 1b; mov %rbx, %rsp; pop %rbp; pop %rbx; ret",
    aarch64="stp x19, x29, [sp, -16]!; mov x19, sp; sub sp, sp, 20480; 1: subs w0, w0, 1;"
    "b.ne 1b; mov sp, x19; ldp x19, x29, [sp], 16; ret",
)


def test_assembly_without_rules_is_not_misled_by_old_return_addresses():
    source = r"""
        asm(".text; .globl kernel; .type kernel, %function;"
            "kernel: BODY; .size kernel, . - kernel");
        void kernel(int);
        FRAME void driver(int size) {
            char text[size];
            FOR_MS(80) { snprintf(text, size, "%1$f %1$f", 1e300); kernel(1000000); }
        }
        FRAME void touch(void) { char room[40000]; explicit_bzero(room, sizeof(room)); }
        FRAME void top(void) { touch(), driver(99), sink++; }
        int main() { top(); }"""
    found = stacks_in(sample("-P", "top", program(source.replace("BODY", KERNEL))), "kernel")
    assert found["top driver kernel", "frame"] >= max(10, 0.9 * found.total()), found


def test_a_frame_that_is_larger_than_the_copy_is_read_from_the_process():
    source = """
        FRAME static void large(void) {
            volatile char room[1 << 19];
            outer(60), puts("ready"), fflush(stdout);
            room[0] = getchar();
        }
        FRAME void top(void) { large(); sink++; }
        int main() { top(); }"""
    with start(XTRACE, "record", SAMPLE, "-P", "top", program(source)) as recorder:
        succeed(XTRACE, "ctl", "snapshot", "-o", "copy.data")
        recorder.finish()
    assert_only(stored_stacks.read("copy.data"), "burn", "top large outer middle burn", "frame")


def test_a_later_call_is_not_taken_for_the_caller_of_a_large_frame():
    source = """
        FRAME static void large(void) { volatile char room[1 << 19]; outer(60), room[0] = 0; }
        FRAME static void rest(void) { puts("ready"), fflush(stdout), getchar(), sink++; }
        FRAME static void before(void) { large(); sink++; }
        FRAME static void after(void) { rest(); sink++; }
        FRAME void top(void) { before(), after(), sink++; }
        int main() { top(); }"""
    with start(XTRACE, "record", SAMPLE, "-P", "top", program(source)) as recorder:
        succeed(XTRACE, "ctl", "snapshot", "-o", "copy.data")
        recorder.finish()
    found = stacks_in(stored_stacks.read(), "burn")
    assert found.total() >= 10
    assert all("top before large outer middle burn".endswith(stack) for stack, _ in found), found
    assert all(stack.startswith("top") or end == "cut" for stack, end in found), found


def test_a_stack_that_cannot_be_followed_is_cut_off():
    source = r"""
        static _Alignas(16) char other[65536];
        FRAME static void lost(void) { outer(60); _exit(0); }
        FRAME void top(void) {
            asm volatile("LEAP" :: "r"(other + 32768), "r"(lost));
        }
        int main() { top(); }"""
    leap = by_cpu(x86_64="mov %0, %%rsp; push $1; jmp *%1", aarch64="mov sp, %0; mov x30, 8; br %1")
    samples = sample("-P", "top", program(source.replace("LEAP", leap)))
    assert set(stacks_in(samples, "burn")) == {("lost outer middle burn", "cut")}
    assert Trace().info()["stack_samples"]["cut_off"] >= 10


# Each saves a register, counts its argument down, and returns.
LOOP = by_cpu(x86_64="53ffcf75fc5bc3", aarch64="f30f1ff800040071e1ffff54f30741f8c0035fd6")

JIT = r"""
    FRAME void top(int has_map) {
        char *code = mmap(0, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        char path[64];
        memcpy(code, "LOOP", sizeof("LOOP"));
        __builtin___clear_cache(code, code + 32);
        mprotect(code, 4096, PROT_READ | PROT_EXEC);
        sprintf(path, "/tmp/perf-%d.map", getpid());
        if (has_map) {
            FILE *map = fopen(path, "wx");
            fprintf(map, "nonsense\n%lx 20 replaced\n", code);
            fprintf(map, "%p 0x20 hot loop\r\n%lx 20 unfinis", code, code);
            fclose(map);
            puts(path);
        }
        FOR_MS(60) ((void (*)(int))code)(1000000);
    }
    int main(int argc, char **argv) { top(argc > 1); }""".replace(
    "LOOP", "".join(f"\\x{byte:02x}" for byte in bytes.fromhex(LOOP))
)


@pytest.mark.parametrize("words, name", [([], "[jit]"), (["map"], "hot loop")])
def test_compiled_code_is_named_by_its_perf_map(words, name):
    trace = record(SAMPLE, "-P", "top", program(JIT), *words)
    for path in trace.result.stdout.split():
        os.unlink(path)
    assert_only(stored_stacks.read(), name, f"top {name}", "frame")


def test_a_stripped_function_goes_by_its_first_address(python):
    symbols = succeed("nm", library()).stdout.splitlines()
    starts = {line.split()[-1]: int(line.split()[0], 16) for line in symbols if " t " in line}
    succeed("strip", "burn.so")
    record_default(python, USES_LIBRARY + "library.outer(60)", SAMPLE)
    middle, burn = (f"burn.so+{starts[name]:#x}" for name in ("middle", "burn"))
    assert_only(stored_stacks.read(), burn, f"outer {middle} {burn}", "frame")


def test_a_library_that_takes_the_place_of_another_has_its_own_names(python):
    library()
    build("other.c", BURN.replace("middle", "centre"), *OPTIMIZED, "-shared")
    source = USES_LIBRARY + "import _ctypes\nlibrary.outer(40)\n_ctypes.dlclose(library._handle)\n"
    record_default(python, source + 'ctypes.CDLL("./other.so").outer(40)', SAMPLE)
    callers = [each.stack[-2] for each in stored_stacks.read() if each.stack[-1:] == ["burn"]]
    assert callers == sorted(callers, reverse=True)
    assert set(callers) == {"middle", "centre"}


def test_a_program_that_is_written_over_has_its_new_names():
    build("first.c", BURN + 'int main() { outer(40), puts("ready"); }', *OPTIMIZED)
    build("second.c", BURN.replace("middle", "centre") + "int main() { outer(40); }", *OPTIMIZED)
    script = "./first; read line; cat second >first; ./first"
    with start(XTRACE, "record", SAMPLE, "sh", "-c", script) as recorder:
        succeed(XTRACE, "ctl", "snapshot", "-o", "copy.data")
        recorder.process.communicate("\n")
    callers = {each.stack[-2] for each in stored_stacks.read() if each.stack[-1:] == ["burn"]}
    assert callers == {"middle", "centre"}


@as_root
def test_it_needs_no_privilege(public_folder):
    if int(PARANOIA.read_text()) > 2:
        pytest.skip("perf events are refused without a privilege")
    path = shutil.copy(program("int main() { pool(); outer(40); }"), public_folder)
    public_folder.chmod(0o777)
    words = public_folder / "bin/xtrace", "record", SAMPLE, "-P", "main", path
    result = succeed(*as_nobody(), *words, cwd=public_folder)
    assert result.stderr == ""
    found = stacks_in(stored_stacks.read(public_folder / "xtrace.data"), "burn")
    assert {end for _, end in found} == {"frame", "root"}
    about = Trace(public_folder / "xtrace.data").info()["stack_samples"]
    assert about["kernel"] == (int(PARANOIA.read_text()) < 2)


def forbidding():
    """A command that runs another without perf events."""
    source = """
        #include <linux/filter.h>
        #include <linux/seccomp.h>
        #include <sys/prctl.h>
        #include <sys/syscall.h>
        #include <unistd.h>
        int main(int argc, char **argv) {
            struct sock_filter rules[] = {
                BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
                BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_perf_event_open, 0, 1),
                BPF_STMT(BPF_RET, SECCOMP_RET_ERRNO | 1),
                BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW),
            };
            prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
            prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){ 4, rules });
            execv(argv[1], argv + 1);
        }"""
    return build("forbid.c", source)


def test_a_refusal_says_why_and_the_calls_are_recorded():
    words = "record", SAMPLE, "-P", "outer", program("int main() { outer(1); }")
    result = succeed(forbidding(), XTRACE, *words)
    assert "no stack samples: perf_event_open is forbidden" in result.stderr
    assert "--cap-add PERFMON" in Trace().gaps()[0]
    assert Trace().calls() == {"outer": 1}
    assert Trace().info()["stack_samples"] is None


def test_check_judges_the_calls_without_samples():
    words = forbidding(), XTRACE, "check", SAMPLE, "--python"
    script = write("job.py", "def f(): pass\nf()\n")
    succeed(*words, "--update", "calls", "--", script)
    assert "no stack samples" in succeed(*words, "calls", "--", script).stderr
    write(script, "def f(): pass\nfor _ in range(500): f()\n")
    assert run(*words, "calls", "--", script).returncode == 1


def test_a_lack_of_samples_hides_no_other_gap():
    succeed(forbidding(), XTRACE, "record", SAMPLE, "-P", "main", program("int main() {}"))
    assert len(Trace().gaps()) == 1
    (log,) = Path("xtrace.data").glob("*/1.log")
    log.unlink()
    assert "a process's log is missing" in Trace().gaps()


def test_lost_samples_are_a_gap():
    source = """int main() {
        puts("ready"), fflush(stdout), getchar(), outer(400);
        puts("done"), fflush(stdout), getchar(), outer(50);
    }"""
    with start(XTRACE, "record", "--sample=4000", "-P", "outer", program(source)) as recorder:
        recorder.process.send_signal(signal.SIGSTOP)
        assert recorder.ask("") == "done"
        recorder.process.send_signal(signal.SIGCONT)
        _, said = recorder.process.communicate("\n")
    assert "lost, as the recorder fell behind; give --sample a lower rate" in said
    assert "stack samples" in Trace().gaps()[0]


def test_a_failed_write_is_a_gap_and_spares_the_earlier_samples():
    source = 'int main() { outer(40), puts("ready"), fflush(stdout), getchar(), outer(300); }'
    with start(XTRACE, "record", "--sample=2000", "-P", "main", program(source)) as recorder:
        succeed(XTRACE, "ctl", "snapshot", "-o", "copy.data")
        size = max(Path("xtrace.data", name).stat().st_size for name in ("header", "stack-samples"))
        resource.prlimit(recorder.process.pid, resource.RLIMIT_FSIZE, (size + 800,) * 2)
        recorder.process.communicate("\n")
    assert "the later stack samples could not be stored: File too large" in Trace().gaps()
    assert len(stored_stacks.read()) >= len(stored_stacks.read("copy.data")) > 0
    assert "damaged" not in Trace().read("info")


@pytest.mark.parametrize("rate", ["0", "10001", "fast", "-5", "1.5", "99999999999999999999"])
def test_a_bad_rate_is_refused(rate):
    result = xtrace("record", f"--sample={rate}", "true")
    assert result.returncode == 125
    assert f"from 1 to 10000, not '{rate}'" in result.stderr


@needs_ptrace
def test_attaching_samples_the_threads_that_are_there(python):
    library()
    source = (
        USES_LIBRARY
        + "import concurrent.futures as futures\npool = futures.ThreadPoolExecutor(1)\n"
    )
    with start_python(python, source + "pool.submit(int).result()") as target:
        with Attached(target.pid, SAMPLE) as attached:
            target.ask("pool.submit(library.outer, 60).result(), library.outer(60)")
        target.finish()
    samples = stored_stacks.read()
    assert_only(samples, "burn", "outer middle burn", "frame", least=30)
    about = attached.trace.info()["stack_samples"]
    assert about["threads"] - about["untraced_threads"] == 2


def test_a_block_has_its_own_samples_only(python):
    library()
    source = USES_LIBRARY + "import xtrace\nlibrary.pool()\n"
    source += (
        "with xtrace.record('xtrace.data', sample=True): library.outer(60)\nlibrary.outer(100)"
    )
    about = record_inside(python, source).info()["stack_samples"]
    assert_only(stored_stacks.read(), "burn", "outer middle burn", "frame", least=7)
    assert about["threads"] - about["untraced_threads"] == 1
    assert 7 < about["count"] < 33


def test_a_pause_has_no_samples_and_a_snapshot_has_all_so_far(python):
    library()
    script = write("script.py", USES_LIBRARY + SERVE)
    options = SAMPLE, "--paused", "--clock=sampled"
    with start(XTRACE, "record", *options, f"--python={python}", script) as recorder:
        recorder.ask("library.pool()")
        succeed(XTRACE, "ctl", "start")
        wait_until(lambda: recorder.ask("library.outer(30)") and stored_stacks.read())
        recorder.ask("library.outer(60)")
        succeed(XTRACE, "ctl", "snapshot", "-o", "copy.data")
        succeed(XTRACE, "ctl", "stop")
        recorder.ask("library.pool()")
        recorder.finish()
    for directory in "xtrace.data", "copy.data":
        assert_only(stored_stacks.read(directory), "burn", "outer middle burn", "frame")
        assert Trace(directory).report()["complete"]
    assert stacks_in(stored_stacks.read(), "burn") == stacks_in(
        stored_stacks.read("copy.data"), "burn"
    )


def test_samples_follow_the_programs_own_start_and_stop(python):
    library()
    source = """
import stored_stacks, xtrace
library.pool()
xtrace.start()
while not stored_stacks.read(): library.outer(60)
xtrace.stop()
library.pool()
"""
    shutil.copy(stored_stacks.__file__, ".")
    script = write("script.py", USES_LIBRARY + source)
    succeed(XTRACE, "record", SAMPLE, "--paused", f"--python={python}", script, env=WITH_PACKAGE)
    assert_only(stored_stacks.read(), "burn", "outer middle burn", "frame")


def test_keep_last_drops_the_oldest_samples():
    # It runs until the file has been replaced twice, however many samples are lost.
    source = """
        #include <sys/stat.h>
        FRAME void late(void) {
            struct stat last, now;
            stat("xtrace.data/stack-samples", &last);
            for (int i = 0, drops = 0; i < 500 && drops < 2; i++, last = now) {
                middle(20), stat("xtrace.data/stack-samples", &now);
                drops += now.st_ino != last.st_ino;
            }
        }
        int main() { pool(); late(); }"""
    xtrace("record", "--sample=4000", "--keep-last=40k", "-P", "late", program(source))
    assert Path("xtrace.data/stack-samples").stat().st_size <= 10 << 10
    assert set(stacks_in(stored_stacks.read(), "burn")) == {("late middle burn", "frame")}
    assert "--keep-last has dropped the oldest stack samples" in Trace().gaps()


def test_max_size_counts_the_samples():
    source = 'int main() { for (int i = 0; i < 200 && access("stop", F_OK); i++) outer(5); }'
    xtrace("record", "--sample=5000", "--max-size=16k", "-P", "main", program(source))
    assert Path("xtrace.data/stack-samples").stat().st_size <= 20 << 10
    assert any("--max-size" in gap for gap in Trace().gaps())


@pytest.mark.parametrize("damage", [lambda data: data[:-8], lambda data: data[:16], bytes.swapcase])
def test_damage_is_a_gap(damage):
    trace = record(SAMPLE, "-P", "outer", program("int main() { outer(20); }"))
    path = Path("xtrace.data/stack-samples")
    path.write_bytes(damage(path.read_bytes()))
    assert "their file is damaged" in trace.read("info")


def test_the_gate_ignores_samples():
    words = "-P", "outer", "base", "--", Path(program("int main() { outer(40); }")).resolve()
    succeed(XTRACE, "check", "--sample", "--update", *words)
    assert stacks_in(stored_stacks.read(), "burn")
    assert "passed: 1 call " in succeed(XTRACE, "check", "--exact", *words).stdout
