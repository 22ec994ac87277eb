#include "utils/base/output.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <zlib.h>

#include "utils/base/file.h"
#include "utils/base/memory.h"

/* The best of zlib's fast levels, as an export can be gigabytes. */
#define GZIP_LEVEL 3
#define GZIP_WINDOW_BITS (MAX_WBITS + 16)
#define GZIP_MEMORY_LEVEL 8

/* An export is mostly numbers, and writing two digits at a time halves the divisions. */
static const char digit_pairs[] =
	"00010203040506070809101112131415161718192021222324252627282930313233343536373839"
	"40414243444546474849505152535455565758596061626364656667686970717273747576777879"
	"8081828384858687888990919293949596979899";

static void send_raw(struct output *out, const void *bytes, size_t size)
{
	if (size && out->on_first_write) {
		out->on_first_write(out->context);
		out->on_first_write = NULL;
	}
	if (out->divert)
		out->divert(out->context, bytes, size);
	else if (!out->error && !file_write(out->fd, bytes, size))
		out->error = errno;
}

static void send_compressed(struct output *out, const char *bytes, size_t size, int flush)
{
	Bytef packed[OUTPUT_BUFFER_SIZE];

	out->gzip->next_in = (Bytef *)bytes;
	out->gzip->avail_in = (uInt)size;
	do {
		out->gzip->next_out = packed;
		out->gzip->avail_out = sizeof(packed);
		deflate(out->gzip, flush);
		send_raw(out, packed, sizeof(packed) - out->gzip->avail_out);
	} while (!out->gzip->avail_out);
}

static void send(struct output *out, const char *bytes, size_t size)
{
	if (out->capture) {
		array_append(&out->capture->bytes, bytes, size);
		return;
	}
	out->flushed += size;
	if (!out->gzip)
		send_raw(out, bytes, size);
	for (size_t at = 0; out->gzip && at < size; at += OUTPUT_BUFFER_SIZE)
		send_compressed(out, bytes + at, MIN(size - at, OUTPUT_BUFFER_SIZE), Z_NO_FLUSH);
}

void output_begin_gzip(struct output *out)
{
	if (out->gzip)
		return;
	output_flush(out);
	out->gzip = memory_zeroed(1, sizeof(*out->gzip));
	if (deflateInit2(out->gzip, GZIP_LEVEL, Z_DEFLATED, GZIP_WINDOW_BITS, GZIP_MEMORY_LEVEL,
			 Z_DEFAULT_STRATEGY) != Z_OK)
		memory_check(NULL);
}

void output_end_gzip(struct output *out)
{
	if (!out->gzip)
		return;
	output_flush(out);
	send_compressed(out, "", 0, Z_FINISH);
	deflateEnd(out->gzip);
	free(out->gzip);
	out->gzip = NULL;
}

void output_flush(struct output *out)
{
	send(out, out->buffer, out->used);
	out->used = 0;
}

void output_begin_capture(struct output *out, struct output_capture *capture)
{
	output_flush(out);
	*capture = (struct output_capture){ .outer = out->capture };
	out->capture = capture;
}

void output_end_capture(struct output *out, struct output_capture *capture)
{
	output_flush(out);
	out->capture = capture->outer;
}

void output_spaces(struct output *out, size_t count)
{
	for (size_t some; (some = MIN(count, OUTPUT_BUFFER_SIZE)); count -= some)
		memset(output_claim(out, some), ' ', some);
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

char *output_put_number(char *at, uint64_t number)
{
	uint64_t rest = number;
	size_t length = 1;

	for (; rest >= 10000; rest /= 10000)
		length += 4;
	length += (rest >= 10) + (rest >= 100) + (rest >= 1000);

	char *digits = at + length;

	for (; number >= 10; number /= 100)
		memcpy(digits -= 2, digit_pairs + 2 * (number % 100), 2);
	if (digits > at)
		*at = (char)('0' + number);
	return at + length;
}

void output_number(struct output *out, uint64_t number)
{
	char *at = output_claim(out, OUTPUT_MAX_DIGITS);

	output_unclaim(out, (size_t)(at + OUTPUT_MAX_DIGITS - output_put_number(at, number)));
}

void output_escaped(struct output *out, const char *text, enum text_medium medium)
{
	AUTO_FREE char *escaped = text_escape(text, medium);

	output_string(out, escaped);
}
