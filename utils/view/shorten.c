#include "utils/view/shorten.h"

#include <locale.h>
#include <sys/param.h>
#include <wchar.h>

/* One of several names on a line is not cut to less, as it could no longer be told from others. */
#define SHORTEST_NAME 24
#define SHORTEST_REMARK 16

/* What format_branch() draws with. */
#define BRANCHES " │├└|+`-"

/* A character or a colour sequence. */
struct glyph {
	const char *bytes;
	uint32_t size;
	uint8_t width;
	bool is_cut;
};

struct line {
	ARRAY(struct glyph) glyphs;
	const char *ellipsis;
	size_t ellipsis_width;
};

/* The text is UTF-8, whatever the user's locale is. */
static struct glyph read_glyph(const char *text, const char *end)
{
	static locale_t utf8;
	const char *last = *text == '\033' ? memchr(text, 'm', (size_t)(end - text)) : NULL;
	wchar_t character = 0;

	if (last)
		return (struct glyph){ text, (uint32_t)(last + 1 - text), .width = 0 };
	if (!(*text & 0x80))
		return (struct glyph){ text, 1, .width = 1 };
	if (!utf8)
		utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);

	locale_t usual = uselocale(utf8);
	ssize_t size = (ssize_t)mbrtowc(&character, text, (size_t)(end - text), &(mbstate_t){ 0 });
	int width = size > 0 ? wcwidth(character) : -1;

	uselocale(usual);
	return (struct glyph){ text, size > 0 ? (uint32_t)size : 1,
			       .width = (uint8_t)(width < 0 ? 1 : width) };
}

size_t shorten_measure(const char *text, size_t size)
{
	size_t width = 0;

	for (const char *at = text; at < text + size;) {
		struct glyph glyph = read_glyph(at, text + size);

		width = *at == '\n' ? 0 : width + glyph.width;
		at += glyph.size;
	}
	return width;
}

static bool begins_cut(const struct line *line, const struct glyph *glyph)
{
	return glyph->is_cut && (glyph == line->glyphs.items || !glyph[-1].is_cut);
}

static size_t width_of(const struct line *line, const struct glyph *from, const struct glyph *to)
{
	size_t width = 0;

	for (; from < to; from++)
		width +=
			!from->is_cut ? from->width : begins_cut(line, from) * line->ellipsis_width;
	return width;
}

static size_t excess_of(const struct line *line, size_t room)
{
	size_t width = width_of(line, line->glyphs.items, line->glyphs.items + line->glyphs.count);

	return width > room ? width - room : 0;
}

static void cut(struct glyph *from, const struct glyph *to)
{
	for (; from < to; from++)
		from->is_cut = true;
}

static struct glyph *find(struct glyph *from, struct glyph *to, char wanted)
{
	while (from < to && *from->bytes != wanted)
		from++;
	return from;
}

/* Cuts whole folders from the start of a path, until that saves `excess` or leaves the file. */
static void cut_folders(const struct line *line, struct glyph *word, struct glyph *end,
			size_t excess)
{
	struct glyph *first = find(word, end, '/'), *last = first;
	size_t width = 0;

	for (struct glyph *next; last < end && width < excess + line->ellipsis_width &&
				 (next = find(last + 1, end, '/')) < end;
	     last = next)
		width += width_of(line, last, next);
	if (width > line->ellipsis_width)
		cut(first, last);
}

/* Keeps the package if it is short, and the end, from the start of a component if one is near. */
static void cut_middle(const struct line *line, struct glyph *from, struct glyph *to, size_t room)
{
	if (width_of(line, from, to) <= room)
		return;

	size_t left = room - MIN(room, line->ellipsis_width), head = left / 3;
	struct glyph *dot = find(from, to, '.'), *tail = to;

	if (dot < to)
		head = width_of(line, from, dot) <= head ? width_of(line, from, dot) : 0;
	for (; !from->is_cut && from->width <= head; from++) {
		head -= from->width;
		left -= from->width;
	}
	while (tail > from && !tail[-1].is_cut && tail[-1].width <= left)
		left -= (--tail)->width;
	while (tail < to && !tail->width)
		tail++;
	dot = find(tail - (tail > from), to, '.');
	cut(from, dot < to && dot - tail < (to - tail) / 3 ? dot + 1 : tail);
}

