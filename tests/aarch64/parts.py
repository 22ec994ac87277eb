"""What `make test-aarch64` runs. A test costs about a second here, so the choice is narrow."""

from typing import NamedTuple


class Part(NamedTuple):
    tests: dict[str, str]  # each file below tests/, and what to take of it, as for pytest's -k
    machine: str | None = "--fixed-addresses"  # options of machine.py, or None to run on the host


ALL = "test_"

# A Graviton2 has neither pointer authentication nor BTI, and so is cheaper to emulate.
PLAIN = "--fixed-addresses --cpu neoverse-n1"

# Every way to instrument with gcc. With clang, those that sign return addresses.
STYLES = "(not clang or signed or guarded)"

PARTS = {
    "cases-3.11": Part({"python/test_cases.py": "system-default"}, PLAIN),
    "cases-3.14": Part({"python/test_cases.py": "3.14-default"}, PLAIN),
    "numpy": Part(
        {
            "aarch64/slow_proof.py": "demo or numpy",
            "python/test_values.py": "numpy_values and system",
            "python/test_packages.py": "(ufuncs or dispatched) and wheels-3.14",
        },
        PLAIN,
    ),
    "unwinding": Part(
        {
            "native/test_unwinding.py": f"{STYLES} and not (-O0 or nops or old-glibc)",
            "native/test_frames.py": ALL,
            "native/test_rseq.py": ALL,
        }
    ),
    "native": Part(
        {
            "native/test_native.py": "(gcc-pg or gcc-guarded or realigned or nest) and not -O0",
            "native/test_native_values.py": "branch-protection or clang--O0",
            "native/test_patching.py": (
                "libcall or unchoose or reloaded or statically or start_file"
            ),
            "native/test_patching_aarch64.py": ALL,
        }
    ),
    "python": Part(
        {
            "python/test_builtins.py": "python_names or agree",
            "python/test_direct.py": "is_bypassed or forked or puts_the_code_back",
            "python/test_extensions.py": "plain_c or branch-protection",
            "python/test_operators.py": "nest_with_python",
            "python/test_python_layout.py": ALL,
        }
    ),
    "processes": Part(
        {
            "processes/test_threads_and_children.py": "fork and not pool",
            "recorder/test_memory_native.py": "(malloc_family or form_of_new or mappings) and libc",
            "api/test_regions.py": "from_c",
        }
    ),
    "from-outside": Part(
        {
            "attach/test_attach_native.py": "alone or borrowed or scalable or deadlines or writev",
            "attach/test_attach.py": "(recorded_twice or every_thread_has) and system",
            "processes/test_process_stacks.py": "without_a_frame or not_woken or O2-gcc",
            "recorder/test_stack_samples.py": "at_the_traced or leads_back or without_rules",
            "native/test_frames.py": "every_register or stack_is_extended",
        },
        "--cpu max,pauth-impdef=on,sve256=on",
    ),
    "large-pages": Part(
        {
            "native/test_unwinding.py": "(longjmp or own-stack) and (gcc-signed or gcc-guarded)",
            "native/test_patching.py": "unchoose or reloaded",
            "python/test_cases.py": "(behind_pythons_back or timer_storm) and 3.14-default",
            "recorder/test_storage.py": "stored_sample",
        },
        "--page-size 16",
    ),
    "wheel": Part({"aarch64/slow_proof.py": "the_wheel"}, PLAIN),
    "layouts": Part({"aarch64/slow_layouts.py": ALL}, None),
}

# For CI. It needs no interpreter but Debian's.
SMOKE = Part(
    {
        "native/test_unwinding.py": "(exceptions and gcc-signed--O2) or (longjmp and gcc-guarded)",
        "python/test_cases.py": "signal_handlers-system-default",
        "recorder/test_storage.py": "format_1_opens",
    },
    "--system-python-only",
)
