/* Just enough of the protobuf encoding to write a message as a byte_array. */
#pragma once

#include "utils/base/array.h"
#include "utils/base/output.h"

#define PROTO_MAX_VARINT 10

/* These three write at `at`, where there must be room, and return the end. */
static inline uint8_t *proto_put_varint(uint8_t *at, uint64_t value)
{
	for (; value >= 0x80; value >>= 7)
		*at++ = (uint8_t)(value | 0x80);
	*at = (uint8_t)value;
	return at + 1;
}

static inline uint8_t *proto_put_number(uint8_t *at, uint32_t field, uint64_t value)
{
	return proto_put_varint(proto_put_varint(at, field << 3), value);
}

/* What comes before a string or a message of this size. */
static inline uint8_t *proto_put_head(uint8_t *at, uint32_t field, size_t size)
{
	return proto_put_varint(proto_put_varint(at, field << 3 | 2), size);
}

void proto_varint(byte_array *message, uint64_t value);
void proto_number(byte_array *message, uint32_t field, uint64_t value);
void proto_fixed(byte_array *message, uint32_t field, uint64_t value);

/* Text from a trace is escaped as for a terminal, since a string must be UTF-8. */
void proto_text(byte_array *message, uint32_t field, const char *text);

/* These add `inner` as a field, and empty it. */
void proto_nest(byte_array *message, uint32_t field, byte_array *inner);
void proto_write(struct output *out, uint32_t field, byte_array *inner);
