/* As objects.h, for the text and numbers of Python 2.7. Any other object is known by its type. */
#pragma once

#include "libmcount/cpython/api.h"
#include "libmcount/values/buffer.h"

void python2_add_object(struct values *values, PyObject *object);

/* `text` is a str or a unicode. */
void python2_add_text(struct values *values, PyObject *text);

void python2_add_keyword(struct values *values, PyObject *name);
