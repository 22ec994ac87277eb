/*
 * A detour makes one call instruction lead to a function of ours, which gets the same arguments and
 * may pass them on. Other threads may be running the call while it changes. For use inside
 * runtime_call(), with the patches locked.
 */
#pragma once

#include <link.h>
#include <stdbool.h>
#include <stdint.h>

struct detour {
	uintptr_t after;  /* the call's return address */
	uintptr_t callee; /* what it calls untraced */
	int protection;	  /* see arch_code_protection() */
};

/* Describes the call that returns to `after`. False unless it is direct, and stays in `object`. */
bool detour_find(struct detour *detour, const struct dl_phdr_info *object, uintptr_t after);

/*
 * Maps a jump to `function` where the call can reach it, and returns its address, or 0. It is never
 * unmapped, since a thread may be in it.
 */
uintptr_t detour_make_jump(const struct detour *detour, void (*function)(void));

/* Aims the call at such a jump, or back at `callee`. False if the code cannot be written. */
bool detour_aim(const struct detour *detour, uintptr_t target);
