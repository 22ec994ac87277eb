"""The table of offsets agrees with each interpreter's own headers."""

from harness import ROOT, build, on_pythons, succeed

FRAME, IFRAME, CODE, THREAD = (
    "PyFrameObject",
    "_PyInterpreterFrame",
    "PyCodeObject",
    "PyThreadState",
)
FIRST, LAST = (2, 7), (3, 99)


def offset(structure, member):
    return f"offsetof({structure}, {member})"


RUNNING_TASK = offset("_PyThreadStateImpl", "asyncio_running_task")

TYPE_SLOTS = {
    FIRST: "name dealloc as_number as_sequence as_mapping call flags methods getset "
    "base dict init new mro basicsize dictoffset",
    (3, 8): "vectorcall_offset",
    (3, 9): "vectorcall",
}

# The first and last release, the field, and what it must equal.
FACTS = [
    (FIRST, LAST, "row->object_size", "sizeof(PyObject)"),
    *(
        (
            first,
            LAST,
            f"row->object_size + TYPE_{slot.upper()}",
            offset("PyTypeObject", f"tp_{slot}"),
        )
        for first, slots in TYPE_SLOTS.items()
        for slot in slots.split()
    ),
    (FIRST, LAST, "row->object_size + BUILTIN_DEFINITION", offset("PyCFunctionObject", "m_ml")),
    (FIRST, LAST, "row->object_size + BUILTIN_SELF", offset("PyCFunctionObject", "m_self")),
    (FIRST, LAST, "row->object_size + BUILTIN_MODULE", offset("PyCFunctionObject", "m_module")),
    (FIRST, LAST, "row->object_size + WEAK_OBJECT", offset("PyWeakReference", "wr_object")),
    (FIRST, LAST, "row->object_size + LIST_ITEMS", offset("PyListObject", "ob_item")),
    (FIRST, LAST, "row->code_flags", offset(CODE, "co_flags")),
    (FIRST, LAST, "row->code_consts + CODE_NAMES", offset(CODE, "co_names")),
    (FIRST, LAST, "row->code_argcount", offset(CODE, "co_argcount")),
    (FIRST, LAST, "row->code_name", offset(CODE, "co_name")),
    (FIRST, LAST, "row->code_filename", offset(CODE, "co_filename")),
    (FIRST, LAST, "row->code_firstlineno", offset(CODE, "co_firstlineno")),
    (FIRST, LAST, "row->thread_interpreter", offset(THREAD, "interp")),
    (FIRST, LAST, "row->thread_profile", offset(THREAD, "c_profilefunc")),
    (FIRST, (3, 10), "row->frame_back", offset(FRAME, "f_back")),
    (FIRST, (3, 9), "row->frame_state", offset(FRAME, "f_stacktop")),
    (FIRST, LAST, "row->code_consts", offset(CODE, "co_consts")),
    (FIRST, (3, 10), "row->frame_code", offset(FRAME, "f_code")),
    (FIRST, (3, 10), "row->frame_globals", offset(FRAME, "f_globals")),
    (FIRST, (3, 10), "row->frame_position", offset(FRAME, "f_lasti")),
    (FIRST, (3, 10), "row->frame_locals", offset(FRAME, "f_localsplus")),
    ((3, 11), LAST, "row->frame_locals", offset(IFRAME, "localsplus")),
    ((3, 6), (3, 8), "row->interpreter_eval_frame", offset("PyInterpreterState", "eval_frame")),
    ((3, 7), LAST, "row->code_extra", offset(CODE, "co_extra")),
    ((3, 10), (3, 10), "row->frame_state", offset(FRAME, "f_state")),
    ((3, 10), LAST, "row->first_suspended", "FRAME_SUSPENDED"),
    ((3, 10), LAST, "row->last_suspended", "FRAME_EXECUTING - 1"),
    ((3, 11), LAST, "row->code_bytecode", offset(CODE, "co_code_adaptive")),
    ((3, 11), (3, 12), "row->frame_position", offset(IFRAME, "prev_instr")),
    ((3, 13), LAST, "row->frame_position", offset(IFRAME, "instr_ptr")),
    ((3, 11), LAST, "FRAME_OWNER_IS_C", "FRAME_OWNED_BY_FRAME_OBJECT + 1"),
    ((3, 11), LAST, "row->frame_back", offset(IFRAME, "previous")),
    (FIRST, (3, 10), "row->thread_frame", offset(THREAD, "frame")),
    ((3, 11), (3, 12), "row->thread_frame", offset(THREAD, "cframe")),
    ((3, 13), LAST, "row->thread_frame", offset(THREAD, "current_frame")),
    ((3, 11), (3, 12), "row->c_frame_frame", offset("_PyCFrame", "current_frame")),
    ((3, 11), LAST, "row->generator_frame", offset("PyCoroObject", "cr_iframe")),
    ((3, 6), (3, 10), "row->object_size", offset("PyCoroObject", "cr_frame")),
    ((3, 11), LAST, "row->frame_object_frame", offset(FRAME, "f_frame")),
    ((3, 11), (3, 11), "row->function_version", offset("PyFunctionObject", "func_version")),
    (
        (3, 11),
        (3, 11),
        "row->interpreter_threads_made",
        offset("PyInterpreterState", "threads.next_unique_id"),
    ),
    ((3, 11), (3, 12), "row->frame_code", offset(IFRAME, "f_code")),
    ((3, 11), LAST, "row->code_qualname", offset(CODE, "co_qualname")),
    ((3, 11), LAST, "row->code_firsttraceable", offset(CODE, "_co_firsttraceable")),
    ((3, 11), LAST, "row->frame_globals", offset(IFRAME, "f_globals")),
    ((3, 11), (3, 11), "FRAME_FUNCTION(row->version)", offset(IFRAME, "f_func")),
    ((3, 12), LAST, "FRAME_FUNCTION(row->version)", offset(IFRAME, "f_funcobj")),
    ((3, 11), LAST, "row->code_filename + CODE_LOCAL_NAMES", offset(CODE, "co_localsplusnames")),
    ((3, 8), LAST, "row->code_argcount + sizeof(int)", offset(CODE, "co_posonlyargcount")),
    ((3, 11), LAST, "row->frame_owner", offset(IFRAME, "owner")),
    (
        (3, 11),
        LAST,
        "row->frame_state",
        offset("PyGenObject", "gi_frame_state") + " - " + offset("PyGenObject", "gi_iframe"),
    ),
    ((3, 12), (3, 13), "row->thread_c_recursion", offset(THREAD, "c_recursion_remaining")),
    ((3, 8), LAST, "row->builtin_vectorcall", offset("PyCFunctionObject", "vectorcall")),
    ((3, 12), LAST, "row->thread_what_event", offset(THREAD, "what_event")),
    (FIRST, LAST, "row->thread_tracing", offset(THREAD, "tracing")),
    (FIRST, (3, 11), "row->thread_profile + THREAD_TRACE_FUNCTION", offset(THREAD, "c_tracefunc")),
    (FIRST, (3, 11), "row->thread_profile + THREAD_TRACE_OBJECT", offset(THREAD, "c_traceobj")),
    (FIRST, (3, 10), "row->code_consts + CODE_BYTES", offset(CODE, "co_code")),
    ((3, 6), LAST, "row->object_size + BYTES_DATA", offset("PyBytesObject", "ob_sval")),
    ((3, 8), (3, 9), "row->thread_use_tracing", offset(THREAD, "use_tracing")),
    ((3, 10), (3, 11), "row->thread_use_tracing", offset(THREAD, "cframe")),
    ((3, 10), (3, 10), "0", offset("CFrame", "use_tracing")),
    ((3, 11), (3, 11), "0", offset("_PyCFrame", "use_tracing")),
    ((3, 8), (3, 8), "row->tracer_count", offset("_PyRuntimeState", "ceval.tracing_possible")),
    ((3, 9), (3, 9), "row->tracer_count", offset("PyInterpreterState", "ceval.tracing_possible")),
    ((3, 12), LAST, "row->code_monitoring", offset(CODE, "_co_monitoring")),
    ((3, 12), LAST, "row->monitoring_active", offset("_PyCoMonitoringData", "active_monitors")),
    ((3, 14), LAST, f"{RUNNING_TASK} - row->thread_task <= THREAD_TASK_DRIFT", "1"),
    ((3, 14), LAST, "row->thread_task + THREAD_TASK_DRIFT < sizeof(_PyThreadStateImpl)", "1"),
    ((3, 13), LAST, "row->frame_code", offset(IFRAME, "f_executable")),
]

