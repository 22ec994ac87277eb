/* Just enough of the protobuf encoding to write a message as a byte_array. */
#pragma once

#include "utils/base/array.h"
#include "utils/base/output.h"
#include "utils/format/varint.h"

/* These two write at `at`, where there must be room, and return the end. */
static inline uint8_t *proto_put_number(uint8_t *at, uint32_t field, uint64_t value)
{
	return varint_put(varint_put(at, field << 3), value);
}

/* What comes before a string or a message of this size. */
static inline uint8_t *proto_put_head(uint8_t *at, uint32_t field, size_t size)
{
	return varint_put(varint_put(at, field << 3 | 2), size);
}

void proto_varint(byte_array *message, uint64_t value);
void proto_number(byte_array *message, uint32_t field, uint64_t value);
void proto_fixed(byte_array *message, uint32_t field, uint64_t value);

/* Text from a trace is escaped as for a terminal, since a string must be UTF-8. */
void proto_text(byte_array *message, uint32_t field, const char *text);

/* These add `inner` as a field, and empty it. */
void proto_nest(byte_array *message, uint32_t field, byte_array *inner);
void proto_write(struct output *out, uint32_t field, byte_array *inner);
