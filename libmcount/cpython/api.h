/* The interpreter in this process: its functions, found by name, and its structures. */
#pragma once

#include <link.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

#include "libmcount/cpython/layout.h"
#include "libmcount/os/sys.h"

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

/* Rows of: first release, last release, field, type, symbol. */
#define PYTHON_FOREVER PY(3, 99)
#define PYTHON_API(X)                                                                              \
	X(PY(2, 7), PYTHON_FOREVER, none, PyObject, "_Py_NoneStruct")                              \
	X(PY(2, 7), PYTHON_FOREVER, code_type, PyObject, "PyCode_Type")                            \
	X(PY(2, 7), PYTHON_FOREVER, is_initialized, int(void), "Py_IsInitialized")                 \
	X(PY(2, 7), PYTHON_FOREVER, at_exit, int(void (*)(void)), "Py_AtExit")                     \
	X(PY(2, 7), PYTHON_FOREVER, recursion_limit, int(void), "Py_GetRecursionLimit")            \
	X(PY(2, 7), PYTHON_FOREVER, release, void(PyObject *), "Py_DecRef")                        \
	X(PY(2, 7), PYTHON_FOREVER, thread_state, PyObject *(void), "PyThreadState_Get")           \
	X(PY(2, 7), PYTHON_FOREVER, globals, PyObject *(void), "PyEval_GetGlobals")                \
	X(PY(2, 7), PYTHON_FOREVER, set_profile, void(profile_t, PyObject *), "PyEval_SetProfile") \
	X(PY(2, 7), PYTHON_FOREVER, sys_get, PyObject *(const char *), "PySys_GetObject")          \
	X(PY(2, 7), PYTHON_FOREVER, dict_get, PyObject *(PyObject *, const char *),                \
	  "PyDict_GetItemString")                                                                  \
	X(PY(2, 7), PYTHON_FOREVER, tuple_size, ssize_t(PyObject *), "PyTuple_Size")               \
	X(PY(2, 7), PYTHON_FOREVER, tuple_get, PyObject *(PyObject *, ssize_t), "PyTuple_GetItem") \
	X(PY(2, 7), PYTHON_FOREVER, error_clear, void(void), "PyErr_Clear")                        \
	X(PY(2, 7), PYTHON_FOREVER, error_fetch, void(PyObject **, PyObject **, PyObject **),      \
	  "PyErr_Fetch")                                                                           \
	X(PY(2, 7), PYTHON_FOREVER, error_restore, void(PyObject *, PyObject *, PyObject *),       \
	  "PyErr_Restore")                                                                         \
	X(PY(2, 7), PYTHON_FOREVER, type_type, PyObject, "PyType_Type")                            \
	X(PY(2, 7), PYTHON_FOREVER, module_type, PyObject, "PyModule_Type")                        \
	X(PY(2, 7), PYTHON_FOREVER, builtin_type, PyObject, "PyCFunction_Type")                    \
	X(PY(2, 7), PYTHON_FOREVER, retain, void(PyObject *), "Py_IncRef")                         \
	X(PY(2, 7), PYTHON_FOREVER, module_dict, PyObject *(PyObject *), "PyModule_GetDict")       \
	X(PY(2, 7), PYTHON_FOREVER, dict_copy, PyObject *(PyObject *), "PyDict_Copy")              \
	X(PY(2, 7), PYTHON_FOREVER, dict_next,                                                     \
	  int(PyObject *, ssize_t *, PyObject **, PyObject **), "PyDict_Next")                     \
	X(PY(2, 7), PYTHON_FOREVER, dict_of, PyObject **(PyObject *), "_PyObject_GetDictPtr")      \
	X(PY(2, 7), PYTHON_FOREVER, own_thread, PyObject *(void), "PyGILState_GetThisThreadState") \
	X(PY(3, 6), PY(3, 12), old_running_thread, PyObject *(void),                               \
	  "_PyThreadState_UncheckedGet")                                                           \
	X(PY(3, 13), PYTHON_FOREVER, running_thread, PyObject *(void),                             \
	  "PyThreadState_GetUnchecked")                                                            \
	X(PY(2, 7), PYTHON_FOREVER, capsule_type, PyObject, "PyCapsule_Type")                      \
	X(PY(2, 7), PYTHON_FOREVER, list_as_tuple, PyObject *(PyObject *), "PyList_AsTuple")       \
	X(PY(3, 11), PYTHON_FOREVER, frame_globals, PyObject *(PyObject *), "PyFrame_GetGlobals")  \
	X(PY(3, 6), PYTHON_FOREVER, module_definition, void *(PyObject *), "PyModule_GetDef")      \
	X(PY(3, 10), PYTHON_FOREVER, gc_disable, int(void), "PyGC_Disable")                        \
	X(PY(3, 10), PYTHON_FOREVER, gc_enable, int(void), "PyGC_Enable")                          \
	X(PY(2, 7), PY(2, 7), string_text, char *(PyObject *), "PyString_AsString")                \
	X(PY(2, 7), PYTHON_FOREVER, current_frame, PyObject *(void), "PyEval_GetFrame")            \
	X(PY(2, 7), PY(2, 7), current_thread, PyObject *, "_PyThreadState_Current")                \
	X(PY(2, 7), PYTHON_FOREVER, function_type, PyObject, "PyFunction_Type")                    \
	X(PY(2, 7), PY(2, 7), frame_type, PyObject, "PyFrame_Type")                                \
	X(PY(2, 7), PYTHON_FOREVER, add_pending_call, int(int (*)(void *), void *),                \
	  "Py_AddPendingCall")                                                                     \
	X(PY(3, 7), PY(3, 7), runtime_initialize, struct init_error(void),                         \
	  "_PyRuntime_Initialize")                                                                 \
	X(PY(3, 6), PYTHON_FOREVER, text_length, ssize_t(PyObject *), "PyUnicode_GetLength")       \
	X(PY(3, 6), PYTHON_FOREVER, text_at, uint32_t(PyObject *, ssize_t), "PyUnicode_ReadChar")  \
	X(PY(3, 6), PY(3, 6), get_extra, int(PyObject *, ssize_t, void **), "_PyCode_GetExtra")    \
	X(PY(3, 6), PY(3, 11), old_request_extra, ssize_t(void (*)(void *)),                       \
	  "_PyEval_RequestCodeExtraIndex")                                                         \
	X(PY(3, 6), PY(3, 11), old_set_extra, int(PyObject *, ssize_t, void *),                    \
	  "_PyCode_SetExtra")                                                                      \
	X(PY(3, 8), PYTHON_FOREVER, runtime, void *, "_PyRuntime")                                 \
	X(PY(3, 8), PYTHON_FOREVER, add_audit_hook,                                                \
	  int(int (*)(const char *, PyObject *, void *), void *), "PySys_AddAuditHook")            \
	X(PY(3, 9), PYTHON_FOREVER, get_evaluator, void *(PyObject *),                             \
	  "_PyInterpreterState_GetEvalFrameFunc")                                                  \
	X(PY(3, 9), PYTHON_FOREVER, set_evaluator, void(PyObject *, void *),                       \
	  "_PyInterpreterState_SetEvalFrameFunc")                                                  \
	X(PY(3, 11), PYTHON_FOREVER, dict_new, PyObject *(void), "PyDict_New")                     \
	X(PY(3, 11), PYTHON_FOREVER, dict_clear, void(PyObject *), "PyDict_Clear")                 \
	X(PY(3, 11), PYTHON_FOREVER, call, PyObject *(PyObject *), "PyObject_CallNoArgs")          \
	X(PY(3, 11), PYTHON_FOREVER, run_string,                                                   \
	  PyObject *(const char *, int, PyObject *, PyObject *, void *), "PyRun_StringFlags")      \
	X(PY(3, 12), PYTHON_FOREVER, request_extra, ssize_t(void (*)(void *)),                     \
	  "PyUnstable_Eval_RequestCodeExtraIndex")                                                 \
	X(PY(3, 12), PYTHON_FOREVER, capsule_new,                                                  \
	  PyObject *(void *, const char *, void (*)(PyObject *)), "PyCapsule_New")                 \
	X(PY(3, 12), PYTHON_FOREVER, set_extra, int(PyObject *, ssize_t, void *),                  \
	  "PyUnstable_Code_SetExtra")                                                              \
	X(PY(3, 12), PYTHON_FOREVER, frame_offset, int(PyObject *),                                \
	  "PyUnstable_InterpreterFrame_GetLasti")                                                  \
	X(PY(3, 11), PYTHON_FOREVER, frame_code, PyObject *(PyObject *), "PyFrame_GetCode")        \
	X(PY(3, 11), PYTHON_FOREVER, frame_back, PyObject *(PyObject *), "PyFrame_GetBack")        \
	X(PY(3, 11), PYTHON_FOREVER, frame_object_offset, int(PyObject *), "PyFrame_GetLasti")     \
	X(PY(2, 7), PYTHON_FOREVER, attribute, PyObject *(PyObject *, const char *),               \
	  "PyObject_GetAttrString")                                                                \
	X(PY(3, 6), PYTHON_FOREVER, call_method,                                                   \
	  PyObject *(PyObject *, const char *, const char *, ...), "PyObject_CallMethod")          \
	X(PY(3, 6), PYTHON_FOREVER, as_long, long(PyObject *), "PyLong_AsLong")                    \
	X(PY(3, 6), PYTHON_FOREVER, import, PyObject *(const char *), "PyImport_ImportModule")     \
	X(PY(3, 6), PYTHON_FOREVER, function_code, PyObject *(PyObject *), "PyFunction_GetCode")   \
	X(PY(3, 6), PYTHON_FOREVER, dict_set, int(PyObject *, const char *, PyObject *),           \
	  "PyDict_SetItemString")                                                                  \
	X(PY(3, 6), PYTHON_FOREVER, first_interpreter, PyObject *(void),                           \
	  "PyInterpreterState_Head")                                                               \
	X(PY(3, 6), PYTHON_FOREVER, next_interpreter, PyObject *(PyObject *),                      \
	  "PyInterpreterState_Next")                                                               \
	X(PY(3, 6), PYTHON_FOREVER, first_thread, PyObject *(PyObject *),                          \
	  "PyInterpreterState_ThreadHead")                                                         \
	X(PY(3, 6), PYTHON_FOREVER, next_thread, PyObject *(PyObject *), "PyThreadState_Next")     \
	X(PY(3, 6), PYTHON_FOREVER, decode_path, PyObject *(const char *),                         \
	  "PyUnicode_DecodeFSDefault")                                                             \
	X(PY(3, 6), PYTHON_FOREVER, weak_new, PyObject *(PyObject *, PyObject *),                  \
	  "PyWeakref_NewRef")                                                                      \
	X(PY(3, 6), PYTHON_FOREVER, call_with, PyObject *(PyObject *, ...),                        \
	  "PyObject_CallFunctionObjArgs")                                                          \
	X(PY(3, 6), PYTHON_FOREVER, call_object, PyObject *(PyObject *, PyObject *),               \
	  "PyObject_CallObject")                                                                   \
	X(PY(3, 6), PYTHON_FOREVER, method_new, PyObject *(PyObject *), "PyInstanceMethod_New")    \
	X(PY(3, 6), PYTHON_FOREVER, float_type, PyObject, "PyFloat_Type")                          \
	X(PY(3, 6), PYTHON_FOREVER, cell_type, PyObject, "PyCell_Type")                            \
	X(PY(3, 6), PYTHON_FOREVER, as_long_long, long long(PyObject *, int *),                    \
	  "PyLong_AsLongLongAndOverflow")                                                          \
	X(PY(3, 6), PYTHON_FOREVER, int_bits, size_t(PyObject *), "_PyLong_NumBits")               \
	X(PY(3, 6), PYTHON_FOREVER, int_bytes, int(PyObject *, uint8_t *, size_t, int, int, int),  \
	  "_PyLong_AsByteArray")                                                                   \
	X(PY(3, 6), PYTHON_FOREVER, text_wide, ssize_t(PyObject *, wchar_t *, ssize_t),            \
	  "PyUnicode_AsWideChar")                                                                  \
	X(PY(3, 6), PYTHON_FOREVER, bytearray_data, char *(PyObject *), "PyByteArray_AsString")    \
	X(PY(3, 6), PYTHON_FOREVER, dict_size, ssize_t(PyObject *), "PyDict_Size")                 \
	X(PY(3, 6), PYTHON_FOREVER, set_size, ssize_t(PyObject *), "PySet_Size")                   \
	X(PY(3, 6), PYTHON_FOREVER, error_type, PyObject *(void), "PyErr_Occurred")                \
	X(PY(3, 6), PYTHON_FOREVER, let_go, PyObject *(void), "PyEval_SaveThread")                 \
	X(PY(3, 6), PYTHON_FOREVER, take_back, void(PyObject *), "PyEval_RestoreThread")           \
	X(PY(3, 6), PYTHON_FOREVER, frame_line, int(PyObject *), "PyFrame_GetLineNumber")          \
	X(PY(3, 8), PYTHON_FOREVER, builtin_modules, struct builtin_module *, "PyImport_Inittab")  \
	X(PY(3, 8), PYTHON_FOREVER, module_new, PyObject *(const char *), "PyModule_New")          \
	X(PY(3, 8), PYTHON_FOREVER, module_run, int(PyObject *, void *), "PyModule_ExecDef")       \
	X(PY(3, 8), PYTHON_FOREVER, list_new, PyObject *(ssize_t), "PyList_New")                   \
	X(PY(3, 8), PYTHON_FOREVER, list_size, ssize_t(PyObject *), "PyList_Size")                 \
	X(PY(3, 8), PYTHON_FOREVER, list_get, PyObject *(PyObject *, ssize_t), "PyList_GetItem")   \
	X(PY(3, 8), PYTHON_FOREVER, list_append, int(PyObject *, PyObject *), "PyList_Append")     \
	X(PY(3, 8), PYTHON_FOREVER, list_insert, int(PyObject *, ssize_t, PyObject *),             \
	  "PyList_Insert")                                                                         \
	X(PY(3, 8), PYTHON_FOREVER, list_set, int(PyObject *, ssize_t, ssize_t, PyObject *),       \
	  "PyList_SetSlice")                                                                       \
	X(PY(3, 6), PYTHON_FOREVER, builtin_new, PyObject *(const void *, PyObject *, PyObject *), \
	  "PyCFunction_NewEx")                                                                     \
	X(PY(3, 6), PYTHON_FOREVER, no, PyObject, "_Py_FalseStruct")                               \
	X(PY(3, 13), PYTHON_FOREVER, set_attribute, int(PyObject *, const char *, PyObject *),     \
	  "PyObject_SetAttrString")

