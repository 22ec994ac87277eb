#include "libmcount/code/thunk.h"

#include <errno.h>
#include <sys/mman.h>

#include "arch/common/code.h"
#include "libmcount/code/apply.h"

long thunks_begin(struct thunks *thunks, size_t count)
{
	*thunks = (struct thunks){ .size = count * ARCH_THUNK_SIZE };
	thunks->area = sys_map(thunks->size);
	return thunks->area ? 0 : -ENOMEM;
}

/* If -P has patched the function as well, go past that hook, or the call would appear twice. */
void thunks_add(struct thunks *thunks, const struct module *module, uintptr_t function)
{
	const struct patch *patch = apply_chosen(module, function);
	char *code = thunks->area + thunks->used;

	if (patch && arch_patch_target((const char *)function) ==
			     module->chosen.trampolines + patch->trampoline)
		function =
			(uintptr_t)arch_past_hook(module->chosen.trampolines + patch->trampoline);
	thunks->used += ARCH_THUNK_SIZE;
	arch_write_thunk(code, (void (*)(void))function);
}

uintptr_t thunks_at(const struct thunks *thunks, size_t index)
{
	return (uintptr_t)thunks->area + index * ARCH_THUNK_SIZE + ARCH_THUNK_ENTRY;
}

long thunks_finish(const struct thunks *thunks)
{
	return sys(mprotect, thunks->area, thunks->size, PROT_READ | PROT_EXEC);
}
