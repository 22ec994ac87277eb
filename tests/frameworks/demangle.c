/* Prints xtrace's name for the symbol on each line of its input. */
#include <stdio.h>
#include <string.h>

#include "utils/macros.h"
#include "utils/symbols/demangle.h"

int main(void)
{
	AUTO_FREE char *line = NULL;

	for (size_t size = 0; getline(&line, &size, stdin) > 0;) {
		line[strcspn(line, "\n")] = '\0';

		AUTO_FREE char *name = demangle_name(line);

		puts(name);
	}
}
