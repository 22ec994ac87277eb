/* The handles of native functions, by the address of their call to a hook, or of their patch. */
#pragma once

#include "libmcount/code/modules.h"
#include "libmcount/os/address_map.h"

/* Maps each such address that has been seen to its handle. */
extern struct address_map functions_known __attribute__((visibility("hidden")));

/* A second key for a -finstrument-functions function, which no call to a hook can have. */
static inline uintptr_t functions_key(uintptr_t start)
{
	return start + 1;
}

/*
 * Gives a function its handle, and logs it. `start` is its address under -finstrument-functions,
 * and 0 otherwise. Returns 0 if it cannot be traced.
 */
handle_t functions_add(struct thread *thread, uintptr_t pc, uintptr_t start);

/* Logs a patched function, and returns its handle without storing it. For runtime_call(). */
handle_t functions_log_patched(struct thread *thread, uintptr_t start);

/* An id by which readers can name any address of code, or 0. For use inside runtime_call(). */
uint32_t functions_id_at(struct thread *thread, uintptr_t address, enum native_use use);

/* Notes which module a function is in. For use inside runtime_call(). */
void functions_place(handle_t handle, const struct module *module);

/* Where that module begins, or 0. */
uintptr_t functions_module_start(handle_t handle);

/* Gives an address another handle, with the process's lock held. False if memory ran out. */
bool functions_replace(uintptr_t address, handle_t handle);
void functions_forget_handles_in(uintptr_t start, uintptr_t end);

/* The settings have changed, so each function is decided on again at its next call. */
void functions_forget_handles(void);
void functions_forget_range(uintptr_t start, uintptr_t end);

/* Returns an address in the module that called a function, even if that was by a tail call. */
uintptr_t functions_caller(const struct thread *thread, const uintptr_t *slot);
