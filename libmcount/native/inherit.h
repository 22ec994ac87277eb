/*
 * Opens the frames of the patched functions that each thread is inside as xtrace attaches. Their
 * return addresses are left alone, so such a frame ends at the first event that comes outside it.
 */
#pragma once

#include "utils/format/broker.h"

/*
 * Call this during a hold, inside runtime_call(). It may call pause_release(). `alone` is where the
 * calling thread was borrowed if the process has no other, and else NULL.
 */
void inherit_open_frames(const struct broker_thread *alone);
