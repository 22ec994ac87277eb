#include "arch/common/code.h"

#include <string.h>

#include "arch/runtime.h"
#include "arch/stubs.h"

#define CACHE_LINE 64

void arch_exit_trampoline(void);
void arch_paired_exit(void);

static char *emit(char *at, const char *opcode, size_t size, uintptr_t target)
{
	int32_t offset = (int32_t)(target - (uintptr_t)(at + size + sizeof(offset)));

	memcpy(at, opcode, size);
	memcpy(at + size, &offset, sizeof(offset));
	return at + size + sizeof(offset);
}

void arch_stub_write(char *stub, bool is_paired)
{
	memset(stub, 0xcc, ARCH_STUB_SIZE);
	if (is_paired) {
		char *after_call = stub + ARCH_STUB_PAIRED;
		uintptr_t *own_address = arch_stub_target((uintptr_t)stub) + 1;

		/* call *-16(%rsp); push own_address(%rip); jmp arch_paired_exit */
		*own_address = (uintptr_t)after_call;
		memcpy(stub, (const uint8_t[]){ 0xff, 0x54, 0x24, 0xf0 }, ARCH_STUB_PAIRED);
		emit(emit(after_call, "\xff\x35", 2, (uintptr_t)own_address), "\xe9", 1,
		     (uintptr_t)arch_paired_exit);
		return;
	}

	/* call arch_exit_trampoline; jmp *target(%rip) */
	char *at = emit(stub, "\xe8", 1, (uintptr_t)arch_exit_trampoline);

	emit(at, "\xff\x25", 2, (uintptr_t)arch_stub_target((uintptr_t)stub));
}

int arch_code_protection(const struct dl_phdr_info *object __attribute__((unused)))
{
	return 0;
}

void arch_write_jump(void *code, void (*target)(void))
{
	/* jmp *0(%rip), then the address */
	char *at = emit(code, "\xff\x25", 2, (uintptr_t)code + 6);

	memcpy(at, &target, sizeof(target));
}

void arch_write_thunk(char *code, void (*target)(void))
{
	void (*hook)(void) = arch_patched_entry;
	char *entry = code + ARCH_THUNK_ENTRY;

	/* The hook's address, a displacement of 0 to the function, and then the way to the hook. */
	memset(code, 0, ARCH_THUNK_ENTRY);
	memcpy(code, &hook, sizeof(hook));
	arch_write_jump(emit(entry, ARCH_HOOK_CODE, sizeof(ARCH_HOOK_CODE) - 1, (uintptr_t)code),
			target);
}

/* A fixup is the offset of a 32-bit displacement. */
void arch_fix_up(char *area, uint32_t fixup, uintptr_t base, int protection __attribute__((unused)))
{
	uint32_t displacement;

	memcpy(&displacement, area + fixup, sizeof(displacement));
	displacement += (uint32_t)(base - (uintptr_t)area);
	memcpy(area + fixup, &displacement, sizeof(displacement));
}

const char *arch_past_hook(const char *trampoline)
{
	return trampoline + ARCH_HOOK_SIZE;
}

void arch_write_veneer(char *code, const char *trampoline)
{
	arch_write_jump(code, (void (*)(void))trampoline);
}

bool arch_patch_is_atomic(uintptr_t entry)
{
	return entry % CACHE_LINE <= CACHE_LINE - ARCH_PATCH_SIZE;
}

/* In one store where it can be, so that no other core fetches half of the jump. */
static void write_entry(char *entry, uint64_t bytes)
{
	if (arch_patch_is_atomic((uintptr_t)entry)) {
		size_t before = (uintptr_t)entry % CACHE_LINE > CACHE_LINE - sizeof(bytes)
					? (uintptr_t)entry % sizeof(bytes)
					: 0;
		uint64_t word, mask = ((uint64_t)1 << 8 * ARCH_PATCH_SIZE) - 1;

		memcpy(&word, entry - before, sizeof(word));
		word = (word & ~(mask << 8 * before)) | (bytes & mask) << 8 * before;
		__asm__ volatile("xchg %0, (%1)" : "+r"(word) : "r"(entry - before) : "memory");
		return;
	}

	/* Otherwise a jump to itself holds back nearly all threads until the rest is written. */
	volatile struct __attribute__((packed)) {
		uint16_t first, second;
		uint8_t last;
	} *parts = (void *)entry;

	parts->first = 0xfeeb;
	parts->second = (uint16_t)(bytes >> 16);
	parts->last = (uint8_t)(bytes >> 32);
	parts->first = (uint16_t)bytes;
}

void arch_write_patch(char *entry, const char *target)
{
	write_entry(entry, (uint64_t)(uint32_t)(target - (entry + ARCH_PATCH_SIZE)) << 8 | 0xe9);
}

void arch_undo_patch(char *entry, const uint8_t *original)
{
	uint64_t bytes = 0;

	memcpy(&bytes, original, ARCH_PATCH_SIZE);
	write_entry(entry, bytes);
}

/* Trampolines are always in reach, so there is no veneer to follow. */
const char *arch_patch_target(const char *entry)
{
	int32_t offset;

	if (entry[0] != (char)0xe9)
		return NULL;
	memcpy(&offset, entry + 1, sizeof(offset));
	return entry + ARCH_PATCH_SIZE + offset;
}
