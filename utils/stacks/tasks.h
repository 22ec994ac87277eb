/* The asyncio tasks of another process: the coroutines that each is in, and the tasks it awaits. */
#pragma once

#include "utils/stacks/cpython.h"

/* Adds the unfinished ones to python->stacks, which must have its threads. Nothing is stopped. */
void tasks_read(struct cpython *python, struct images *images, const python_threads *threads);
