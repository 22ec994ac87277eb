/* Tells the trace what the runtime costs a thread; see utils/format/overhead.h. */
#pragma once

#include "libmcount/core/thread.h"

/* Measures the thread's pace, for its ring's header. For use inside runtime_call(). */
void overhead_measure_pace(struct thread *thread);

/* The runtime has been working for itself since these ticks. runtime_call() calls this as it ends.
 */
void overhead_since(uint64_t began);
