"""The mark for tests that need perf events."""

import ctypes
import os
import struct

import pytest
from harness import by_cpu

PERF_EVENT_OPEN = by_cpu(x86_64=298, aarch64=241)
SOFTWARE, TASK_CLOCK, EXCLUDE_KERNEL = 1, 1, 1 << 5


def refusal():
    """Asks the kernel, since a sysctl, a seccomp filter and capabilities all have a say."""
    attributes = struct.pack("IIQ24xQ16x", SOFTWARE, 64, TASK_CLOCK, EXCLUDE_KERNEL)
    numbers = map(ctypes.c_long, (0, -1, -1, 0))  # this thread, any CPU, no group, no flags
    fd = ctypes.CDLL(None, use_errno=True).syscall(PERF_EVENT_OPEN, attributes, *numbers)
    if fd < 0:
        return os.strerror(ctypes.get_errno())
    os.close(fd)
    return None


REFUSAL = refusal()
needs_perf_events = pytest.mark.skipif(bool(REFUSAL), reason=f"perf events are refused: {REFUSAL}")
