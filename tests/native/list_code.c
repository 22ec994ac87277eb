/*
 * list_code decode|sweep FILE
 *
 * Prints the instructions in a file of raw code: an offset, a size, a flow and a target each.
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "arch/helper/decode.h"
#include "utils/base/file.h"

static const char *const flows[] = {
	[ARCH_PLAIN] = "plain",	    [ARCH_PADDING] = "padding",
	[ARCH_ADDRESS] = "address", [ARCH_CONSTANT] = "constant",
	[ARCH_CALL] = "call",	    [ARCH_CALL_INDIRECT] = "call*",
	[ARCH_JUMP] = "jump",	    [ARCH_JUMP_INDIRECT] = "jump*",
	[ARCH_BRANCH] = "branch",   [ARCH_END] = "end",
	[ARCH_UNKNOWN] = "unknown",
};

/* Returns the offset of the next. */
static uint64_t print_one(struct arch_instruction instruction)
{
	printf("%" PRIu64 " %" PRIu32 " %s %" PRIu64 "\n", instruction.address, instruction.size,
	       flows[instruction.flow], instruction.target);
	return instruction.address + instruction.size;
}

int main(int argc, char **argv)
{
	static struct arch_sweep sweep = { .wants_constants = true };
	struct arch_instruction found[ARCH_SWEEP_BATCH];
	size_t size = 0;
	uint8_t *code = argc == 3 ? file_read(argv[2], &size) : NULL;

	if (!code)
		return 1;
	if (strcmp(argv[1], "decode") == 0) {
		for (uint64_t at = 0; at < size;)
			at = print_one(arch_decode(code + at, size - at, at));
	} else {
		arch_sweep_begin(&sweep, code, size, size, 0);
		for (size_t count; (count = arch_sweep_next(&sweep, found));)
			for (size_t i = 0; i < count; i++)
				print_one(found[i]);
	}
	free(code);
	return 0;
}
