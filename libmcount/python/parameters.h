/* Reads the arguments of Python functions from their frames. Call these with the GIL held. */
#pragma once

#include "libmcount/values/objects.h"

/* They come in this order: positional ones, keyword-only ones, *args and **kwargs. */
struct parameters {
	size_t count;
	size_t named; /* all but *args and **kwargs */
	size_t positional;
	bool takes_keywords; /* it has **kwargs */
	bool has_self;	     /* the first is named as a method's is */
	struct parameter {
		uint32_t slot; /* among the frame's locals */
		bool is_cell;  /* an inner function shares it */
	} items[];
};

/* A frame that is being entered. */
struct parameters_frame {
	const struct parameters *parameters;
	PyObject *frame;
	bool has_cells; /* it has made them by now */
};

/* Borrowed, or NULL. */
PyObject *parameters_value(const struct parameters_frame *frame, size_t index);

/* Logs the parameters' names, and works out their slots. For use inside runtime_call(). */
void parameters_prepare(PyObject *code, handle_t handle);

/* One of a frame's locals, borrowed, or NULL. From 3.14 they carry tags in their low bits. */
static inline PyObject *parameters_local(PyObject *frame, uint32_t slot)
{
	return (PyObject *)((&PY_FIELD(uintptr_t, frame, python.layout.frame_locals))[slot] &
			    ~(uintptr_t)3);
}

/* `frame` is the frame hook's, which has yet to run, or else NULL for the one that is running. */
void parameters_add(struct values *values, handle_t handle, PyObject *frame);

/* In place of that, for a frame of NAME_IMPORTER: adds the module's name, with its own limit. */
void parameters_add_module(struct values *values, PyObject *frame);
