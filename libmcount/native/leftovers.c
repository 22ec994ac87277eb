#include "libmcount/native/leftovers.h"

#include <string.h>
#include <sys/mman.h>

#include "arch/common/code.h"
#include "libmcount/code/apply.h"
#include "libmcount/code/freeze.h"

#define BATCH_SIZE 100

struct leftover {
	struct module *module;
	uint64_t start;
	char *trampoline;
	uint8_t original[ARCH_PATCH_SPAN];
};

/* Mapped, because the hook that ends a block may be inside malloc. */
static struct batch {
	struct batch *next;
	size_t count;
	struct leftover items[BATCH_SIZE];
} * batches;

bool leftovers_add(struct module *module, const struct patch *patch)
{
	char *trampoline = module->chosen.trampolines + patch->trampoline;

	if (arch_patch_target((char *)(module->object.dlpi_addr + patch->start)) != trampoline)
		return false;
	if (!batches || batches->count == BATCH_SIZE) {
		struct batch *batch = sys_map(sizeof(*batch));

		if (!batch)
			return apply_undo(module, &module->chosen, patch);
		batch->next = batches;
		batches = batch;
	}

	struct leftover *leftover = &batches->items[batches->count];

	*leftover = (struct leftover){ module, patch->start, trampoline, { 0 } };
	memcpy(leftover->original, patch->original, ARCH_PATCH_SPAN);
	__atomic_fetch_add(&batches->count, 1, __ATOMIC_RELEASE);
	module->patched--;
	return true;
}

/* The module may have been unloaded since, and perhaps loaded again. */
static void undo(const struct leftover *leftover)
{
	const struct module *module = leftover->module;
	char *entry = (char *)(module->object.dlpi_addr + leftover->start);
	uint64_t end = leftover->start + ARCH_PATCH_SPAN;
	struct patch_set placed = { .trampolines = leftover->trampoline };

	if (!module->end || arch_patch_target(entry) != leftover->trampoline)
		return;
	if (apply_begin(module, &placed, leftover->start, end) == 0)
		arch_undo_patch(entry, leftover->original);
	apply_end(module, leftover->start, end);
}

void leftovers_undo(void)
{
	struct freeze freeze;
	bool is_frozen = freeze_begin(&freeze);

	for (struct batch *batch; (batch = batches); sys(munmap, batch, sizeof(*batch))) {
		batches = batch->next;
		for (size_t i = 0; i < batch->count; i++)
			undo(&batch->items[i]);
	}
	if (is_frozen)
		freeze_end(&freeze);
}

bool leftovers_exist(void)
{
	return batches;
}
