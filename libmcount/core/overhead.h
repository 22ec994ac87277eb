/* Tells the trace what the runtime costs a thread; see utils/format/overhead.h. */
#pragma once

#include "libmcount/core/thread.h"

/* Measures the thread's pace, for its ring's header. For use inside runtime_call(). */
void overhead_measure_pace(struct thread *thread);

/* Called as runtime_call() ends. `began` is the time at which it started, in ticks. */
void overhead_after_slow_path(uint64_t began);
