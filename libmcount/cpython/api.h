/* The interpreter in this process: its functions, found by name, and its structures. */
#pragma once

#include <link.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

#include "libmcount/os/sys.h"
#include "utils/format/python_layout.h"

/* The runtime is built without Python's headers, so this type stands for all their structures. */
typedef struct opaque PyObject;

typedef PyObject *(*vectorcall_t)(PyObject *self, PyObject *const *args, size_t count,
				  PyObject *names);
typedef int (*profile_t)(PyObject *self, PyObject *frame, int what, PyObject *argument);

/* 3.7's _PyInitError. Only the fact that it is returned in memory matters. */
struct init_error {
	const void *words[4];
};

/* An entry of PyImport_Inittab. */
struct builtin_module {
	const char *name;
	PyObject *(*make)(void);
};

/* Rows of: first release, field, type, symbol. An ONLY row has a last release after the first. */
#define PYTHON_API(SINCE, ONLY)                                                                    \
	SINCE(PY(2, 7), none, PyObject, "_Py_NoneStruct")                                          \
	SINCE(PY(2, 7), code_type, PyObject, "PyCode_Type")                                        \
	SINCE(PY(2, 7), is_initialized, int(void), "Py_IsInitialized")                             \
	SINCE(PY(2, 7), at_exit, int(void (*)(void)), "Py_AtExit")                                 \
	SINCE(PY(2, 7), recursion_limit, int(void), "Py_GetRecursionLimit")                        \
	SINCE(PY(2, 7), release, void(PyObject *), "Py_DecRef")                                    \
	SINCE(PY(2, 7), thread_state, PyObject *(void), "PyThreadState_Get")                       \
	SINCE(PY(2, 7), globals, PyObject *(void), "PyEval_GetGlobals")                            \
	SINCE(PY(2, 7), set_profile, void(profile_t, PyObject *), "PyEval_SetProfile")             \
	SINCE(PY(2, 7), sys_get, PyObject *(const char *), "PySys_GetObject")                      \
	SINCE(PY(2, 7), dict_get, PyObject *(PyObject *, const char *), "PyDict_GetItemString")    \
	SINCE(PY(2, 7), tuple_size, ssize_t(PyObject *), "PyTuple_Size")                           \
	SINCE(PY(2, 7), tuple_get, PyObject *(PyObject *, ssize_t), "PyTuple_GetItem")             \
	SINCE(PY(2, 7), error_clear, void(void), "PyErr_Clear")                                    \
	SINCE(PY(2, 7), error_fetch, void(PyObject **, PyObject **, PyObject **), "PyErr_Fetch")   \
	SINCE(PY(2, 7), error_restore, void(PyObject *, PyObject *, PyObject *), "PyErr_Restore")  \
	SINCE(PY(2, 7), type_type, PyObject, "PyType_Type")                                        \
	SINCE(PY(2, 7), module_type, PyObject, "PyModule_Type")                                    \
	SINCE(PY(2, 7), builtin_type, PyObject, "PyCFunction_Type")                                \
	SINCE(PY(2, 7), retain, void(PyObject *), "Py_IncRef")                                     \
	SINCE(PY(2, 7), module_dict, PyObject *(PyObject *), "PyModule_GetDict")                   \
	SINCE(PY(2, 7), dict_copy, PyObject *(PyObject *), "PyDict_Copy")                          \
	SINCE(PY(2, 7), dict_next, int(PyObject *, ssize_t *, PyObject **, PyObject **),           \
	      "PyDict_Next")                                                                       \
	SINCE(PY(2, 7), dict_of, PyObject **(PyObject *), "_PyObject_GetDictPtr")                  \
	SINCE(PY(2, 7), own_thread, PyObject *(void), "PyGILState_GetThisThreadState")             \
	SINCE(PY(2, 7), capsule_type, PyObject, "PyCapsule_Type")                                  \
	SINCE(PY(2, 7), list_as_tuple, PyObject *(PyObject *), "PyList_AsTuple")                   \
	SINCE(PY(2, 7), current_frame, PyObject *(void), "PyEval_GetFrame")                        \
	SINCE(PY(2, 7), function_type, PyObject, "PyFunction_Type")                                \
	SINCE(PY(2, 7), add_pending_call, int(int (*)(void *), void *), "Py_AddPendingCall")       \
	SINCE(PY(2, 7), attribute, PyObject *(PyObject *, const char *), "PyObject_GetAttrString") \
	SINCE(PY(2, 7), code_line, int(PyObject *, int), "PyCode_Addr2Line")                       \
	SINCE(PY(3, 6), module_definition, void *(PyObject *), "PyModule_GetDef")                  \
	SINCE(PY(3, 6), text_compare, int(PyObject *, const char *),                               \
	      "PyUnicode_CompareWithASCIIString")                                                  \
	SINCE(PY(3, 6), text_length, ssize_t(PyObject *), "PyUnicode_GetLength")                   \
	SINCE(PY(3, 6), text_at, uint32_t(PyObject *, ssize_t), "PyUnicode_ReadChar")              \
	SINCE(PY(3, 6), call_method, PyObject *(PyObject *, const char *, const char *, ...),      \
	      "PyObject_CallMethod")                                                               \
	SINCE(PY(3, 6), as_long, long(PyObject *), "PyLong_AsLong")                                \
	SINCE(PY(3, 6), import, PyObject *(const char *), "PyImport_ImportModule")                 \
	SINCE(PY(3, 6), function_code, PyObject *(PyObject *), "PyFunction_GetCode")               \
	SINCE(PY(3, 6), dict_set, int(PyObject *, const char *, PyObject *),                       \
	      "PyDict_SetItemString")                                                              \
	SINCE(PY(3, 6), first_interpreter, PyObject *(void), "PyInterpreterState_Head")            \
	SINCE(PY(3, 6), next_interpreter, PyObject *(PyObject *), "PyInterpreterState_Next")       \
	SINCE(PY(3, 6), first_thread, PyObject *(PyObject *), "PyInterpreterState_ThreadHead")     \
	SINCE(PY(3, 6), next_thread, PyObject *(PyObject *), "PyThreadState_Next")                 \
	SINCE(PY(3, 6), decode_path, PyObject *(const char *), "PyUnicode_DecodeFSDefault")        \
	SINCE(PY(3, 6), weak_new, PyObject *(PyObject *, PyObject *), "PyWeakref_NewRef")          \
	SINCE(PY(3, 6), call_with, PyObject *(PyObject *, ...), "PyObject_CallFunctionObjArgs")    \
	SINCE(PY(3, 6), call_object, PyObject *(PyObject *, PyObject *), "PyObject_CallObject")    \
	SINCE(PY(3, 6), method_new, PyObject *(PyObject *), "PyInstanceMethod_New")                \
	SINCE(PY(2, 7), float_type, PyObject, "PyFloat_Type")                                      \
	SINCE(PY(3, 6), tuple_type, PyObject, "PyTuple_Type")                                      \
	SINCE(PY(3, 6), list_type, PyObject, "PyList_Type")                                        \
	SINCE(PY(3, 6), range_type, PyObject, "PyRange_Type")                                      \
	SINCE(PY(3, 6), length, ssize_t(PyObject *), "PyObject_Size")                              \
	SINCE(PY(3, 6), text_order, int(PyObject *, PyObject *), "PyUnicode_Compare")              \
	SINCE(PY(3, 11), dict_find, PyObject *(PyObject *, PyObject *), "PyDict_GetItem")          \
	SINCE(PY(3, 11), defaults, PyObject *(PyObject *), "PyFunction_GetDefaults")               \
	SINCE(PY(3, 11), keyword_defaults, PyObject *(PyObject *), "PyFunction_GetKwDefaults")     \
	SINCE(PY(3, 6), cell_type, PyObject, "PyCell_Type")                                        \
	SINCE(PY(2, 7), as_long_long, long long(PyObject *, int *),                                \
	      "PyLong_AsLongLongAndOverflow")                                                      \
	SINCE(PY(3, 6), int_bits, size_t(PyObject *), "_PyLong_NumBits")                           \
	SINCE(PY(3, 6), int_bytes, int(PyObject *, uint8_t *, size_t, int, int, int),              \
	      "_PyLong_AsByteArray")                                                               \
	SINCE(PY(3, 6), text_wide, ssize_t(PyObject *, wchar_t *, ssize_t),                        \
	      "PyUnicode_AsWideChar")                                                              \
	SINCE(PY(3, 6), bytearray_data, char *(PyObject *), "PyByteArray_AsString")                \
	SINCE(PY(3, 6), dict_size, ssize_t(PyObject *), "PyDict_Size")                             \
	SINCE(PY(3, 6), set_size, ssize_t(PyObject *), "PySet_Size")                               \
	SINCE(PY(3, 6), error_type, PyObject *(void), "PyErr_Occurred")                            \
	SINCE(PY(3, 6), let_go, PyObject *(void), "PyEval_SaveThread")                             \
	SINCE(PY(3, 6), take_back, void(PyObject *), "PyEval_RestoreThread")                       \
	SINCE(PY(3, 6), frame_line, int(PyObject *), "PyFrame_GetLineNumber")                      \
	SINCE(PY(3, 6), builtin_new, PyObject *(const void *, PyObject *, PyObject *),             \
	      "PyCFunction_NewEx")                                                                 \
	SINCE(PY(3, 6), no, PyObject, "_Py_FalseStruct")                                           \
	SINCE(PY(3, 8), runtime, void *, "_PyRuntime")                                             \
	SINCE(PY(3, 8), add_audit_hook, int(int (*)(const char *, PyObject *, void *), void *),    \
	      "PySys_AddAuditHook")                                                                \
	SINCE(PY(3, 8), builtin_modules, struct builtin_module *, "PyImport_Inittab")              \
	SINCE(PY(3, 8), module_new, PyObject *(const char *), "PyModule_New")                      \
	SINCE(PY(3, 8), module_run, int(PyObject *, void *), "PyModule_ExecDef")                   \
	SINCE(PY(3, 8), list_new, PyObject *(ssize_t), "PyList_New")                               \
	SINCE(PY(3, 8), list_size, ssize_t(PyObject *), "PyList_Size")                             \
	SINCE(PY(3, 8), list_get, PyObject *(PyObject *, ssize_t), "PyList_GetItem")               \
	SINCE(PY(3, 8), list_append, int(PyObject *, PyObject *), "PyList_Append")                 \
	SINCE(PY(3, 8), list_insert, int(PyObject *, ssize_t, PyObject *), "PyList_Insert")        \
	SINCE(PY(3, 8), list_set, int(PyObject *, ssize_t, ssize_t, PyObject *),                   \
	      "PyList_SetSlice")                                                                   \
	SINCE(PY(3, 9), get_evaluator, void *(PyObject *), "_PyInterpreterState_GetEvalFrameFunc") \
	SINCE(PY(3, 9), set_evaluator, void(PyObject *, void *),                                   \
	      "_PyInterpreterState_SetEvalFrameFunc")                                              \
	SINCE(PY(3, 10), gc_disable, int(void), "PyGC_Disable")                                    \
	SINCE(PY(3, 10), gc_enable, int(void), "PyGC_Enable")                                      \
	SINCE(PY(3, 11), frame_globals, PyObject *(PyObject *), "PyFrame_GetGlobals")              \
	SINCE(PY(3, 11), dict_new, PyObject *(void), "PyDict_New")                                 \
	SINCE(PY(3, 11), dict_clear, void(PyObject *), "PyDict_Clear")                             \
	SINCE(PY(3, 11), call, PyObject *(PyObject *), "PyObject_CallNoArgs")                      \
	SINCE(PY(3, 11), run_string,                                                               \
	      PyObject *(const char *, int, PyObject *, PyObject *, void *), "PyRun_StringFlags")  \
	SINCE(PY(3, 11), frame_code, PyObject *(PyObject *), "PyFrame_GetCode")                    \
	SINCE(PY(3, 11), frame_back, PyObject *(PyObject *), "PyFrame_GetBack")                    \
	SINCE(PY(3, 11), frame_object_offset, int(PyObject *), "PyFrame_GetLasti")                 \
	SINCE(PY(3, 12), request_extra, ssize_t(void (*)(void *)),                                 \
	      "PyUnstable_Eval_RequestCodeExtraIndex")                                             \
	SINCE(PY(3, 12), capsule_new, PyObject *(void *, const char *, void (*)(PyObject *)),      \
	      "PyCapsule_New")                                                                     \
	SINCE(PY(3, 12), set_extra, int(PyObject *, ssize_t, void *), "PyUnstable_Code_SetExtra")  \
	SINCE(PY(3, 12), frame_offset, int(PyObject *), "PyUnstable_InterpreterFrame_GetLasti")    \
	SINCE(PY(3, 13), running_thread, PyObject *(void), "PyThreadState_GetUnchecked")           \
	SINCE(PY(3, 13), unlock, void(void *), "PyMutex_Unlock")                                   \
	SINCE(PY(3, 13), set_attribute, int(PyObject *, const char *, PyObject *),                 \
	      "PyObject_SetAttrString")                                                            \
	SINCE(PY(3, 12), interpreter_dict, PyObject *(PyObject *), "PyInterpreterState_GetDict")   \
	ONLY(PY(2, 7), PY(3, 7), set_trace, void(profile_t, PyObject *), "PyEval_SetTrace")        \
	ONLY(PY(2, 7), PY(2, 7), string_text, char *(PyObject *), "PyString_AsString")             \
	ONLY(PY(2, 7), PY(2, 7), current_thread, PyObject *, "_PyThreadState_Current")             \
	ONLY(PY(2, 7), PY(2, 7), frame_type, PyObject, "PyFrame_Type")                             \
	ONLY(PY(3, 6), PY(3, 12), old_running_thread, PyObject *(void),                            \
	     "_PyThreadState_UncheckedGet")                                                        \
	ONLY(PY(3, 6), PY(3, 6), get_extra, int(PyObject *, ssize_t, void **), "_PyCode_GetExtra") \
	ONLY(PY(3, 6), PY(3, 11), old_request_extra, ssize_t(void (*)(void *)),                    \
	     "_PyEval_RequestCodeExtraIndex")                                                      \
	ONLY(PY(3, 6), PY(3, 11), old_set_extra, int(PyObject *, ssize_t, void *),                 \
	     "_PyCode_SetExtra")                                                                   \
	ONLY(PY(3, 7), PY(3, 7), runtime_initialize, struct init_error(void),                      \
	     "_PyRuntime_Initialize")

