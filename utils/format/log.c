/* Also linked into the runtime: no allocation and no I/O here. */
#include "utils/format/log.h"

#include <string.h>

#include "utils/format/checksum.h"

struct record_head {
	uint32_t size;
	uint8_t type;
	uint8_t numbers;
	uint8_t strings;
	uint8_t reserved;
};

/* The head and the checksum come before the fields. */
#define FIELDS_OFFSET 16

static struct record_head head_of(const struct log_record *record)
{
	struct record_head head = { .type = (uint8_t)record->type };
	size_t size = FIELDS_OFFSET;

	for (unsigned i = 0; i < LOG_MAX_NUMBERS; i++)
		if (record->numbers[i])
			head.numbers = (uint8_t)(i + 1);
	for (unsigned i = 0; i < LOG_MAX_STRINGS; i++)
		if (record->strings[i].length)
			head.strings = (uint8_t)(i + 1);
	size += head.numbers * sizeof(uint64_t);
	for (unsigned i = 0; i < head.strings; i++)
		size += sizeof(uint32_t) + record->strings[i].length + 1;
	head.size = (uint32_t)((size + 7) & ~(size_t)7);
	return head;
}

static uint64_t record_check(uint64_t head, const uint64_t *words, size_t size)
{
	return checksum(head, words + FIELDS_OFFSET / 8, (size - FIELDS_OFFSET) / 8);
}

size_t log_size(const struct log_record *record)
{
	return head_of(record).size;
}

void log_encode(const struct log_record *record, void *memory)
{
	struct record_head head = head_of(record);
	char *at = (char *)memory + FIELDS_OFFSET;
	uint64_t *words = memory;
	uint64_t first;

	memcpy(at, record->numbers, head.numbers * sizeof(uint64_t));
	at += head.numbers * sizeof(uint64_t);
	for (unsigned i = 0; i < head.strings; i++) {
		uint32_t length = (uint32_t)record->strings[i].length;

		memcpy(at, &length, sizeof(length));
		if (length)
			memcpy(at + sizeof(length), record->strings[i].text, length);
		at += sizeof(length) + length + 1;
	}
	memcpy(&first, &head, sizeof(first));
	words[1] = record_check(first, words, head.size);
	__atomic_store_n(&words[0], first, __ATOMIC_RELEASE);
}

static bool decode_strings(const char *at, const char *end, unsigned count,
			   struct log_record *record)
{
	for (unsigned i = 0; i < LOG_MAX_STRINGS; i++) {
		uint32_t length;

		record->strings[i].text = "";
		if (i >= count)
			continue;
		if ((size_t)(end - at) < sizeof(length))
			return false;
		memcpy(&length, at, sizeof(length));
		at += sizeof(length);
		if ((size_t)(end - at) <= length || at[length])
			return false;
		record->strings[i] = (struct log_string){ at, length };
		at += length + 1;
	}
	return true;
}

enum log_result log_decode(const void *data, size_t size, size_t *offset, struct log_record *record)
{
	const char *start = (const char *)data + *offset;
	const uint64_t *words = (const uint64_t *)start;
	size_t left = size - *offset;
	struct record_head head;

	if (left == 0 || (left >= sizeof(head) && words[0] == 0))
		return LOG_DONE;
	if (left < FIELDS_OFFSET)
		return LOG_DAMAGED;
	memcpy(&head, start, sizeof(head));

	size_t strings_offset = FIELDS_OFFSET + head.numbers * sizeof(uint64_t);

	if (head.size % 8 || head.size > left || head.size < strings_offset ||
	    words[1] != record_check(words[0], words, head.size))
		return LOG_DAMAGED;
	*record = (struct log_record){ .type = head.type };
	for (unsigned i = 0; i < head.numbers && i < LOG_MAX_NUMBERS; i++)
		record->numbers[i] = words[FIELDS_OFFSET / 8 + i];
	if (!decode_strings(start + strings_offset, start + head.size, head.strings, record))
		return LOG_DAMAGED;
	*offset += head.size;
	return LOG_OK;
}