/* Visits each run of glyphs between spaces. */
#define for_each_word(word, end, line)                                                             \
	for (struct glyph * (word) = (line)->glyphs.items,                                         \
			    *word##_last = (word) + (line)->glyphs.count, *(end);                  \
	     (word) < word##_last && ((end) = find((word), word##_last, ' '));                     \
	     (word) = (end) + ((end) < word##_last))

/* The width to which the longest words must be cut to save `excess`. */
static size_t find_longest(const struct line *line, size_t room, size_t excess)
{
	size_t longest = room;

	for (; longest > SHORTEST_NAME; longest--) {
		size_t saved = 0;

		for_each_word(word, end, line)
			saved += MAX(width_of(line, word, end), longest) - longest;
		if (saved >= excess)
			break;
	}
	return longest;
}

static void cut_paths(struct line *line, size_t excess)
{
	for_each_word(word, end, line) {
		size_t before = width_of(line, word, end);

		cut_folders(line, word, end, excess);
		excess -= MIN(excess, before - width_of(line, word, end));
	}
}

/* The next space that is followed by this character, in any colour, or else `to`. */
static struct glyph *find_spaced(struct glyph *from, struct glyph *to, char wanted)
{
	for (; (from = find(from, to, ' ')) + 2 < to; from++)
		if (*from[1 + (*from[1].bytes == '\033')].bytes == wanted)
			return from;
	return to;
}

/* Where a closing remark such as " (by shop.db)" begins, or else `to`. */
static struct glyph *find_remark(struct glyph *from, struct glyph *to)
{
	const struct glyph *end = to;

	while (end > from && !end[-1].width)
		end--;
	return end > from && *end[-1].bytes == ')' ? find_spaced(from, to, '(') : to;
}

/* Cuts the outer calls of a line such as "a > b > c", and returns where the rest begins. */
static struct glyph *cut_callers(const struct line *line, struct glyph *from, struct glyph *to,
				 size_t room)
{
	struct glyph *first = from, *rest = from;
	size_t width = width_of(line, from, to);

	while (first < to && (*first->bytes == ' ' || !first->width))
		first++;
	for (struct glyph *arrow; width + line->ellipsis_width > room &&
				  (arrow = find_spaced(MAX(rest, first), to, '>')) < to;) {
		width -= width_of(line, rest == from ? first : rest - 1, arrow);
		rest = arrow + 1;
	}
	if (rest == from)
		return from;
	cut(first, rest - 1);
	return rest + 2;
}

/* Where the name begins after a tree's branches, unless those leave it too little room. */
static struct glyph *skip_branches(const struct line *line, size_t room)
{
	struct glyph *first = line->glyphs.items, *name = first;

	while (name < array_last(&line->glyphs) &&
	       (!name->width || memmem(BRANCHES, strlen(BRANCHES), name->bytes, name->size)))
		name++;
	return width_of(line, first, name) + SHORTEST_REMARK / 2 <= room ? name : first;
}

static bool begins_with(const struct glyph *from, const struct glyph *to, const char *text)
{
	for (; from < to && *text; from++)
		if (from->width && *from->bytes != *text++)
			return false;
	return !*text;
}

/* Where a call site such as "  from line 7" follows the name, or else `to`. */
static struct glyph *find_place(struct glyph *from, struct glyph *to)
{
	for (struct glyph *at = from + 1; at < to; at++)
		if (*at->bytes == ' ' && *at[-1].bytes != ' ' &&
		    (begins_with(at, to, "  from ") || begins_with(at, to, "  at ")))
			return at;
	return to;
}

/* For a line whose names cannot all be shortened enough: the one that matters gets the room. */
static void cut_to_name(const struct line *line, struct glyph *remark, size_t room)
{
	struct glyph *first = skip_branches(line, room);
	struct glyph *end = line->glyphs.items + line->glyphs.count;
	struct glyph *place = remark < end ? end : find_place(first, end);
	size_t used = width_of(line, first, MIN(remark, place));

	room -= width_of(line, line->glyphs.items, first);
	if (place < end) {
		if (MIN(used, SHORTEST_REMARK) + width_of(line, place, end) > room)
			cut(place + 1, end);
		cut_middle(line, first, place, room - MIN(room, width_of(line, place, end)));
		return;
	}
	if (remark < end && used + SHORTEST_REMARK <= room) {
		cut_middle(line, remark + 1, end, room - used - 1);
		return;
	}
	cut(remark + (remark < end), end);
	room -= MIN(room, width_of(line, remark, end));

	struct glyph *name = cut_callers(line, first, remark, room);

	cut_middle(line, name, remark, room - MIN(room, width_of(line, first, name)));
}

static void cut_to_fit(struct line *line, size_t room)
{
	struct glyph *first = line->glyphs.items;
	struct glyph *remark = find_remark(first, first + line->glyphs.count);

	cut_paths(line, excess_of(line, room));
	if (width_of(line, first, remark) + line->ellipsis_width > room && excess_of(line, room)) {
		size_t longest = find_longest(line, room, excess_of(line, room));

		for_each_word(word, end, line)
			cut_middle(line, word, end, longest);
	}
	if (!excess_of(line, room))
		return;
	array_for_each(glyph, &line->glyphs)
		glyph->is_cut = false;
	cut_to_name(line, remark, room);
}

static void cut_end(struct line *line, size_t room)
{
	struct glyph *at = line->glyphs.items, *end = at + line->glyphs.count;

	for (size_t used = line->ellipsis_width; at < end && (used += at->width) <= room;)
		at++;
	cut(at, end);
}

static void write_cut(struct output *out, const char *text, size_t size, size_t room,
		      void (*choose_cuts)(struct line *, size_t))
{
	struct line line = { .ellipsis = out->is_utf8 ? "…" : "...",
			     .ellipsis_width = out->is_utf8 ? 1 : 3 };

	if (shorten_measure(text, size) <= room) {
		output_bytes(out, text, size);
		return;
	}
	for (const char *at = text; at < text + size; at += array_last(&line.glyphs)->size)
		*array_add(&line.glyphs) = read_glyph(at, text + size);
	choose_cuts(&line, room);
	array_for_each(glyph, &line.glyphs) {
		if (begins_cut(&line, glyph))
			output_string(out, line.ellipsis);
		if (!glyph->is_cut || *glyph->bytes == '\033')
			output_bytes(out, glyph->bytes, glyph->size);
	}
	free(line.glyphs.items);
}

void shorten_line(struct output *out, const char *text, size_t size, size_t room)
{
	write_cut(out, text, size, room, cut_to_fit);
}

char *shorten_text(struct output *out, const char *text, size_t room)
{
	struct output_capture capture;

	output_begin_capture(out, &capture);
	shorten_line(out, text, strlen(text), room);
	output_bytes(out, "", 1);
	output_end_capture(out, &capture);
	return capture.bytes.items;
}

void shorten_lines(struct output *out, const char *text, size_t size, size_t room)
{
	for (const char *end; (end = memchr(text, '\n', size)); room = out->columns) {
		shorten_line(out, text, (size_t)(end - text), room);
		output_string(out, "\n");
		size -= (size_t)(end + 1 - text);
		text = end + 1;
	}
	shorten_line(out, text, size, room);
}

void shorten_end(struct output *out, const char *text, size_t size, size_t room)
{
	const char *newline = memchr(text, '\n', size);
	size_t first = newline ? (size_t)(newline - text) : size;

	write_cut(out, text, first, room, cut_end);
	if (first < size)
		shorten_lines(out, text + first, size - first, room);
}
