#include "utils/export/palette.h"

#include "utils/base/array.h"

#define OTHER_COLOUR 0xa8a8a8

static const uint32_t full_colours[] = {
	[FUNCTION_KIND_PYTHON] = 0x5b9ff0, [FUNCTION_KIND_BUILTIN] = 0x35c2a0,
	[FUNCTION_KIND_NATIVE] = 0xf2a12c, [FUNCTION_KIND_REGION] = 0xb58ae8,
	[FUNCTION_KIND_GC] = 0xee7272,
};

uint32_t palette_colour(enum function_kind kind, double shade)
{
	uint32_t full = kind < COUNT_OF(full_colours) ? full_colours[kind] : OTHER_COLOUR;
	uint32_t colour = 0;

	for (int shift = 0; shift < 24; shift += 8) {
		double darkness = 0xff - (full >> shift & 0xff);

		colour |= (uint32_t)(0xff - darkness * (0.2 + 0.8 * shade)) << shift;
	}
	return colour;
}
