/*
 * Asking xtrace-helper, which can read symbols and machine code. For use inside runtime_call(),
 * with the lock on patches held.
 */
#pragma once

#include <stddef.h>

#include "libmcount/code/modules.h"

struct helper_question {
	const char *command;
	const char *roles; /* this and `copy` are its last arguments, or NULL */
	const char *copy;
	bool is_hurried;  /* any file with the same build id will do */
	const char *loss; /* what the trace lacks without an answer; it must outlive the process */
};

struct helper_answer {
	void *data; /* mapped; NULL after a failure */
	size_t size;

	/* For process_gap(), if there is no usable answer: the loss, with its cause if known. */
	const char *reason;
	int error;
};

/* Runs one of the helper's commands on a module's file. */
struct helper_answer helper_ask(const struct module *module,
				const struct helper_question *question);
