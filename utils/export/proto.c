#include "utils/export/proto.h"

static uint8_t *make_room(byte_array *message)
{
	return array_reserve(message, message->count + (size_t)2 * VARINT_MAX_SIZE) +
	       message->count;
}

static void end_at(byte_array *message, const uint8_t *end)
{
	message->count = (size_t)(end - message->items);
}

void proto_varint(byte_array *message, uint64_t value)
{
	end_at(message, varint_put(make_room(message), value));
}

void proto_number(byte_array *message, uint32_t field, uint64_t value)
{
	end_at(message, proto_put_number(make_room(message), field, value));
}

static void add_bytes(byte_array *message, uint32_t field, const void *bytes, size_t size)
{
	end_at(message, proto_put_head(make_room(message), field, size));
	array_append(message, bytes, size);
}

void proto_fixed(byte_array *message, uint32_t field, uint64_t value)
{
	proto_varint(message, field << 3 | 1);
	for (int i = 0; i < 8; i++, value >>= 8)
		*array_add(message) = (uint8_t)value;
}

void proto_text(byte_array *message, uint32_t field, const char *text)
{
	AUTO_FREE char *escaped = text_escape(text, TEXT_TERMINAL);

	add_bytes(message, field, escaped, strlen(escaped));
}

void proto_nest(byte_array *message, uint32_t field, byte_array *inner)
{
	add_bytes(message, field, inner->items, inner->count);
	inner->count = 0;
}

void proto_write(struct output *out, uint32_t field, byte_array *inner)
{
	uint8_t head[2 * VARINT_MAX_SIZE];

	output_bytes(out, (char *)head, (size_t)(proto_put_head(head, field, inner->count) - head));
	if (inner->count)
		output_bytes(out, (char *)inner->items, inner->count);
	inner->count = 0;
}
