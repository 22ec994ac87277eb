/*
 * What the launcher of a parallel job tells each of its processes through the environment. The
 * runtime uses this too, so it allocates nothing and calls no function that a program may replace.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct job_place {
	uint32_t rank;
	uint32_t size; /* how many ranks the job has; 0 outside any launcher */
};

/* `has_terminal` says whether the process has a controlling terminal. It is seldom asked. */
struct job_place job_find_place(char *const *environment, bool (*has_terminal)(void));

/* A job of one rank is treated as any other program. */
static inline bool job_is_parallel(struct job_place place)
{
	return place.size > 1;
}
