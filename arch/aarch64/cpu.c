/* What the runtime asks the CPU, the kernel and glibc; see cpu.h and runtime.h. */
#include <stddef.h>
#include <sys/auxv.h>
#include <sys/ifunc.h>

#include "arch/clock.h"
#include "arch/runtime.h"

/* The highest bit of an address that the stubs' unwind rule keeps. */
#define TOP_ADDRESS_BIT ((uintptr_t)1 << 47)

_Static_assert(offsetof(struct arch_cpu, tick_shift) == ARCH_CPU_TICK_SHIFT &&
		       offsetof(struct arch_cpu, has_sve) == ARCH_CPU_HAS_SVE,
	       "the assembly's offsets are out of date");

struct arch_cpu arch_cpu;

__attribute__((constructor)) void arch_setup(void)
{
	arch_cpu.tick_shift = arch_tick_shift();
	arch_cpu.has_sve = getauxval(AT_HWCAP) & HWCAP_SVE;
	arch_cpu.page_size = (uint32_t)getauxval(AT_PAGESZ);
}

/* A kernel with addresses of under 48 bits puts part of a signature where the rule would keep it.
 */
bool arch_allows_stubs(void)
{
	return !arch_has_shadow_stack() && arch_strip(TOP_ADDRESS_BIT);
}

uintptr_t arch_resolve_ifunc(uintptr_t resolver)
{
	const __ifunc_arg_t cpu = { ._size = sizeof(cpu),
				    ._hwcap = getauxval(AT_HWCAP),
				    ._hwcap2 = getauxval(AT_HWCAP2) };

	return ((uintptr_t(*)(uint64_t, const __ifunc_arg_t *))resolver)(
		cpu._hwcap | _IFUNC_ARG_HWCAP, &cpu);
}
