/* The calls that a CPU's stub makes in another process; see attach.h. */
#pragma once

#define STEP_SOURCES 8
#define STEP_RESULT 72
#define STEP_SKIP 80
#define STEP_SIZE 88

#define CALL_FUNCTION 0
#define CALL_ARGUMENTS 8
#define CALL_FIND_ERRNO 56
#define CALL_BLOCKED 64

#ifndef __ASSEMBLER__
#include <stddef.h>
#include <stdint.h>

struct machine_call {
	uint64_t function;
	uint64_t arguments[6];
	uint64_t find_errno; /* __errno_location */
	uint64_t blocked;    /* the signals to hold back */
};

#define MACHINE_STEP_ARGUMENTS 4

/* One call for machine_stub_steps. One with no function ends the array, and gets the result 1. */
struct machine_step {
	uint64_t function;
	uint64_t sources[MACHINE_STEP_ARGUMENTS]; /* the addresses of the arguments */
	uint64_t values[MACHINE_STEP_ARGUMENTS];  /* room for those that are constants */
	uint64_t result;
	uint64_t skip; /* how many bytes of steps to leave out if the result is not 0 */
};

_Static_assert(offsetof(struct machine_call, arguments) == CALL_ARGUMENTS &&
		       offsetof(struct machine_call, find_errno) == CALL_FIND_ERRNO &&
		       offsetof(struct machine_call, blocked) == CALL_BLOCKED,
	       "stub.S reads the call");
_Static_assert(offsetof(struct machine_step, sources) == STEP_SOURCES &&
		       offsetof(struct machine_step, result) == STEP_RESULT &&
		       offsetof(struct machine_step, skip) == STEP_SKIP &&
		       sizeof(struct machine_step) == STEP_SIZE,
	       "stub.S reads the steps");
#endif
