/* The C++ functions and types of libtorch_cpu.so that we use, as C sees them. */
#pragma once

#include <link.h>
#include <stdbool.h>
#include <stdint.h>

/* at::RecordScope. Those without a name here are for mobile builds and the static runtime. */
enum torch_scope {
	TORCH_OPERATOR,
	TORCH_AUTOGRAD_NODE,
	TORCH_SCRIPT_FUNCTION,
	TORCH_USER_RANGE = 7,
	TORCH_SCOPES = 10,
};

/* at::RecordFunction: one call of an operator, or one range. We never look inside. */
struct torch_record;

struct torch_observer {
	unsigned scopes; /* a bit for each enum torch_scope */

	/* It takes a record and returns a unique_ptr, so define it with
	 * ARCH_RETURNING_EMPTY_POINTER. */
	void *start;
	void (*end)(const struct torch_record *record);
};

enum torch_finding {
	TORCH_ABSENT,
	TORCH_TOO_OLD,
	TORCH_FOUND,
};

/* Looks for the functions in an object. The rest may be used once this has found them. */
enum torch_finding torch_find(const struct link_map *object);

/* Whether the library takes an observer as we mean it. Its constructors must have run. */
bool torch_understands(const struct torch_observer *observer);

/* Adds an observer for all threads, and returns the handle to remove it by. */
uint64_t torch_add(const struct torch_observer *observer);
void torch_remove(uint64_t handle);

const char *torch_name(const struct torch_record *record);

/* Whether the record stands for work that goes on in the background, such as an all-reduce. */
bool torch_is_async(const struct torch_record *record);
