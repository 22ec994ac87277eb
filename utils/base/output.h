/* Buffered output that is fast enough for a line per call. After an error it discards the rest. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "utils/base/text.h"

#define OUTPUT_BUFFER_SIZE (1u << 16)
#define OUTPUT_MAX_DIGITS 20

/* Holds what is written to an output for a while, in place of its reader. */
struct output_capture {
	ARRAY(char) bytes; /* up to date after a flush */
	struct output_capture *outer;
};

struct output {
	int fd;
	int error;	  /* the errno of the first failure */
	bool colour;	  /* the reader is a terminal that wants it */
	bool is_utf8;	  /* the reader's locale is */
	size_t columns;	  /* the width of the terminal that reads it, or 0 if none does */
	uint64_t flushed; /* bytes, before any compression */
	struct z_stream_s *gzip;

	/* If set, it is called once, just before the first bytes reach `fd`. */
	void (*on_first_write)(void *context);
	/* If set, it takes the bytes in place of `fd`. */
	void (*divert)(void *context, const void *bytes, size_t size);
	void *context;
	struct output_capture *capture;

	size_t used;
	char buffer[OUTPUT_BUFFER_SIZE];
};

void output_flush(struct output *out);
void output_bytes_slowly(struct output *out, const char *bytes, size_t size);
void output_format(struct output *out, const char *format, ...)
	__attribute__((format(printf, 2, 3)));
void output_number(struct output *out, uint64_t number);

/* The same into memory, which needs room for OUTPUT_MAX_DIGITS. Returns the end. */
char *output_put_number(char *at, uint64_t number);

/* What is written between these two is compressed. Neither does anything a second time. */
void output_begin_gzip(struct output *out);
void output_end_gzip(struct output *out);

/*
 * These may nest. The first initialises `capture`, whose bytes the caller frees after the second.
 */
void output_begin_capture(struct output *out, struct output_capture *capture);
void output_end_capture(struct output *out, struct output_capture *capture);

void output_spaces(struct output *out, size_t count);

/* For text that comes from a trace. */
void output_escaped(struct output *out, const char *text, enum text_medium medium);

/* Room for `size` bytes, at most OUTPUT_BUFFER_SIZE, which the caller must fill. */
static inline char *output_claim(struct output *out, size_t size)
{
	if (size > OUTPUT_BUFFER_SIZE - out->used)
		output_flush(out);
	out->used += size;
	return out->buffer + out->used - size;
}

/* Gives back the end of the last claim. */
static inline void output_unclaim(struct output *out, size_t size)
{
	out->used -= size;
}

static inline void output_bytes(struct output *out, const char *bytes, size_t size)
{
	if (size > OUTPUT_BUFFER_SIZE)
		output_bytes_slowly(out, bytes, size);
	else
		memcpy(output_claim(out, size), bytes, size);
}

static inline void output_string(struct output *out, const char *text)
{
	output_bytes(out, text, strlen(text));
}