struct python {
	/* The fields that the hooks read on every call come first. */
	bool starting; /* see python/startup.h */
	ssize_t extra_index;
	struct python_layout layout;

	int patch;
	char version[32]; /* such as "3.14.1t" */
	const struct link_map *object;
	uint32_t hook; /* enum python_hook */

#define FIELD_SINCE(first, field, type, symbol) __typeof__(type) *(field);
#define FIELD_ONLY(first, last, field, type, symbol) __typeof__(type) *(field);
	PYTHON_API(FIELD_SINCE, FIELD_ONLY)
#undef FIELD_SINCE
#undef FIELD_ONLY

	/* NULL before 3.14.1. */
	int (*protect_stack)(PyObject *thread_state, void *start, size_t size);

	/* NULL except in free-threaded builds from 3.14. */
	void (*stop_world)(PyObject *interpreter);
	void (*start_world)(PyObject *interpreter);
};

extern struct python python __attribute__((visibility("hidden")));

/* A field of a structure: PY_FIELD(int, code, python.layout.code_flags). */
#define PY_FIELD(type, object, offset) (*(__typeof__(type) *)((char *)(object) + (offset)))

/* Fills in `python` from the object that defines Py_GetVersion. On failure it leaves a gap. */
bool python_bind(const struct link_map *object);

