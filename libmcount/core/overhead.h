/* Tells the trace what the runtime costs a thread; see utils/format/overhead.h. */
#pragma once

#include "libmcount/core/thread.h"

/* Measures the thread's pace, for its ring's header. For use inside runtime_call(). */
void overhead_measure_pace(struct thread *thread);

/* Records the time since these ticks as the tracer's own. runtime_call() ends with this. */
void overhead_since(uint64_t began);
