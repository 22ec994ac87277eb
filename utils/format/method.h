/* The flags of a PyMethodDef, with CPython's names and values, which no release has changed. */
#pragma once

enum {
	METH_VARARGS = 0x1,
	METH_KEYWORDS = 0x2,
	METH_NOARGS = 0x4,
	METH_O = 0x8,
	METH_CLASS = 0x10,
	METH_STATIC = 0x20,
	METH_COEXIST = 0x40,
	METH_FASTCALL = 0x80,
	METH_METHOD = 0x200,

	METH_FASTCALL_KEYWORDS = METH_FASTCALL | METH_KEYWORDS,
	/* The flags that say how a method is bound to its type. The rest say how it is called. */
	METH_BINDING = METH_CLASS | METH_STATIC | METH_COEXIST,
	METH_CONVENTIONS =
		METH_VARARGS | METH_FASTCALL_KEYWORDS | METH_NOARGS | METH_O | METH_METHOD,
};
