/* <setjmp.h> is not included, because its macros may rename the functions that we define. */
#include "libmcount/entry/jump.h"

#include "libmcount/core/stale_frames.h"
#include "libmcount/os/lookup.h"

enum jump {
	LONGJMP,
	BSD_LONGJMP,
	SIGLONGJMP,
	CHECKED_LONGJMP,
	JUMPS
};

typedef void (*jump_t)(void *buffer, int value) __attribute__((noreturn));

static jump_t real_function(enum jump jump)
{
	static const char *const names[JUMPS] = { "longjmp", "_longjmp", "siglongjmp",
						  "__longjmp_chk" };
	static void *functions[JUMPS];

	return (jump_t)lookup_next(&functions[jump], names[jump]);
}

void jump_setup(void)
{
	for (enum jump jump = 0; jump < JUMPS; jump++)
		real_function(jump);
}

static void close_frames(uintptr_t target)
{
	struct thread *thread = thread_depth(thread_current) ? thread_attach() : NULL;

	if (!thread)
		return;
	stale_close(thread, target - 1);

	/* A setjmp caller is never inlined, so the jump also leaves all that is inlined in it. */
	while ((thread_top(thread, thread_state(thread))->function & FRAME_TYPES) ==
		       (FRAME_CYG | FRAME_INLINED) &&
	       thread_top(thread, thread_state(thread))->position <= target + STALE_SLACK)
		thread_exit(thread, EVENT_RAISE);
}

#define JUMP_WRAPPER(name, jump)                                                                   \
	EXPORT _Noreturn void name(void *buffer, int value);                                       \
	void name(void *buffer, int value)                                                         \
	{                                                                                          \
		close_frames(arch_jump_target(buffer));                                            \
		real_function(jump)(buffer, value);                                                \
	}

JUMP_WRAPPER(longjmp, LONGJMP)
JUMP_WRAPPER(_longjmp, BSD_LONGJMP)
JUMP_WRAPPER(siglongjmp, SIGLONGJMP)
JUMP_WRAPPER(__longjmp_chk, CHECKED_LONGJMP)
