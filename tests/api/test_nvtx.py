"""NVTX's ranges become regions, and its marks become marks."""

import pytest
from api import record_inside, run_script
from attaching import Attached, needs_ptrace, start_python
from harness import (
    KEEP,
    XTRACE,
    Trace,
    build,
    interpreter,
    on_pythons,
    record,
    record_default,
    succeed,
    write,
    xtrace,
)

VARIABLE = "NVTX_INJECTION64_PATH"

PRELUDE = """
    #include <nvtx3/nvToolsExt.h>
    #include <nvtx3/nvToolsExtPayload.h>
    #include <pthread.h>
    #include <stdio.h>
    #include <stdlib.h>
    #include <string.h>
    #define WITH(kind, value) &(nvtxEventAttributes_t){ NVTX_VERSION, \\
        NVTX_EVENT_ATTRIB_STRUCT_SIZE, .messageType = kind, .message.ascii = (const char *)(value) }
    #define NARROW(text) WITH(NVTX_MESSAGE_TYPE_ASCII, text)
    """


@pytest.fixture
def with_header():
    include = (
        interpreter("wheels").evaluate("sysconfig.get_path('platlib')") + "/nvidia/cu13/include"
    )
    return lambda name, source, *flags: build(name, KEEP + PRELUDE + source, f"-I{include}", *flags)


def regions(trace):
    return {row["name"]: row["calls"] for row in trace.functions() if row["kind"] == "region"}


def test_every_form_of_message(with_header):
    source = """
        int main(void) {
            nvtxDomainHandle_t io = nvtxDomainCreateA("io"), net = nvtxDomainCreateW(L"n\\u00e9t");
            nvtxStringHandle_t kept = nvtxDomainRegisterStringA(io, "kept");
            nvtxStringHandle_t wide = nvtxDomainRegisterStringW(NULL, L"\\u4e16\\U0001f600");
            nvtxRangePushA("a"); nvtxRangePushW(L"w\\u00e9"); nvtxRangePushEx(NARROW("ex"));
            nvtxMarkA("m"); nvtxMarkW(L"\\xd800"); nvtxDomainMarkEx(net, NARROW("sent"));
            nvtxRangePop(); nvtxRangePop(); nvtxRangePop();
            nvtxDomainRangePushEx(io, WITH(NVTX_MESSAGE_TYPE_REGISTERED, kept));
            nvtxMarkEx(WITH(NVTX_MESSAGE_TYPE_REGISTERED, wide));
            nvtxDomainRangePop(io);
            nvtxRangeEnd(nvtxRangeStartA("sa"));
            nvtxRangeEnd(nvtxRangeStartW(L"sw"));
            nvtxRangeEnd(nvtxRangeStartEx(WITH(NVTX_MESSAGE_TYPE_UNICODE, L"sx")));
            nvtxDomainRangeEnd(net, nvtxDomainRangeStartEx(net, NARROW("sd")));
            nvtxRangePushPayload(io, NULL, 0); nvtxDomainRangePop(io);
            nvtxRangePushA("b"); nvtxRangePopPayload(NULL, NULL, 0);
            nvtxMarkA("last");
        }
        """
    assert record(with_header("main.c", source)).tree() == (
        "a(wé(ex('m' '\ufffd' 'nét:sent'))) io:kept('世😀') sa sw sx nét:sd io:<nvtx> b 'last'"
    )


def test_mistakes_do_no_harm(with_header):
    source = """
        int main(void) {
            static char text[5001];
            for (int i = 0; i < 2500; i++) memcpy(text + 2 * i, "\\u00e9", 2);
            printf("%d ", nvtxRangePop());
            nvtxRangeEnd(0);
            printf("%d ", nvtxRangePushA(NULL)); nvtxRangePop();
            nvtxRangePushEx(NULL); nvtxRangePop();
            nvtxRangePushEx(WITH(NVTX_MESSAGE_TYPE_REGISTERED, 12345)); nvtxRangePop();
            nvtxDomainRangePushEx((void *)8, WITH(77, 8)); nvtxDomainRangePop((void *)8);
            nvtxRangePushA(text); nvtxRangePop();
        }
        """
    program = with_header("main.c", source)
    trace = record(program)
    assert trace.result.stdout == succeed(program).stdout
    assert regions(trace) == {"<nvtx>": 4, "é" * 511: 1}


