/* A stub's code and data; trampolines.S has its unwind rule. */
#include "arch/stubs.h"

#include <sys/auxv.h>

#include "arch/runtime.h"

#define BRANCH 0x14000000u
#define BRANCH_AND_LINK 0x94000000u
#define CALL_X17 0xd63f0220u
#define X17_IS_HERE 0x10000011u	    /* adr x17, . */
#define X17_IS_PREVIOUS 0x10fffff1u /* adr x17, . - 4 */

void arch_exit_trampoline(void);

static uint32_t to_exit(uint32_t opcode, const uint32_t *from)
{
	return opcode |
	       (uint32_t)((uintptr_t)arch_exit_trampoline - (uintptr_t)from) / 4 % (1u << 26);
}

/* The exit ends with a return, so a plain stub calls it, to keep the CPU's predictions in step. */
void arch_stub_write(char *stub, bool is_paired)
{
	uint32_t *code = (uint32_t *)stub;

	code[0] = is_paired ? CALL_X17 : X17_IS_HERE;
	code[1] = is_paired ? X17_IS_PREVIOUS : to_exit(BRANCH_AND_LINK, &code[1]);
	code[2] = is_paired ? to_exit(BRANCH, &code[2]) : 0;
	code[ARCH_STUB_MARK_AT / sizeof(*code)] = ARCH_STUB_MARK;
}

/*
 * The word after the target is added to the stub's CFA. libgcc expects a signal's frame at the CFA
 * of what returns into the vDSO, so that CFA must be the true stack pointer.
 */
void arch_stub_aim(uintptr_t stub, uintptr_t return_address)
{
	uintptr_t *target = arch_stub_target(stub), vdso = getauxval(AT_SYSINFO_EHDR);
	bool is_handler = vdso && return_address - vdso < ARCH_MAX_PAGE_SIZE &&
			  arch_returns_from_signal(return_address);

	target[0] = return_address;
	target[1] = is_handler ? 0 : sizeof(uintptr_t);
}
