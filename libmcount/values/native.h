/* Reads the arguments and results of native functions. These change no register, nor errno. */
#pragma once

#include "libmcount/values/buffer.h"
#include "utils/format/signature.h"

/* Keeps `signature`, which is not copied, and logs its parameters' names. For runtime_call(). */
void values_set_signature(handle_t handle, const struct signature *signature);

/* Call from the function's entry hook, which has pushed the registers at `saved`. */
void values_add_native_arguments(struct values *values, handle_t handle, const uintptr_t *slot,
				 const uintptr_t *saved);

/* Call from the hook of the function's return stub. */
void values_add_native_result(struct values *values, handle_t handle, const uintptr_t *slot);
