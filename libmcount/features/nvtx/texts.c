#include "libmcount/features/nvtx/texts.h"

#include <stdlib.h>
#include <string.h>
#include <wchar.h>

#include "libmcount/core/process.h"
#include "libmcount/core/runtime.h"
#include "utils/format/checksum.h"

#define UNNAMED "<nvtx>"
#define LONGEST_CHARACTER 4
#define REPLACEMENT 0xfffd

static struct address_map registered = ADDRESS_MAP_EMPTY; /* texts by their handles */

/* These write at `at`, stop between two characters before `end`, and return where they stopped. */

static char *put_narrow(char *at, const char *end, const char *text)
{
	size_t length = strnlen(text, (size_t)(end - at));

	while (length && (text[length] & 0xc0) == 0x80)
		length--;
	return mempcpy(at, text, length);
}

/* wcstombs() would depend on the program's locale. */
static char *put_wide(char *at, const char *end, const wchar_t *text)
{
	static const uint8_t leads[] = { 0, 0xc0, 0xe0, 0xf0 };

	for (; *text && end - at >= LONGEST_CHARACTER; text++) {
		uint32_t code = (uint32_t)*text;

		if (code > 0x10ffff || (code >= 0xd800 && code <= 0xdfff))
			code = REPLACEMENT;

		unsigned more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);

		*at++ = (char)(leads[more] | code >> 6 * more);
		while (more--)
			*at++ = (char)(0x80 | (code >> 6 * more & 0x3f));
	}
	return at;
}

static const char *text_of(uintptr_t handle)
{
	return handle ? (const char *)address_map_get(&registered, handle) : NULL;
}

static char *put_message(char *at, const char *end, struct nvtx_message message)
{
	if (message.form == NVTX_REGISTERED)
		message = (struct nvtx_message){ NVTX_NARROW, { text_of(message.handle) } };
	if (message.form == NVTX_NARROW && message.text)
		return put_narrow(at, end, message.text);
	if (message.form == NVTX_WIDE && message.text)
		return put_wide(at, end, message.text);
	return at;
}

const char *nvtx_spell(char buffer[NVTX_TEXT_SIZE], uintptr_t domain, struct nvtx_message message)
{
	const char *prefix = text_of(domain), *end = buffer + NVTX_TEXT_SIZE - 1;
	char *start = buffer;

	if (prefix) {
		start = put_narrow(buffer, buffer + NVTX_TEXT_SIZE / 2, prefix);
		*start++ = ':';
	}

	char *at = put_message(start, end, message);

	*(at == start ? put_narrow(at, end, UNNAMED) : at) = '\0';
	return buffer;
}

static uintptr_t handle_of(const char *text)
{
	return checksum_bytes(1, text, strlen(text)) | 1;
}

/* If threads race, the loser's copy stays allocated, as a third may be reading it. */
static void keep(void *text)
{
	char *copy = strdup(text);

	if (copy && process_store(&registered, handle_of(text), (uintptr_t)copy))
		return;
	free(copy);
	process_gap("out of memory; some NVTX ranges have no names", 0);
}

uintptr_t nvtx_register(struct nvtx_message message)
{
	char text[NVTX_TEXT_SIZE] = "";

	*put_message(text, text + sizeof(text) - 1, message) = '\0';

	uintptr_t handle = *text ? handle_of(text) : 0;

	if (handle && !text_of(handle))
		runtime_call(keep, text);
	return handle;
}
