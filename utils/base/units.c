#include "utils/base/units.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "utils/base/array.h"

#define SECOND UINT64_C(1000000000)

static const struct {
	const char *name;
	uint64_t nanoseconds;
} time_units[] = {
	{ "ns", 1 },	 { "us", 1000 },       { "ms", 1000000 },
	{ "s", SECOND }, { "m", 60 * SECOND }, { "h", 3600 * SECOND },
};

bool units_parse_time(const char *text, size_t length, uint64_t *nanoseconds)
{
	const char *end = text + length;
	unsigned __int128 value = 0, scale = 1;
	bool fraction = false;
	int digits = 0;

	for (; text < end && (isdigit((unsigned char)*text) || (*text == '.' && !fraction));
	     text++) {
		if (*text == '.') {
			fraction = true;
			continue;
		}
		if (++digits > 20)
			return false;
		value = value * 10 + (unsigned)(*text - '0');
		scale *= fraction ? 10 : 1;
	}
	*nanoseconds = 0;
	for (size_t i = 0; digits && i < COUNT_OF(time_units); i++) {
		const char *name = time_units[i].name;

		if (strlen(name) != (size_t)(end - text) || memcmp(name, text, strlen(name)) != 0)
			continue;
		value = value * time_units[i].nanoseconds / scale;
		*nanoseconds = (uint64_t)value;
		return value < UINT64_MAX;
	}
	return digits && value == 0 && text == end;
}

void units_format_time(char *text, uint64_t nanoseconds)
{
	uint64_t thousandths = nanoseconds;
	const char *unit = "us";

	if (nanoseconds >= 10000 * SECOND) {
		thousandths = nanoseconds / (3600 * SECOND / 1000);
		unit = " h";
	} else if (nanoseconds >= SECOND) {
		thousandths = nanoseconds / 1000000;
		unit = " s";
	} else if (nanoseconds >= 1000000) {
		thousandths = nanoseconds / 1000;
		unit = "ms";
	}

	uint32_t rest = thousandths > 9999999 ? 9999999 : (uint32_t)thousandths;

	memset(text, ' ', UNITS_TIME_WIDTH);
	text[9] = unit[0];
	text[10] = unit[1];
	for (int at = 7; at > 4; at--, rest /= 10)
		text[at] = (char)('0' + rest % 10);
	text[4] = '.';
	for (int at = 3; at == 3 || rest; at--, rest /= 10)
		text[at] = (char)('0' + rest % 10);
}

void units_mark_rough(char *text)
{
	size_t blanks = 0;

	while (text[blanks] == ' ')
		blanks++;

	/* The last decimal makes room. */
	if (!blanks)
		memmove(text + 1, text, strlen("9999.99"));
	text[blanks ? blanks - 1 : 0] = *UNITS_ROUGH;
}

struct units_text units_time(uint64_t nanoseconds)
{
	char padded[UNITS_TIME_WIDTH + 1] = "";
	struct units_text result;

	units_format_time(padded, nanoseconds);
	padded[8] = '\0';
	snprintf(result.text, sizeof(result.text), "%s %s", padded + strspn(padded, " "),
		 padded + 9 + (padded[9] == ' '));
	return result;
}

struct units_text units_size(uint64_t bytes)
{
	static const char *const names[] = { "kB", "MB", "GB", "TB" };
	struct units_text result;
	double value = (double)bytes / 1000;
	size_t unit = 0;

	for (; value >= 1000 && unit + 1 < COUNT_OF(names); unit++)
		value /= 1000;
	snprintf(result.text, sizeof(result.text), "%.1f %s", value, names[unit]);
	return result;
}

struct units_text units_bytes(uint64_t bytes)
{
	struct units_text result = units_size(bytes);

	if (bytes < 1000)
		snprintf(result.text, sizeof(result.text), "%u B", (unsigned)bytes);
	return result;
}

bool units_parse_size(const char *text, uint64_t *bytes)
{
	static const char prefixes[] = "kmgt";
	size_t length = strspn(text, "0123456789.");
	const char *unit = text + length, *prefix = *unit ? strchr(prefixes, *unit | ' ') : NULL;
	const char *rest = prefix ? unit + 1 : unit;
	bool is_binary = prefix && strcasecmp(rest, "iB") == 0;
	char *end;
	double size = strtod(text, &end);

	for (const char *at = prefixes; prefix && at <= prefix; at++)
		size *= is_binary ? 1024 : 1000;
	if (!length || end != unit || size >= 0x1p63 ||
	    (*rest && !is_binary && strcasecmp(rest, "B") != 0))
		return false;
	*bytes = (uint64_t)size;
	return true;
}