def test_ranges_may_overlap_and_each_domain_has_its_stack(with_header):
    source = """
        int main(void) {
            nvtxDomainHandle_t io = nvtxDomainCreateA("io");
            nvtxRangePushA("a"); nvtxDomainRangePushEx(io, NARROW("b"));
            nvtxRangePop(); nvtxMarkA("1"); nvtxDomainRangePop(io);
            nvtxRangePushA("c");
            nvtxRangeId_t id = nvtxRangeStartA("d");
            nvtxRangePop(); nvtxMarkA("2"); nvtxRangeEnd(id); nvtxMarkA("3");
        }
        """
    trace = record(with_header("main.c", source))
    assert trace.tree() == "a(io:b~) >io:b('1') c(d~) >d('2') '3'"


@pytest.mark.parametrize("style", ["-pg", "-finstrument-functions"])
def test_a_range_ends_with_the_function_that_pops_it(with_header, style):
    """The thread is killed with no further event, so the range cannot have been closed late."""
    source = """
        #include <signal.h>
        KEEP void finish(void) { nvtxRangePop(); EFFECT; }
        int main(void) { nvtxRangePushA("a"); finish(); raise(SIGKILL); }
        """
    xtrace("record", with_header("main.c", source, style))
    exits = [e for e in Trace().events() if e["event"] == "exit" and e["name"] == "a"]
    assert exits and not exits[-1].get("unfinished")


def test_a_range_that_another_thread_ends(with_header):
    source = """
        void *finish(void *id) { nvtxRangeEnd((nvtxRangeId_t)id); return 0; }
        int main(void) {
            for (int i = 0; i < 3; i++) {
                pthread_t thread;
                pthread_create(&thread, 0, finish, (void *)nvtxRangeStartA("job"));
                pthread_join(thread, 0);
            }
            nvtxRangePushA("after"); nvtxRangePop();
        }
        """
    assert xtrace("record", with_header("main.c", source)).returncode == 0
    assert Trace().tree() == "job job job after"
    assert Trace().gaps() == [
        "an NVTX range was ended by another thread than its own, so its region may last too long"
    ]


@pytest.mark.parametrize("flags", [["-no-pie", "-fno-pic"], ["-Wl,-z,now,-z,relro", "-fno-plt"]])
def test_libraries_share_a_stack_and_the_environment_is_untouched(with_header, flags):
    library = with_header("part.c", "void finish(void) { nvtxRangePop(); }", "-shared")
    source = """
        #include <dlfcn.h>
        extern char **environ;
        char *(*volatile get)(const char *);
        int main(int argc, char **argv) {
            get = getenv;
            nvtxRangePushA(get("LC_ALL"));
            ((void (*)(void))dlsym(dlopen(argv[1], RTLD_NOW | RTLD_DEEPBIND), "finish"))();
            nvtxMarkA("after");
            for (char **entry = environ; *entry; entry++) puts(*entry);
        }
        """
    trace = record(with_header("main.c", source, *flags), library)
    assert trace.tree() == "C.UTF-8 'after'"
    assert VARIABLE not in trace.result.stdout


def test_getenv_is_still_the_programs_call(with_header):
    program = with_header("main.c", 'int main(void) { nvtxMarkA(getenv("LC_ALL")); }')
    assert record("--libcall", "libc", "-F", "getenv", program).calls()["getenv"] == 1


