"""Measures a PyTorch training step untraced, under xtrace and under torch.profiler.

Run it with the Python that has PyTorch. The tools take turns in one process. Times are the training
thread's CPU time for a turn's median step, which leaves out each tool's beginning and end.
"""

import contextlib
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from typing import Any

import torch
import xtrace
from torch import nn
from torch.profiler import profile

TURNS = 15

# The width of the layers, the size of a batch, and the steps in a turn.
MODELS = {"Tiny": (16, 8, 100), "Medium": (512, 128, 5)}


def make_step(width: int, batch: int) -> Callable[[], None]:
    layers = [layer for _ in range(3) for layer in (nn.Linear(width, width), nn.ReLU())]
    model = nn.Sequential(*layers, nn.Linear(width, 10))
    optimizer = torch.optim.SGD(model.parameters(), 0.01)
    inputs, labels = torch.randn(batch, width), torch.randint(10, (batch,))

    def step() -> None:
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(inputs), labels).backward()
        optimizer.step()

    return step


@contextlib.contextmanager
def recording(has_operators: bool) -> Iterator[None]:
    with tempfile.TemporaryDirectory() as folder, xtrace.record(f"{folder}/data"):
        torch.autograd._enable_record_function(has_operators)
        yield
        torch.autograd._enable_record_function(True)


TOOLS: dict[str, Callable[[], Any]] = {
    "Untraced": contextlib.nullcontext,
    "xtrace, without operators": lambda: recording(False),
    "xtrace": lambda: recording(True),
    "torch.profiler": profile,
    "torch.profiler, `with_stack`": lambda: profile(with_stack=True),
}


def time_step(step: Callable[[], None], count: int, tool: Callable[[], Any]) -> float:
    times = []
    with tool():
        for _ in range(count):
            start = time.thread_time()
            step()
            times.append(time.thread_time() - start)
    return statistics.median(times)


def main() -> None:
    torch.set_num_threads(1)
    print("| Model | Events in a step |", " | ".join(TOOLS), "|")
    print("|---" * (len(TOOLS) + 2) + "|")
    for name, (width, batch, count) in MODELS.items():
        step = make_step(width, batch)
        with profile() as profiler:
            step()
        turns = [[time_step(step, count, tool) for tool in TOOLS.values()] for _ in range(TURNS)]
        untraced, *ratios = zip(*([first, *(t / first for t in rest)] for first, *rest in turns))
        cells = [f"{statistics.median(column):.2f}×" for column in ratios]
        events = len(profiler.profiler.kineto_results.events())
        print(f"| {name} | {events} | {min(untraced) * 1e6:.0f} µs |", " | ".join(cells), "|")


if __name__ == "__main__":
    main()