struct python {
	/* The fields that the hooks read on every call come first. */
	bool starting; /* see python/startup.h */
	ssize_t extra_index;
	struct python_layout layout;

	int patch;
	char version[32]; /* such as "3.14.1t" */
	const struct link_map *object;
	uint32_t hook; /* enum python_hook */

#define PYTHON_FIELD(first, last, field, type, symbol) __typeof__(type) *(field);
	PYTHON_API(PYTHON_FIELD)
#undef PYTHON_FIELD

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

/* The calling thread's running frame, of the type that the frame hook gets. Allocates nothing. */
static inline PyObject *python_running_frame(void)
{
	if (python.layout.version < PY(3, 11))
		return python.current_frame();

	PyObject *frame = PY_FIELD(PyObject *, python.thread_state(), python.layout.thread_frame);

	return python.layout.version < PY(3, 13)
		       ? PY_FIELD(PyObject *, frame, python.layout.c_frame_frame)
		       : frame;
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

/* Puts a function in a slot of a type, and returns the one that was there. */
void *python_replace_slot(PyObject *type, size_t slot, void *function);

/* Writes a character as python_text() does, and returns the end. */
char *python_encode(char *at, uint32_t character);

/*
 * A str as malloc'd UTF-8, with the bytes of an undecodable file name restored. Runs no Python code
 * and raises nothing. Anything else, or NULL, gives "". NULL if memory ran out.
 */
char *python_text(PyObject *text);

/* A dictionary's item, borrowed, or NULL. An exception that is being raised stays as it is. */
PyObject *python_item(PyObject *dictionary, const char *key);

/* Leaves a gap that says "Python VERSION " and then `problem`. */
void python_gap(const char *problem);
