/*
 * Finds the CPython in another process, and its threads. It uses no symbols, since the binary may
 * be stripped, or replaced on disk.
 */
#pragma once

#include "utils/stacks/objects.h"

struct python_thread {
	uint64_t state;	    /* the PyThreadState */
	uint64_t ident;	    /* its pthread_t */
	uint64_t native_id; /* 3.11+: its tid, in its own PID namespace */
	const char *name;   /* from the threading module, or NULL */
};

typedef ARRAY(struct python_thread) python_threads;

/* Sets stacks->python, or adds to stacks->lacks if the release is one that cannot be read. */
void cpython_find(struct cpython *python, struct images *images, struct stacks *stacks);
void cpython_free(struct cpython *python);

/* Adds those of every interpreter. A thread has a state for each that it has entered. */
void cpython_list_threads(const struct cpython *python, python_threads *threads);

/* A module that the interpreter has imported, or 0. */
uint64_t cpython_module(const struct cpython *python, uint64_t interpreter, const char *name);

/* Adds the words in an image's data that point into writable memory. */
void cpython_list_pointers(struct images *images, const struct image *image,
			   address_array *pointers);
