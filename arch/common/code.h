/* The machine code that the runtime writes. What is written to code that may run is also flushed.
 */
#pragma once

#include <link.h>
#include <stdbool.h>
#include <stdint.h>

#include "arch/patch.h"

/* The flags besides PROT_READ and PROT_EXEC that the loader has given an object's code. */
int arch_code_protection(const struct dl_phdr_info *object);

/* Writes ARCH_JUMP_SIZE bytes that jump to `target` from anywhere, and keep every argument. */
void arch_write_jump(void *code, void (*target)(void));

/* Writes a trampoline of ARCH_THUNK_SIZE bytes that stands for itself and goes on to `target`. */
void arch_write_thunk(char *code, void (*target)(void));

/* What trampolines call; see arch_make_trampoline(). */
void arch_patched_entry(void);

/* Adapts one place in trampolines that lie at `area` to the binary at `base`. Does not flush. */
void arch_fix_up(char *area, uint32_t fixup, uintptr_t base, int protection);

/* Where a trampoline does what its function would, without calling the hook. */
const char *arch_past_hook(const char *trampoline);

/* Writes ARCH_VENEER_SIZE bytes that lead from a patch to a trampoline within ARCH_DATA_REACH. */
void arch_write_veneer(char *code, const char *trampoline);

/* Makes a function jump to a trampoline or a veneer within ARCH_BRANCH_REACH. Calls no library. */
void arch_write_patch(char *entry, const char *target);
void arch_undo_patch(char *entry, const uint8_t *original);

/* Whether those two take one store. If not, a core that is running the entry may see a mixture. */
bool arch_patch_is_atomic(uintptr_t entry);

/* Where such a jump leads, through any veneer, or NULL if there is none. */
const char *arch_patch_target(const char *entry);
