/* The machine code that the runtime writes. */
#include <string.h>

#include "arch/runtime.h"
#include "arch/stubs.h"

void arch_exit_trampoline(void);

static char *emit(char *at, const char *opcode, size_t size, uintptr_t target)
{
	int32_t offset = (int32_t)(target - (uintptr_t)(at + size + sizeof(offset)));

	memcpy(at, opcode, size);
	memcpy(at + size, &offset, sizeof(offset));
	return at + size + sizeof(offset);
}

void arch_stub_write(char *stub)
{
	memset(stub, 0xcc, ARCH_STUB_SIZE);

	/* call arch_exit_trampoline; jmp *target(%rip) */
	char *at = emit(stub, "\xe8", 1, (uintptr_t)arch_exit_trampoline);

	emit(at, "\xff\x25", 2, (uintptr_t)arch_stub_target((uintptr_t)stub));
}

void arch_write_jump(void *code, void (*target)(void))
{
	/* jmp *0(%rip), then the address */
	char *at = emit(code, "\xff\x25", 2, (uintptr_t)code + 6);

	memcpy(at, &target, sizeof(target));
}

void arch_write_patch(char *entry, const char *trampoline)
{
	volatile uint8_t *bytes = (volatile uint8_t *)entry;
	uint32_t offset = (uint32_t)(trampoline - (entry + 5));

	for (unsigned i = 0; i < sizeof(offset); i++)
		bytes[1 + i] = (uint8_t)(offset >> 8 * i);
	bytes[0] = 0xe9;
}
