/* A module that installs the hook that xtrace uses by default, with nothing in it. */
#include <Python.h>

#if PY_VERSION_HEX < 0x030c0000
static PyObject *evaluate(PyThreadState *thread, struct _PyInterpreterFrame *frame, int throwing)
{
	return _PyEval_EvalFrameDefault(thread, frame, throwing);
}

static int install(PyObject *module)
{
	(void)module;
	_PyInterpreterState_SetEvalFrameFunc(PyInterpreterState_Get(), evaluate);
	return 0;
}
#else
static int install(PyObject *module)
{
	static const char source[] =
		"from sys import monitoring\n"
		"monitoring.use_tool_id(3, 'empty')\n"
		"names = 'PY_START PY_RESUME PY_THROW PY_RETURN PY_YIELD PY_UNWIND'.split()\n"
		"events = [getattr(monitoring.events, name) for name in names]\n"
		"for event in events: monitoring.register_callback(3, event, ignore)\n"
		"monitoring.set_events(3, sum(events))\n";
	PyObject *globals = PyModule_GetDict(module);

	return PyRun_String(source, Py_file_input, globals, globals) ? 0 : -1;
}
#endif

static PyObject *ignore(PyObject *self, PyObject *const *args, Py_ssize_t count)
{
	(void)self, (void)args, (void)count;
	Py_RETURN_NONE;
}

static PyMethodDef functions[] = {
	{ "ignore", _PyCFunction_CAST(ignore), METH_FASTCALL, NULL },
	{ 0 },
};

static PyModuleDef definition = {
	PyModuleDef_HEAD_INIT,
	.m_name = "empty_hook",
	.m_size = -1,
	.m_methods = functions,
};

PyMODINIT_FUNC PyInit_empty_hook(void);

PyObject *PyInit_empty_hook(void)
{
	PyObject *module = PyModule_Create(&definition);

	return module && install(module) == 0 ? module : NULL;
}