/* Returns the address of a symbol in the interpreter's binary, or NULL. */
void *python_symbol(const char *name);

static inline PyObject *python_type(PyObject *object)
{
	return PY_FIELD(PyObject *, object, python.layout.object_size - sizeof(void *));
}

/* The interpreter that the calling thread runs in. */
static inline PyObject *python_interpreter(void)
{
	return PY_FIELD(PyObject *, python.thread_state(), python.layout.thread_interpreter);
}

/* The thread state that has the GIL, or NULL. Before 3.12 it may be another thread's. */
static inline PyObject *python_running_state(void)
{
	int version = python.layout.version;

	return version >= PY(3, 13)  ? python.running_thread()
	       : version >= PY(3, 6) ? python.old_running_thread()
				     : *python.current_thread;
}

/* A thread's running frame, of the type that the frame hook gets. Allocates nothing. */
static inline PyObject *python_frame_in(PyObject *thread_state)
{
	PyObject *frame = PY_FIELD(PyObject *, thread_state, python.layout.thread_frame);

	return python.layout.version == PY(3, 11) || python.layout.version == PY(3, 12)
		       ? PY_FIELD(PyObject *, frame, python.layout.c_frame_frame)
		       : frame;
}

static inline PyObject *python_running_frame(void)
{
	return python_frame_in(python.thread_state());
}

