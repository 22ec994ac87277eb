"""PyTorch, as its wheel comes. Importing it is slow, so each program does several things."""

import json

from api import WITH_PACKAGE
from attaching import Attached, needs_ptrace, start_python
from harness import XTRACE, Trace, record_default, succeed, write, xtrace

TRAINING = """
    import collections, ctypes, json, sys, torch
    from torch import nn
    from torch.profiler import profile, record_function
    torch.manual_seed(0)
    torch.set_num_threads(1)
    model = nn.Sequential(nn.Conv2d(1, 2, 3), nn.BatchNorm2d(2), nn.ReLU(), nn.Flatten(),
                          nn.Dropout(), nn.Linear(72, 4))
    optimizer = torch.optim.Adam(model.parameters())
    images, labels = torch.randn(8, 1, 8, 8), torch.randint(4, (8,))
    def train(steps):
        for unused in range(steps):
            optimizer.zero_grad()
            with record_function("forward"):
                loss = nn.functional.cross_entropy(model(images), labels)
            loss.backward()
            optimizer.step()
        return loss.item()
    def is_observed():
        function = ctypes.CDLL("libtorch_cpu.so")._ZN2at18hasGlobalCallbacksEv
        function.restype = ctypes.c_bool
        return function()
    """


def told(trace, *options):
    """The counts of the frames that PyTorch has told of."""
    rows = trace.functions("--all-frames", *options)
    return {r["name"]: r["calls"] for r in rows if r["kind"] == "region"}


def test_counts_equal_those_of_its_own_profiler(python):
    source = """
    with profile() as profiler: loss = train(5)
    events = profiler.profiler.kineto_results.events()
    print(json.dumps([loss, collections.Counter(event.name() for event in events)]))
    """
    script = write("script.py", TRAINING + source)
    result = xtrace("record", "-F", "train", python, script)
    assert result.stdout == succeed(python, script).stdout
    counts, trace = json.loads(result.stdout)[1], Trace()
    assert told(trace) == counts and counts["ConvolutionBackward0"] == 5
    assert trace.gaps() == []
    assert told(trace, "-F", "AddmmBackward0")["aten::mm"] == 10
    assert told(trace, "-F", "*run_backward")["AddmmBackward0"] == 5
    assert told(trace, "-F", "forward")["aten::addmm"] == 5
    assert trace.rows()["aten::mm"]["module"] == "torch"
    assert trace.rows()["forward"]["module"] != "torch"


def test_awkward_uses(python):
    source = """
        import threading, torch, warnings
        warnings.simplefilter("ignore")
        x = torch.ones(4, 4)
        def fail(gradient): raise KeyError
        def raising():
            try: torch.matmul(x, torch.ones(3, 3))
            except RuntimeError: print("shapes")
            leaf = torch.ones(2, requires_grad=True)
            leaf.register_hook(fail)
            try: leaf.exp().sum().backward()
            except KeyError: print("hook")
        def threads():
            started = [threading.Thread(target=x.cosh) for unused in range(3)]
            for thread in started: thread.start()
            for thread in started: thread.join()
        def collate(items): return torch.tensor(items).float().sinh()
        def loading():
            loader = torch.utils.data.DataLoader(range(8), 2, num_workers=2, collate_fn=collate)
            print([batch.tolist() for batch in loader])
        unit = torch.jit.CompilationUnit(
            "def inner(x): return x.tan()\\n"
            "def outer(x): return torch.jit._wait(torch.jit._fork(inner, x)).atan()\\n")
        def scripted(): print(unit.outer(x).sum().item())
        def broken(x):
            y = x.erf()
            print("graph break")
            return y.erf()
        def compiled(): print(torch.compile(broken, backend="eager")(x).sum().item())
        def last(): x.neg()
        def main():
            raising(); threads(); loading(); scripted(); last()
            if torch.__version__ >= "2.1": compiled()
        main()
        """
    trace = record_default(python, source, "-N", "*.compile_inner")
    assert trace.result.stdout == succeed(python, "script.py").stdout
    counts = told(trace)
    assert (counts["aten::cosh"], counts["aten::sinh"], counts["aten::atan"]) == (3, 4, 1)
    assert "fail" in trace.calls("-F", "*AccumulateGrad")
    for name in "outer", "aten::matmul", "*AccumulateGrad":
        assert "last" not in trace.calls("-F", name)


def test_blocks_leave_no_callback_behind(python):
    source = """
    states = []
    with xtrace.record("python", libcall=False): train(1)
    states.append(is_observed())
    with xtrace.record():
        train(2)
        states.append(is_observed())
        xtrace.stop(); train(1)
        states.append(is_observed())
        xtrace.start(); train(1)
    print(states + [is_observed()])
    """
    script = write("script.py", "\n    import xtrace" + TRAINING + "train(1)" + source)
    assert succeed(python, script, env=WITH_PACKAGE).stdout == "[False, True, False, False]\n"
    assert told(Trace())["AddmmBackward0"] == 3
    assert Trace().gaps() == ["the recording was paused for some of the run"]
    assert told(Trace("python"))["forward"] == 1 and "aten::mm" not in told(Trace("python"))


@needs_ptrace
def test_attaching(python):
    with start_python(python, TRAINING) as program:
        for steps in 2, 3:
            with Attached(program.pid) as attached:
                program.ask(f"train({steps})")
            assert program.ask("is_observed()") == "False"
            assert told(attached.trace)["AddmmBackward0"] == steps
        program.finish()


def test_a_baseline_has_no_operators(python):
    script = write("script.py", TRAINING + "train(3)")
    succeed(XTRACE, "check", "--update", "baseline", "--", python, script)
    with open("baseline") as baseline:
        text = baseline.read()
    assert "train" in text and "aten::" not in text and "Backward0" not in text
