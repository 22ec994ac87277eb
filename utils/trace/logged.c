#include "utils/trace/logged.h"

#include <ctype.h>
#include <stdio.h>

/* A mark's `logged` has a bit that is always set, and the sizes of three parts of its text. */
#define SIZE_BITS 10
#define MAX_PART ((1u << SIZE_BITS) - 1)
#define IS_LOGGED (1u << 3 * SIZE_BITS)

/* Of a conversion. A template must not be able to ask for a gigabyte of spaces. */
#define MAX_WIDTH 200

/* The values of a note. */
enum {
	FIELD_EXCEPTION,
	FIELD_LEVEL,
	FIELD_LOGGER,
	FIELD_MESSAGE,
	FIELD_ARGUMENTS
};

/* What follows a % in a template. */
struct conversion {
	const char *key; /* NULL if it takes the next argument */
	size_t key_size;
	char flags[6];
	int width;
	int precision; /* negative if there is none */
	char letter;
};

static void append(byte_array *text, const char *more)
{
	array_append(text, more, strlen(more));
}

/* As str() would write it, as far as that is known. */
static void append_plain(byte_array *text, const struct value *value)
{
	if (value->tag != VALUE_STR) {
		append(text, value->text);
		return;
	}
	for (size_t i = 0; i < value->raw_size; i++)
		array_append(text, value->raw[i] ? &value->raw[i] : "\\x00", value->raw[i] ? 1 : 4);
	append(text, value->is_cut ? "..." : "");
}

static int take_width(const char **at)
{
	int width = 0;

	for (; isdigit((unsigned char)**at); ++*at)
		width = width > MAX_WIDTH ? width : 10 * width + **at - '0';
	return width;
}

/* `*at` is just after the %. */
static bool take_conversion(const char **at, struct conversion *conversion)
{
	*conversion = (struct conversion){ .precision = -1 };
	if (**at == '(') {
		conversion->key = ++*at;
		conversion->key_size = strcspn(*at, ")");
		*at += conversion->key_size;
		*at += **at != '\0';
	}
	for (size_t count = 0; **at && strchr("-+ #0", **at); ++*at)
		if (!strchr(conversion->flags, **at))
			conversion->flags[count++] = **at;
	conversion->width = take_width(at);
	if (**at == '.') {
		++*at;
		conversion->precision = take_width(at);
	}
	*at += **at && strchr("hlL", **at);
	conversion->letter = **at;
	*at += **at != '\0';
	return conversion->letter && conversion->width <= MAX_WIDTH &&
	       conversion->precision <= MAX_WIDTH;
}

static bool starts_character(uint8_t byte)
{
	return (byte & 0xc0) != 0x80;
}

static void append_text(byte_array *text, const struct conversion *conversion,
			const struct value *value)
{
	AUTO_FREE byte_array piece = { 0 };
	int characters = 0;
	size_t size = 0;

	if (conversion->letter == 's')
		append_plain(&piece, value);
	else
		append(&piece, value->text);
	for (; size < piece.count; characters += starts_character(piece.items[size++]))
		if (characters == conversion->precision && starts_character(piece.items[size]))
			break;

	bool is_left = strchr(conversion->flags, '-');

	array_append(text, piece.items, is_left ? size : 0);
	for (; characters < conversion->width; characters++)
		append(text, " ");
	array_append(text, piece.items, is_left ? 0 : size);
}

/* False if C would not write it as Python does. */
static bool append_number(byte_array *text, const struct conversion *conversion,
			  const struct value *value)
{
	bool is_whole =
		value->tag == VALUE_INT || value->tag == VALUE_TRUE || value->tag == VALUE_FALSE;
	const char *digits = value->tag == VALUE_TRUE ? "1" : value->text;
	double real = strtod(digits, NULL);
	char letter = conversion->letter, format[16], figure[2 * MAX_WIDTH + 320];

	if (!is_whole && value->tag != VALUE_FLOAT)
		return false;
	if (strchr("eEfFgG", letter)) {
		snprintf(format, sizeof(format), "%%%s*.*%c", conversion->flags, letter);
		snprintf(figure, sizeof(figure), format, conversion->width, conversion->precision,
			 real);
	} else if (strchr("diu", letter) ? is_whole || (real > -0x1p63 && real < 0x1p63)
					 : strchr("xX", letter) && is_whole && real > 0) {
		snprintf(format, sizeof(format), "%%%s*.*ll%c", conversion->flags,
			 letter == 'u' ? 'd' : letter);
		snprintf(figure, sizeof(figure), format, conversion->width, conversion->precision,
			 is_whole ? strtoll(digits, NULL, 10) : (long long)real);
	} else {
		return false;
	}
	append(text, figure);
	return true;
}

