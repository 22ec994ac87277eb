/* Finds a stripped binary's symbols and DWARF, on this machine or inside the binary. */
#pragma once

#include <libelf.h>

struct debug_file {
	Elf *elf; /* NULL if there is none */
	int fd;
	void *bytes; /* of an embedded one */
};

/* Looks by build id, then by .gnu_debuglink, and takes only a file from the same build. */
void debug_file_open(struct debug_file *debug, Elf *binary, const char *path);

/* Unpacks .gnu_debugdata, in which Fedora and RHEL keep the symbols of unexported functions. */
void debug_file_open_embedded(struct debug_file *debug, Elf *binary);
void debug_file_close(struct debug_file *debug);
