/* Stands in for glibc's gprof support, so that a -pg program gets no SIGPROF and no gmon.out. */
#include <sys/gmon.h>
#include <sys/mman.h>

#include "arch/common/code.h"
#include "libmcount/core/runtime.h"
#include "libmcount/entry/loader.h"
#include "libmcount/os/lookup.h"

EXPORT void moncontrol(int mode);

/*
 * A -pg executable has its own __gmon_start__, which new libraries would call in place of ours, so
 * overwrite it with a jump. That is safe: the function runs only once, it is now inside its call of
 * __monstartup, and the code before that call is longer than the jump.
 */
static void take_over_gmon_start(void)
{
	char *code = lookup_in(lookup_first_object(), "__gmon_start__");
	uintptr_t page = (uintptr_t)code & -arch_page_size();
	size_t size = (uintptr_t)code + ARCH_JUMP_SIZE - page;

	if (code && sys(mprotect, page, size, PROT_READ | PROT_WRITE | PROT_EXEC) == 0) {
		arch_write_jump(code, loader_on_load);
		sys(mprotect, page, size, PROT_READ | PROT_EXEC);
	}
}

EXPORT void __monstartup(unsigned long lowpc UNUSED, unsigned long highpc UNUSED)
{
	runtime_run(take_over_gmon_start);
}

EXPORT void monstartup(unsigned long lowpc UNUSED, unsigned long highpc UNUSED)
{
}

void moncontrol(int mode UNUSED)
{
}

EXPORT void _mcleanup(void)
{
}