INTERPRETER, DEBUG, KEYS = "PyInterpreterState", "_Py_DebugOffsets", "PyDictKeysObject"
SINCE = (3, 6)


def text_state(members):
    return f"({{ PyASCIIObject text = {{ .state = {{ {members} }} }}; *(int *)&text.state; }})"


# What xtrace stacks reads. No header has asyncio's objects, nor a dict's keys before 3.11, so only
# test_process_stacks.py covers those.
FACTS += [
    (SINCE, (3, 12), "row->interpreter_next", offset(INTERPRETER, "next")),
    (SINCE, (3, 10), "row->interpreter_threads", offset(INTERPRETER, "tstate_head")),
    ((3, 11), (3, 12), "row->interpreter_threads", offset(INTERPRETER, "threads.head")),
    (SINCE, (3, 11), "row->interpreter_modules", offset(INTERPRETER, "modules")),
    ((3, 12), (3, 12), "row->interpreter_modules", offset(INTERPRETER, "imports.modules")),
    *(
        ((3, 13), LAST, f"row->interpreter_{ours}", offset(DEBUG, f"interpreter_state.{theirs}"))
        for ours, theirs in [
            ("next", "next"),
            ("threads", "threads_head"),
            ("modules", "imports_modules"),
        ]
    ),
    (SINCE, LAST, "THREAD_NEXT", offset(THREAD, "next")),
    (SINCE, LAST, "row->thread_ident", offset(THREAD, "thread_id")),
    ((3, 11), LAST, "row->thread_ident + THREAD_NATIVE_ID", offset(THREAD, "native_thread_id")),
    ((3, 11), (3, 12), "row->c_frame_frame + C_FRAME_PREVIOUS", offset("_PyCFrame", "previous")),
    (SINCE, (3, 9), "row->code_lines", offset(CODE, "co_lnotab")),
    ((3, 10), LAST, "row->code_lines", offset(CODE, "co_linetable")),
    (SINCE, (3, 9), "row->frame_top", offset(FRAME, "f_stacktop")),
    ((3, 10), (3, 10), "row->frame_top", offset(FRAME, "f_stackdepth")),
    ((3, 10), (3, 10), "row->frame_top + FRAME_VALUES", offset(FRAME, "f_valuestack")),
    ((3, 11), (3, 13), "row->frame_top", offset(IFRAME, "stacktop")),
    ((3, 14), LAST, "row->frame_top", offset(IFRAME, "stackpointer")),
    ((3, 11), (3, 11), "row->frame_is_entry", offset(IFRAME, "is_entry")),
    ((3, 14), LAST, "row->frame_copy", f"WITHOUT_GIL({offset(IFRAME, 'tlbc_index')})"),
    (
        (3, 14),
        LAST,
        "WITHOUT_GIL(row->code_bytecode + CODE_COPIES)",
        f"WITHOUT_GIL({offset(CODE, 'co_tlbc')})",
    ),
    (SINCE, LAST, "row->ascii_size", "sizeof(PyASCIIObject)"),
    (SINCE, LAST, "row->compact_size", "sizeof(PyCompactUnicodeObject)"),
    (SINCE, LAST, "row->object_size + TEXT_STATE", offset("PyASCIIObject", "state")),
    (SINCE, LAST, "(4 | 8) << row->text_kind_bit", text_state(".kind = 4, .compact = 1")),
    (SINCE, LAST, "16 << row->text_kind_bit", text_state(".ascii = 1")),
    (SINCE, LAST, "row->object_size + DICT_KEYS", offset("PyDictObject", "ma_keys")),
    (SINCE, LAST, "row->object_size + DICT_VALUES", offset("PyDictObject", "ma_values")),
    (SINCE, LAST, "row->object_size + SET_MASK", offset("PySetObject", "mask")),
    (SINCE, LAST, "row->object_size + SET_TABLE", offset("PySetObject", "table")),
    ((3, 11), LAST, "KEYS_INDEX_BITS", offset(KEYS, "dk_log2_index_bytes")),
    ((3, 11), LAST, "KEYS_KIND", offset(KEYS, "dk_kind")),
    ((3, 11), LAST, "KEYS_COUNT", offset(KEYS, "dk_nentries")),
    ((3, 11), LAST, "KEYS_INDEXES", offset(KEYS, "dk_indices")),
    ((3, 11), LAST, "row->type_cached_keys", offset("PyHeapTypeObject", "ht_cached_keys")),
    ((3, 11), LAST, "TYPE_HAS_MANAGED_DICT", "Py_TPFLAGS_MANAGED_DICT"),
    ((3, 13), LAST, "TYPE_HAS_INLINE_VALUES", "Py_TPFLAGS_INLINE_VALUES"),
    ((3, 13), LAST, "MANAGED_DICT(row->free_threaded)", "MANAGED_DICT_OFFSET"),
    ((3, 13), LAST, "VALUES_ARE_VALID", offset("PyDictValues", "valid")),
    ((3, 13), LAST, "VALUES_ITEMS", offset("PyDictValues", "values")),
    (SINCE, (3, 10), "row->function_code", offset("PyFunctionObject", "func_code")),
]

