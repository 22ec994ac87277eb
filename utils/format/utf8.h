/* How the characters of a Python string become the bytes of a name. */
#pragma once

#include <stdint.h>

#define UTF8_MAX_SIZE 4

/* Returns the end. A NUL becomes '?', and a surrogate that stands for a byte becomes that byte. */
static inline char *utf8_encode(char *at, uint32_t character)
{
	static const uint8_t leads[] = { 0xc0, 0xe0, 0xf0 };

	if (character < 0x80 || (character >= 0xdc80 && character <= 0xdcff)) {
		*at++ = (char)(character ? character : '?');
		return at;
	}

	int following = character < 0x800 ? 1 : character < 0x10000 ? 2 : 3;

	*at++ = (char)(leads[following - 1] | character >> 6 * following);
	while (following--)
		*at++ = (char)(0x80 | (character >> 6 * following & 0x3f));
	return at;
}
