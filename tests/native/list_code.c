/*
 * list_code decode|sweep FILE STRIDE
 *
 * Prints the instructions in a file of raw code: an offset, a size, a flow and a target each.
 * It reads the file in stretches of STRIDE bytes.
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "arch/helper/sweep.h"
#include "utils/base/file.h"
#include "utils/macros.h"

static const char *const flows[] = {
	[ARCH_PLAIN] = "plain",	    [ARCH_PADDING] = "padding",
	[ARCH_ADDRESS] = "address", [ARCH_CONSTANT] = "constant",
	[ARCH_CALL] = "call",	    [ARCH_CALL_INDIRECT] = "call*",
	[ARCH_JUMP] = "jump",	    [ARCH_JUMP_INDIRECT] = "jump*",
	[ARCH_BRANCH] = "branch",   [ARCH_END] = "end",
	[ARCH_UNKNOWN] = "unknown", [ARCH_READS_SCRATCH] = "scratch",
};

/* Returns the offset of the next. */
static uint64_t print_one(struct arch_instruction instruction)
{
	printf("%" PRIu64 " %" PRIu32 " %s %" PRIu64 "\n", instruction.address, instruction.size,
	       flows[instruction.flow], instruction.target);
	return instruction.address + instruction.size;
}

static void decode(const uint8_t *code, uint64_t start, uint64_t end)
{
	for (uint64_t at = start; at < end;)
		at = print_one(arch_decode(code + at, end - at, at));
}

static void sweep(const uint8_t *code, uint64_t start, uint64_t end, size_t size)
{
	static struct arch_sweep state = { .wants_constants = true };
	struct arch_instruction found[ARCH_SWEEP_BATCH];

	arch_sweep_begin(&state, code + start, end - start, size - start, start);
	for (size_t count; (count = arch_sweep_next(&state, found));)
		for (size_t i = 0; i < count; i++)
			print_one(found[i]);
}

int main(int argc, char **argv)
{
	size_t size = 0;
	AUTO_FREE uint8_t *code = argc == 4 ? file_read(argv[2], &size) : NULL;

	if (!code)
		return 1;
	for (size_t at = 0, stride = strtoul(argv[3], NULL, 10); at < size; at += stride) {
		if (strcmp(argv[1], "decode") == 0)
			decode(code, at, MIN(at + stride, size));
		else
			sweep(code, at, MIN(at + stride, size), size);
	}
	return 0;
}
