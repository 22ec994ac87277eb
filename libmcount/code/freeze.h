/*
 * Has the recorder stop the process's other threads with ptrace, and say where they are. They may
 * hold any lock, so until the thaw the caller must take none that it does not hold, nor allocate.
 */
#pragma once

#include "utils/format/broker.h"

struct freeze {
	int socket;
	const struct broker_thread *threads;
	size_t count;
};

/* False if the recorder may not or cannot do it. For use inside runtime_call(). */
bool freeze_begin(struct freeze *freeze);
void freeze_end(struct freeze *freeze);

/* Whether a thread would go on from the middle of these bytes. */
bool freeze_is_inside(const struct freeze *freeze, uintptr_t start, size_t size);
