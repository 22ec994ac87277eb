#include "utils/base/output.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "utils/base/file.h"
#include "utils/base/memory.h"

static void send(struct output *out, const char *bytes, size_t size)
{
	if (!out->error && !file_write(out->fd, bytes, size))
		out->error = errno;
}

void output_flush(struct output *out)
{
	send(out, out->buffer, out->used);
	out->used = 0;
}

void output_bytes_slowly(struct output *out, const char *bytes, size_t size)
{
	output_flush(out);
	send(out, bytes, size);
}

void output_format(struct output *out, const char *format, ...)
{
	va_list arguments;
	char *text;

	va_start(arguments, format);

	int length = vasprintf(&text, format, arguments);

	va_end(arguments);
	output_bytes(out, memory_check(length < 0 ? NULL : text), (size_t)length);
	free(text);
}

void output_number(struct output *out, uint64_t number)
{
	char digits[20], *at = digits + sizeof(digits);

	do {
		*--at = (char)('0' + number % 10);
		number /= 10;
	} while (number);
	output_bytes(out, at, (size_t)(digits + sizeof(digits) - at));
}

void output_escaped(struct output *out, const char *text, enum text_medium medium)
{
	char *escaped = text_escape(text, medium);

	output_string(out, escaped);
	free(escaped);
}
