/* Tracing native functions: what the trampolines and the rest of the runtime call. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <unwind.h>

#include "arch/sites.h"
#include "libmcount/code/modules.h"
#include "libmcount/values/buffer.h"

/*
 * What the hooks call for a handle that has a flag or a mark. None of it is on the plain path.
 * entry/features.c fills this in, and the functions that it names are described in their headers.
 */
struct native_actions {
	/* For the C functions that Python calls. */
	handle_t (*choose)(const uintptr_t *slot, uintptr_t pc);     /* HANDLE_ASK */
	bool (*hides)(const struct thread *thread, handle_t handle); /* HANDLE_BUILTIN */
	bool (*is_paused)(void);				     /* HANDLE_BUILTIN */
	void (*adopt)(void *object);				     /* FRAME_CALLABLE */
	bool (*covers)(const struct module *module, uintptr_t address);
	void (*add_arguments)(struct values *values, const uintptr_t *slot, uintptr_t pc);
	bool (*is_wary)(uintptr_t pc);
	void (*add_result)(struct values *values, const uintptr_t *slot, const struct frame *frame);
	uint32_t (*guess_python_site)(const struct thread *thread,
				      handle_t callee); /* HANDLE_SITED */
	uint32_t (*find_python_site)(handle_t callee);

	/* For any function. */
	void (*take_backtrace)(struct values *frames, struct thread *thread,
			       const uintptr_t *position);
	bool (*is_relayed)(uintptr_t function, bool from_outside); /* by a wrapper of ours */
};

extern struct native_actions native_actions __attribute__((visibility("hidden")));

/* While this is set, a patch or a thunk that is still in place does not call native_enter(). */
extern bool native_is_dormant __attribute__((visibility("hidden")));

/*
 * A function has begun. `pc` is inside it, and `slot` holds its return address; see
 * arch_position(). Returns the stub that it has put there, or 0.
 */
uintptr_t native_enter(uintptr_t *slot, uintptr_t pc, struct arch_site_registers registers,
		       bool to_pair);

/* A function has returned into a stub through `slot`. */
void native_exit(uintptr_t *slot);

/* The stubs' personality routine. Closes the frames of the stub that an exception is passing. */
_Unwind_Reason_Code native_unwind(int version, _Unwind_Action actions);

/* If `slot` holds a stub, ends its functions now and puts the real return address back. */
void native_release_slot(uintptr_t *slot);

/* Forgets the libraries that are gone, since others may be loaded at their addresses. */
void native_forget_unloaded(void);
