/* The profile hook's part in tracing subinterpreters. The rest of it is in hooks.h. */
#pragma once

/* Call on the thread that is starting one, after evaluator_extend(). */
void profile_hook_extend(void);