def test_another_tool_keeps_its_ranges(with_header):
    source = """
        static int push(const char *text) { printf("tool: %s\\n", text); return 0; }
        int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t get) {
            NvtxFunctionTable table;
            const NvtxExportTableCallbacks *callbacks = get(NVTX_ETID_CALLBACKS);
            callbacks->GetModuleFunctionTable(NVTX_CB_MODULE_CORE, &table, &(unsigned){ 0 });
            *table[NVTX_CBID_CORE_RangePushA] = (NvtxFunctionPointer)push;
            return 1;
        }
        """
    env = {VARIABLE: str(with_header("tool.c", source, "-shared"))}
    program = with_header("main.c", 'int main(void) { nvtxRangePushA("a"); }')
    assert xtrace("record", program, env=env).stdout == "tool: a\n"
    assert Trace().gaps() == [f"{VARIABLE} names another tool, so NVTX ranges are left out"]
    assert xtrace("record", "--no-frameworks", program, env=env).stdout == "tool: a\n"
    assert Trace().gaps() == []


WORK = """
    import nvtx
    def leaf(): pass
    def work():
        with nvtx.annotate("load", domain="io", payload=3): leaf()
        nvtx.annotate()(leaf)()
        started = nvtx.start_range("send")
        nvtx.mark("half")
        nvtx.end_range(started)
        leaf()
    """
RANGES = {"io:load": 1, "leaf": 1, "send": 1}


@on_pythons("wheels", "wheels-3.14")
def test_from_python(python):
    trace = record_default(python, WORK + "work()")
    assert regions(trace) == RANGES
    assert "leaf" in trace.tree("-F", "io:load")
    assert "'half'" in trace.tree("-F", "send") and "leaf" not in trace.tree("-F", "send")
    assert regions(record_default(python, WORK + "work()", "--no-frameworks")) == {}


@on_pythons("wheels")
def test_a_range_is_suspended_with_its_coroutine(python):
    source = """
        import asyncio, nvtx
        def in_first(): pass
        def in_second(): pass
        async def task(name, function, turns):
            with nvtx.annotate(name):
                for unused in range(turns): await asyncio.sleep(0)
                function()
        async def main():
            await asyncio.gather(task("first", in_first, 1), task("second", in_second, 3))
        asyncio.run(main())
        """
    trace = record_default(python, source)
    for name in "first", "second":
        assert [f for f in trace.calls("-F", name) if f.startswith("in_")] == [f"in_{name}"]


@on_pythons("wheels")
def test_in_blocks(python):
    source = """import xtrace
    with xtrace.record("first"): work()
    work()
    with xtrace.record(): work()
    """
    assert regions(record_inside(python, WORK + source)) == regions(Trace("first")) == RANGES


@on_pythons("wheels")
@pytest.mark.parametrize("first_use", ["", 'with xtrace.record("first", no_frameworks=True): '])
def test_a_block_says_that_nvtx_was_used_before_it(python, first_use):
    source = f"""import xtrace
    {first_use}work()
    with xtrace.record(): work()
    with xtrace.record("again"): work()
    with xtrace.record("without", no_frameworks=True): work()
    """
    run_script(python, WORK + source)
    for trace in Trace(), Trace("again"):
        assert ["used NVTX before the recording" in gap for gap in trace.gaps()] == [True]
    assert Trace("without").gaps() == []


@needs_ptrace
@on_pythons("wheels")
def test_attached_before_its_first_use(python):
    with start_python(python, WORK) as program:
        with Attached(program.pid) as attached:
            program.ask("work()")
        program.ask("work()")
        assert regions(attached.trace) == RANGES
        program.finish()


@on_pythons("wheels")
def test_check_sees_the_calls_that_the_program_makes_without_a_tool(python):
    script = write("script.py", WORK + "for unused in range(200): work()")
    record("--no-frameworks", "--call-sites", python, script, env={"PYTHONHASHSEED": "0"})
    succeed(XTRACE, "check", "--update", "-d", "xtrace.data", "earlier")
    succeed(XTRACE, "check", "--update", "-d", "own", "later", "--", python, script)
    assert Trace("own").calls("-F", "work") == Trace().calls("-F", "work")
    succeed(XTRACE, "check", "earlier", "--", python, script)
