#include "utils/page/assets.h"

#define FROM_FILE(name) ".incbin \"utils/page/web/" name "\"\n"
#define LINE(text) ".ascii \"" text "\\n\"\n"

/* The scripts share one scope, and each uses at once only what those before it define. */
/* clang-format off */
__asm__(".pushsection .rodata\n"
	"assets_before_data:\n"
	FROM_FILE("head.html")
	LINE("<style>")
	FROM_FILE("theme.css")
	FROM_FILE("layout.css")
	FROM_FILE("summary.css")
	LINE("</style>")
	FROM_FILE("body.html")
	".byte 0\n"
	"assets_after_data:\n"
	LINE("<script>")
	LINE("'use strict';")
	FROM_FILE("data.js")
	FROM_FILE("format.js")
	FROM_FILE("dom.js")
	FROM_FILE("times.js")
	FROM_FILE("state.js")
	FROM_FILE("palette.js")
	FROM_FILE("folding.js")
	FROM_FILE("surface.js")
	FROM_FILE("memory.js")
	FROM_FILE("tracks.js")
	FROM_FILE("waits.js")
	FROM_FILE("waits-paint.js")
	FROM_FILE("timeline-paint.js")
	FROM_FILE("timeline-input.js")
	FROM_FILE("timeline.js")
	FROM_FILE("flame.js")
	FROM_FILE("difference.js")
	FROM_FILE("table.js")
	FROM_FILE("whatif-chart.js")
	FROM_FILE("whatif.js")
	FROM_FILE("source.js")
	FROM_FILE("details.js")
	FROM_FILE("summary.js")
	FROM_FILE("notices.js")
	FROM_FILE("help.js")
	FROM_FILE("main.js")
	LINE("</script>")
	".byte 0\n"
	".popsection");
/* clang-format on */

extern const char assets_before_data[], assets_after_data[];

size_t assets_size(void)
{
	return strlen(assets_before_data) + strlen(assets_after_data);
}

void assets_write(struct output *out, const byte_array *data)
{
	output_string(out, assets_before_data);
	output_bytes(out, (const char *)data->items, data->count);
	output_string(out, assets_after_data);
}
