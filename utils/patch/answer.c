#include "utils/patch/answer.h"

#include "arch/common/trampoline.h"

#define TRAMPOLINE_ALIGNMENT 16

void answer_begin(struct answer *answer)
{
	*answer = (struct answer){ 0 };
	array_append(&answer->code, &(uint64_t){ 0 }, sizeof(uint64_t)); /* the hook's address */
}

struct patch *answer_add(struct answer *answer, const struct plan_function *function,
			 enum plan_verdict verdict, unsigned flags)
{
	struct patch *patch = array_add(&answer->patches);
	struct arch_trampoline trampoline;

	patch->start = function->start;
	patch->size = function->size;
	patch->flags = (uint8_t)flags;
	while (answer->code.count % TRAMPOLINE_ALIGNMENT)
		array_add(&answer->code);
	if (verdict != PLAN_PATCHABLE ||
	    !arch_make_trampoline(function->original, function->length, function->start,
				  (uint32_t)answer->code.count, &trampoline))
		return patch;
	patch->trampoline = (uint32_t)(answer->code.count + trampoline.entry);
	patch->length = function->length;
	memcpy(patch->original, function->original, sizeof(patch->original));
	array_append(&answer->fixups, trampoline.fixups, trampoline.fixup_count);
	array_append(&answer->code, trampoline.code, trampoline.size);
	return patch;
}

uint32_t answer_add_text(struct answer *answer, const char *text)
{
	size_t offset = answer->text.count;

	array_append(&answer->text, text, strlen(text) + 1);
	return (uint32_t)offset;
}

static void move_part(byte_array *file, void *items, size_t size)
{
	array_append(file, items, size);
	free(items);
}

void *answer_finish(struct answer *answer, uint64_t stamp, size_t *size)
{
	struct patch_header header = {
		.stamp = stamp,
		.count = answer->patches.count,
		.pointer_count = answer->pointers.count,
		.fixup_count = answer->fixups.count,
		.code_size = answer->code.count,
		.text_size = answer->text.count,
	};
	byte_array file = { 0 };

	array_append(&file, &header, sizeof(header));
	move_part(&file, answer->patches.items, header.count * sizeof(struct patch));
	move_part(&file, answer->pointers.items,
		  header.pointer_count * sizeof(struct patch_pointer));
	move_part(&file, answer->fixups.items, header.fixup_count * sizeof(patch_fixup));
	move_part(&file, answer->code.items, header.code_size);
	move_part(&file, answer->text.items, header.text_size);
	while (file.count % 8)
		array_add(&file);

	struct patch_header *whole = (struct patch_header *)file.items;

	whole->check = patch_check(whole, file.count);
	*size = file.count;
	return whole;
}
