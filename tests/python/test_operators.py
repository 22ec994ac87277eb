"""PyTorch's operators, from a small library with its interface. frameworks/ has the real one."""

import re

import pytest
from api import record_inside
from harness import XTRACE, Trace, build, record, record_default, succeed, write, xtrace

LIBRARY = """
    #include <array>
    #include <cstdint>
    #include <map>
    #include <memory>
    namespace at {
    enum class RecordScope : uint8_t {};
    struct RecordFunction;
    struct Pair {
        std::unique_ptr<int> (*start)(const RecordFunction &);
        void (*end)(const RecordFunction &, int *);
    };
    struct RecordFunctionCallback { Pair pair; double chance; EXTRA std::array<bool, 13> scopes; };
    struct Step { Pair *pairs = inside; uint32_t count = 0, capacity = 4; Pair inside[4];
                  Step() {} Step(const Step &) = delete; Step(RecordScope); };
    static std::map<uint64_t, RecordFunctionCallback> added;
    static uint64_t last;
    uint64_t addGlobalCallback(RecordFunctionCallback one) { added[++last] = one; return last; }
    uint64_t addThreadLocalCallback(RecordFunctionCallback one) { return addGlobalCallback(one); }
    void removeCallback(uint64_t handle) { added.erase(handle); }
    extern "C" void _clear_callbacks() { added.clear(); }
    bool hasGlobalCallbacks() { return !added.empty(); }
    Step::Step(RecordScope scope) {
        for (auto &[handle, one] : added)
            if (one.scopes[int(scope)] && one.chance == 1) inside[count++] = one.pair;
    }
    Step getStepCallbacks(RecordScope scope) { return Step(scope); }
    struct RecordFunction {
        const char *text; Step step;
        const char *name() const; bool isAsync() const;
    };
    const char *RecordFunction::name() const { return text; }
    bool RecordFunction::isAsync() const { return *text == '&'; }
    RecordFunction *begin(int scope, const char *text) {
        auto record = new RecordFunction{ text, Step(RecordScope(scope)) };
        for (int i = 0; i < record->step.count; i++) record->step.pairs[i].start(*record);
        return record;
    }
    void end(RecordFunction *record) {
        for (int i = 0; i < record->step.count; i++) record->step.pairs[i].end(*record, nullptr);
    }
    }
    """

USER = """
    #include <thread>
    namespace at {
    struct RecordFunction *begin(int, const char *);
    void end(RecordFunction *);
    bool hasGlobalCallbacks();
    }
    using namespace at;
    extern "C" bool is_observed() { return hasGlobalCallbacks(); }
    extern "C" void step(void (*hook)()) {
        auto range = begin(7, "batch"), node = begin(1, "MmBackward0");
        end(begin(0, "aten::mm"));
        hook();
        end(node);
        std::thread(end, begin(2, "script")).join();
        std::thread(end, begin(7, "&reduce")).join();
        end(begin(0, "aten::add"));
        end(range);
    }
    extern "C" RecordFunction *enter() { return begin(7, "forward"); }
    extern "C" void leave(RecordFunction *range) { end(range); }
    extern "C" void leave_elsewhere() { std::thread(end, enter()).join(); }
    int main() { step([] {}); }
    """

SCRIPT = """
    import ctypes
    def hook(): pass
    def main():
        user = ctypes.CDLL("./user.so")
        user.step(ctypes.CFUNCTYPE(None)(hook))
        user.is_observed.restype = ctypes.c_bool
        return user.is_observed
    """


def build_user(*flags, library=("-DEXTRA=",)):
    torch = build("torch.cc", LIBRARY, "-shared", "-std=c++17", *library)
    return build("user.cc", USER, torch, *flags)


def test_operators_nest_with_python_and_stay_out_of_baselines(python):
    build_user("-shared")
    trace = record_default(python, SCRIPT + "main()")
    assert (
        trace.tree("-F", "batch") == "batch(MmBackward0(aten::mm hook) script('&reduce') aten::add)"
    )
    modules = [trace.rows()[name]["module"] for name in ("batch", "MmBackward0", "aten::mm")]
    assert modules == ["", "torch", "torch"]
    succeed(XTRACE, "check", "--update", "-d", "xtrace.data", "baseline")
    with open("baseline") as baseline:
        text = baseline.read()
    assert "hook" in text and "aten" not in text and "MmBackward0" not in text
    trace = record_default(python, SCRIPT + "main()", "--no-libcall")
    assert trace.tree("-F", "batch") == "batch(hook '&reduce')"
    trace = record_default(python, SCRIPT + "assert not main()()", "--no-frameworks")
    assert "batch" not in trace.calls()


def test_operators_are_not_the_projects_own_code(python):
    build_user("-shared")
    trace = record_default(python, SCRIPT + "main()")
    shown = trace.calls("--own-code")
    assert "batch" in shown and "hook" in shown and "aten::mm" not in shown


def test_the_summary_counts_a_range_where_it_goes_on(python):
    build_user("-shared")
    source = """import time
    user = ctypes.CDLL("./user.so")
    user.enter.restype = ctypes.c_void_p
    def train():
        for unused in range(3):
            entered = user.enter()
            time.sleep(0.02); sum(range(500000))
            user.leave(ctypes.c_void_p(entered))
    train()
    """
    record_default(python, SCRIPT + source)
    assert re.search(r"% +3 +[│ ]*[├└] forward", succeed(XTRACE, "summary").stdout)


def test_a_range_that_another_thread_ends_is_a_gap(python):
    build_user("-shared")
    script = write("script.py", SCRIPT + 'ctypes.CDLL("./user.so").leave_elsewhere()')
    assert xtrace("record", python, script).returncode == 0
    assert ["ended by another thread" in gap for gap in Trace().gaps()] == [True]


def test_a_cpp_program_needs_no_instrumentation():
    assert record(build_user()).calls()["aten::mm"] == 1


def test_a_block_removes_its_callbacks(python):
    build_user("-shared")
    source = """import xtrace
    with xtrace.record("first"): is_observed = main()
    assert not is_observed()
    with xtrace.record(): main()
    assert not is_observed()
    """
    assert record_inside(python, SCRIPT + source).calls()["aten::mm"] == 1
    assert Trace("first").calls()["aten::mm"] == 1


def test_clearing_the_callbacks_is_a_gap(python):
    build_user("-shared")
    script = write("script.py", SCRIPT + 'main(); ctypes.CDLL("./torch.so")._clear_callbacks()')
    assert xtrace("record", python, script).returncode == 0
    assert ["cleared PyTorch's callbacks" in gap for gap in Trace().gaps()] == [True]


@pytest.mark.parametrize("flags", [["-DEXTRA=bool flag;"], ["-DEXTRA=", "-DgetStepCallbacks=old"]])
def test_an_unknown_interface_is_a_gap(flags):
    assert xtrace("record", build_user(library=flags)).returncode == 0
    assert Trace().calls() == {}
    assert ["does not know this PyTorch" in gap for gap in Trace().gaps()] == [True]