static const struct value *find_key(const struct value *value, const struct value *end,
				    const struct conversion *conversion)
{
	for (; value < end; value++)
		if (value->passing == VALUE_BY_NAME &&
		    strlen(value->name) == conversion->key_size &&
		    strncmp(value->name, conversion->key, conversion->key_size) == 0)
			return value;
	return NULL;
}

/* Does as Python's % would. False if the arguments do not fit the template. */
static bool fill_in(byte_array *text, const char *at, const struct value *first,
		    const struct value *end)
{
	const struct value *next = first->passing == VALUE_BY_NAME ? end : first;
	struct conversion conversion;

	while (*at) {
		if (*at != '%' || at[1] == '%') {
			array_append(text, at, 1);
			at += *at == '%' ? 2 : 1;
			continue;
		}
		at++;
		if (!take_conversion(&at, &conversion) || (!conversion.key && next == end))
			return false;

		const struct value *value =
			conversion.key ? find_key(first, end, &conversion) : next++;

		if (!value)
			return false;
		if (strchr("sra", conversion.letter))
			append_text(text, &conversion, value);
		else if (!append_number(text, &conversion, value))
			return false;
	}
	return next == end;
}

static void append_message(byte_array *text, const struct value *message, const struct value *end)
{
	AUTO_FREE byte_array template = { 0 };
	const struct value *first = message + 1;
	size_t start = text->count;

	append_plain(&template, message);
	array_add(&template);
	if (first < end && fill_in(text, (const char *)template.items, first, end))
		return;
	text->count = start;
	append(text, (const char *)template.items);
	for (const struct value *value = first; value < end; value++) {
		append(text, value == first ? " % (" : ", ");
		if (value->passing == VALUE_BY_NAME) {
			append(text, value->name);
			append(text, "=");
		}
		append(text, value->text);
	}
	append(text, first < end ? ")" : "");
}

/* Cuts what has been added since `start` to MAX_PART, adds `after`, and returns the part's size. */
static uint32_t end_part(byte_array *text, size_t start, const char *after)
{
	size_t size = text->count - start < MAX_PART ? text->count - start : MAX_PART;

	text->count = start + size;
	append(text, after);
	return (uint32_t)size;
}

uint32_t logged_spell(byte_array *note, size_t size)
{
	AUTO(value_reader_free) struct value_reader reader = { 0 };
	byte_array text = { 0 };
	uint32_t sizes = IS_LOGGED;

	values_read(&reader, &(byte_array){ note->items, size, size }, "");
	while (reader.values.count < FIELD_ARGUMENTS)
		*array_add(&reader.values) = (struct value){ .text = "?" };

	const struct value *fields = reader.values.items;

	append_plain(&text, &fields[FIELD_LEVEL]);
	sizes |= end_part(&text, 0, " ");

	size_t start = text.count;

	append_plain(&text, &fields[FIELD_LOGGER]);
	sizes |= end_part(&text, start, ": ") << SIZE_BITS;
	append_message(&text, &fields[FIELD_MESSAGE], fields + reader.values.count);
	if (fields[FIELD_EXCEPTION].is_raised && *fields[FIELD_EXCEPTION].type) {
		append(&text, " (");
		start = text.count;
		append(&text, fields[FIELD_EXCEPTION].type);
		sizes |= end_part(&text, start, ")") << 2 * SIZE_BITS;
	}
	array_add(&text);
	free(note->items);
	*note = text;
	return sizes;
}

struct logged logged_split(const struct walk_event *mark)
{
	char *text = memory_string(mark->text), *end = text + strlen(text);
	char *logger = text + (mark->logged & MAX_PART) + strlen(" ");
	char *message = logger + (mark->logged >> SIZE_BITS & MAX_PART) + strlen(": ");
	size_t exception = mark->logged >> 2 * SIZE_BITS & MAX_PART;

	logger[-1] = message[-2] = '\0';
	if (!exception)
		return (struct logged){ text, logger, message, end };
	end[-1] = *(end - exception - strlen(" ()")) = '\0';
	return (struct logged){ text, logger, message, end - exception - 1 };
}
