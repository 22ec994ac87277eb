/* The arguments and results of native functions. These change no register, nor errno. */
#pragma once

#include "libmcount/values/buffer.h"
#include "utils/format/signature.h"

/* Gives a function a signature that outlasts it, and logs the names. For runtime_call(). */
void values_set_signature(handle_t handle, const struct signature *signature);

/* In its entry hook, which has pushed the registers at `saved`. */
void values_add_native_arguments(struct values *values, handle_t handle, const uintptr_t *slot,
				 const uintptr_t *saved);

/* In its return stub's hook. */
void values_add_native_result(struct values *values, handle_t handle, const uintptr_t *slot);
