#include "arch/common/code.h"

#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "arch/encoding.h"
#include "arch/runtime.h"

/* Older headers lack these. */
#define PROPERTY_SEGMENT 0x6474e553
#define PROPERTY_FEATURES 0xc0000000
#define FEATURE_BTI 1
#define CPU_HAS_BTI (1ul << 17)
#define PROTECT_BTI 0x10

/* The segment is one note: a header, "GNU", and then each property's type, size and data. */
static bool is_marked_for_bti(const uint32_t *words, size_t count)
{
	for (size_t at = 4; at + 3 <= count; at += 2 + 2 * howmany((size_t)words[at + 1], 8))
		if (words[at] == PROPERTY_FEATURES)
			return words[at + 2] & FEATURE_BTI;
	return false;
}

int arch_code_protection(const struct dl_phdr_info *object)
{
	for (size_t i = 0; i < object->dlpi_phnum; i++) {
		const ElfW(Phdr) *segment = &object->dlpi_phdr[i];

		if (segment->p_type == PROPERTY_SEGMENT && (getauxval(AT_HWCAP2) & CPU_HAS_BTI) &&
		    is_marked_for_bti((const void *)(object->dlpi_addr + segment->p_vaddr),
				      segment->p_memsz / sizeof(uint32_t)))
			return PROTECT_BTI;
	}
	return 0;
}

static uint32_t load_ip0(int distance)
{
	return A64_LDR_LITERAL | a64_bits((uint32_t)distance, 2, 19) << 5 | A64_IP0;
}

void arch_write_jump(void *code, void (*target)(void))
{
	uint32_t *words = code;

	words[0] = A64_BTI_C;
	words[1] = load_ip0(2 * A64_SIZE);
	words[2] = A64_BR | A64_IP0 << 5;
	__builtin_memcpy(words + 3, &target, sizeof(target));
	arch_flush_code(code, ARCH_JUMP_SIZE);
}

void arch_write_thunk(char *code, void (*target)(void))
{
	void (*hook)(void) = arch_patched_entry;
	uint32_t *entry = (uint32_t *)(code + ARCH_THUNK_ENTRY);

	/* The hook's address, a distance of 0 to the function, and then the way to the hook. */
	__builtin_memcpy(code, &hook, sizeof(hook));
	entry[-1] = 0;
	entry[0] = load_ip0(-ARCH_THUNK_ENTRY);
	entry[1] = A64_NOP;
	__builtin_memcpy(entry + 2, ARCH_HOOK_CODE, sizeof(ARCH_HOOK_CODE) - 1);
	arch_write_jump(code + ARCH_THUNK_ENTRY + ARCH_HOOK_SIZE, target);
	arch_flush_code(code, ARCH_THUNK_SIZE);
}

static uintptr_t veneer_target(const uint32_t *veneer)
{
	return a64_address(veneer[0], (uintptr_t)veneer) + a64_offset(veneer[1]);
}

/* Only a return may lead from afar into the middle of guarded code. */
static void shorten_jump(uint32_t *veneer, bool is_guarded)
{
	uintptr_t distance = veneer_target(veneer) - (uintptr_t)veneer;

	if (a64_branch_reaches(distance))
		veneer[0] = a64_branch(A64_B, distance);
	else if (is_guarded)
		veneer[2] = A64_RET | a64_rn(veneer[2]) << 5;
}

void arch_fix_up(char *area, uint32_t fixup, uintptr_t base, int protection)
{
	uint32_t kind = fixup % A64_SIZE, offset = fixup - kind;
	uint32_t *word = (uint32_t *)(area + offset);

	if (kind == ARCH_FIXUP_DISTANCE)
		*word += (uint32_t)(base - (uintptr_t)area);
	else
		*word = a64_adrp(a64_rd(*word), (uintptr_t)word, base + a64_address(*word, offset));
	if (kind == ARCH_FIXUP_JUMP)
		shorten_jump(word, protection & PROTECT_BTI);
}

/* One that takes off a signature first branches over its distance to the function. */
const char *arch_past_hook(const char *trampoline)
{
	bool authenticates = (a64_read(trampoline) & ~A64_KEY_B) == A64_AUTIASP;

	return trampoline + (authenticates ? 3 * A64_SIZE : 0) + ARCH_HOOK_SIZE;
}

void arch_write_veneer(char *code, const char *trampoline)
{
	uint32_t *words = (uint32_t *)code;

	words[0] = a64_adrp(A64_IP0, (uintptr_t)code, (uintptr_t)trampoline);
	words[1] = a64_add_low(A64_IP0, (uintptr_t)trampoline);
	words[2] = A64_BR | A64_IP0 << 5;
	arch_flush_code(code, ARCH_VENEER_SIZE);
}

bool arch_patch_is_atomic(uintptr_t entry __attribute__((unused)))
{
	return true;
}

static void write_instruction(char *code, uint32_t word)
{
	__atomic_store_n((uint32_t *)code, word, __ATOMIC_RELAXED);
	arch_flush_code(code, A64_SIZE);
}

void arch_write_patch(char *entry, const char *target)
{
	char *code = entry + a64_patch_offset(entry);

	write_instruction(code, a64_branch(A64_B, (uintptr_t)target - (uintptr_t)code));
}

void arch_undo_patch(char *entry, const uint8_t *original)
{
	unsigned offset = a64_patch_offset(original);

	write_instruction(entry + offset, a64_read(original + offset));
}

const char *arch_patch_target(const char *entry)
{
	const char *code = entry + a64_patch_offset(entry);

	if (!a64_is_b(a64_read(code)))
		return NULL;

	/* A trampoline's second instruction is never an add. */
	const uint32_t *target = (uint32_t *)a64_branch_target(a64_read(code), (uintptr_t)code);
	bool is_veneer = a64_is_adrp(target[0]) && a64_is_add(target[1]) &&
			 target[2] == (A64_BR | A64_IP0 << 5);

	return is_veneer ? (const char *)veneer_target(target) : (const char *)target;
}