HEADERS = [
    (FIRST, "frameobject.h"),
    ((3, 8), "internal/pycore_pystate.h"),
    ((3, 11), "internal/pycore_frame.h"),
    ((3, 9), "internal/pycore_interp.h"),
    ((3, 11), "internal/pycore_dict.h"),
    ((3, 13), "internal/pycore_object.h"),
    ((3, 13), "internal/pycore_runtime.h"),
    ((3, 14), "internal/pycore_interpframe.h"),
    ((3, 14), "internal/pycore_instruments.h"),
]


def build_check(python, *flags, compiler="gcc"):
    """The program prints each field of the row that the headers disagree with."""
    release = python.version[:2]
    includes = "\n".join(f"#include <{name}>" for first, name in HEADERS if release >= first)
    checks = "\n".join(
        f'if ((long)({field}) != (long)({value})) puts("{field}");'
        for first, last, field, value in FACTS
        if first <= release <= last
    )
    source = f"""
        #include <Python.h>
        #include <stddef.h>
        {includes}
        #include "utils/format/python_layout.c"
        #ifdef Py_GIL_DISABLED
        #define WITHOUT_GIL(value) (value)
        #else
        #define WITHOUT_GIL(value) 0
        #endif
        int main(void) {{
            const struct python_layout *row =
                python_layout_find(PY{release}, sizeof(PyObject) == 32);
            {checks}
            return 0;
        }}
        """
    core = ["-DPy_BUILD_CORE"] if release >= (3, 8) else []
    folders = [ROOT, python.include, f"{python.include}/internal/mimalloc"]
    includes = [f"-I{folder}" for folder in folders]
    return build("check.c", source, *core, *flags, *includes, compiler=compiler)


def mismatches(python, *flags):
    return succeed(build_check(python, *flags)).stdout.split()


@on_pythons()
def test_layout(python):
    assert mismatches(python) == []


@on_pythons("3.15")
def test_layout_without_the_gil(python):
    assert mismatches(python, "-DPy_GIL_DISABLED=1") == []
