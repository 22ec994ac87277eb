/* The separate file that holds a stripped binary's symbols and DWARF, if this machine has it. */
#pragma once

#include <libelf.h>

struct debug_file {
	Elf *elf; /* NULL if there is none */
	int fd;
};

/* Looks by build id, then by .gnu_debuglink, and takes only a file from the same build. */
void debug_file_open(struct debug_file *debug, Elf *binary, const char *path);
void debug_file_close(struct debug_file *debug);