/* Where such a frame is in its code, in bytes, as python.code_line() takes it. */
static inline int python_frame_offset(PyObject *frame, PyObject *code)
{
	const struct python_layout *layout = &python.layout;

	if (layout->version > PY(3, 11))
		return python.frame_offset(frame);
	if (layout->version == PY(3, 11))
		return (int)(PY_FIELD(char *, frame, layout->frame_position) -
			     ((char *)code + layout->code_bytecode));
	return PY_FIELD(int, frame, layout->frame_position) *
	       (layout->version == PY(3, 10) ? 2 : 1);
}

static inline void python_release_variable(PyObject **variable)
{
	python.release(*variable);
}

/* Releases the reference in a variable, which may be NULL, as the variable goes out of scope. */
#define AUTO_RELEASE AUTO(python_release_variable)

static inline PyObject *python_outer_frame(PyObject *frame)
{
	return PY_FIELD(PyObject *, frame, python.layout.frame_back);
}

/*
 * Puts `wrapper` in a slot of a static type, and keeps the slot's function in `*real`. Such a type
 * outlives its interpreter, so if an earlier one has left the wrapper there, nothing changes.
 */
void python_wrap_slot(PyObject *type, size_t slot, void *wrapper, void **real);

/*
 * A str as malloc'd UTF-8, with the bytes of an undecodable file name restored. Runs no Python code
 * and raises nothing. Anything else, or NULL, gives "". NULL if memory ran out.
 */
char *python_text(PyObject *text);

/* A dictionary's item, borrowed, or NULL. An exception that is being raised stays as it is. */
PyObject *python_item(PyObject *dictionary, const char *key);

/* Leaves a gap that says "Python VERSION " and then `problem`. */
void python_gap(const char *problem);
