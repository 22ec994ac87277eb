#include "utils/base/memory.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int memory_failure_status = 2;

void *memory_check(void *memory)
{
	if (!memory) {
		fputs("xtrace: out of memory\n", stderr);
		exit(memory_failure_status);
	}
	return memory;
}

void *memory_zeroed(size_t count, size_t size)
{
	return memory_check(calloc(count ? count : 1, size));
}

void *memory_resize(void *memory, size_t count, size_t size)
{
	return memory_check(reallocarray(memory, count ? count : 1, size));
}

char *memory_string(const char *text)
{
	return memory_check(strdup(text));
}

char *memory_format(const char *format, ...)
{
	va_list arguments;
	char *text;

	va_start(arguments, format);

	int length = vasprintf(&text, format, arguments);

	va_end(arguments);
	return memory_check(length < 0 ? NULL : text);
}
