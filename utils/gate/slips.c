#include "utils/gate/slips.h"

#include <ctype.h>

#include "utils/base/text.h"
#include "utils/format/name.h"

#define SEPARATORS ",;|"

/* The forms of ASCII that East Asian keyboards type. */
#define FULL_WIDTH_FIRST 0xff01u
#define FULL_WIDTH_LAST 0xff5eu

/* What word processors and web pages put in. The first row that has a character decides. */
static const struct {
	uint32_t first;
	uint32_t last;
	const char *plain;
} lookalikes[] = {
	{ '\t', '\r', " " },	 { 0x01, 0x1f, "" },	  { 0x7f, 0x9f, "" },
	{ 0xa0, 0xa0, " " },	 { 0xab, 0xab, "'" },	  { 0xad, 0xad, "" },
	{ 0xb4, 0xb4, "'" },	 { 0xbb, 0xbb, "'" },	  { 0x2000, 0x200a, " " },
	{ 0x200b, 0x200f, "" },	 { 0x2010, 0x2015, "-" }, { 0x2018, 0x201f, "'" },
	{ 0x2024, 0x2024, "." }, { 0x2026, 0x2026, "*" }, { 0x202a, 0x202e, "" },
	{ 0x2028, 0x202f, " " }, { 0x2032, 0x203a, "'" }, { 0x205f, 0x205f, " " },
	{ 0x2060, 0x206f, "" },	 { 0x2217, 0x2217, "*" }, { 0x3000, 0x3000, " " },
	{ 0x3001, 0x3001, "," }, { 0x3002, 0x3002, "." }, { 0x300c, 0x300f, "'" },
	{ 0xfe00, 0xfe0f, "" },	 { 0xfeff, 0xfeff, "" },  { 0xfffd, 0xfffd, "*" },
};

/* Names are shown without these. */
static const char *const unshown_modules[] = { NAME_BUILTINS_MODULE ".", NAME_MAIN_MODULE "." };

static char *put_plain(char *to, uint32_t character, const char *bytes, size_t length)
{
	if (character >= FULL_WIDTH_FIRST && character <= FULL_WIDTH_LAST) {
		*to = (char)(character - FULL_WIDTH_FIRST + '!');
		return to + 1;
	}
	for (size_t i = 0; i < COUNT_OF(lookalikes); i++)
		if (character >= lookalikes[i].first && character <= lookalikes[i].last)
			return stpcpy(to, lookalikes[i].plain);
	return mempcpy(to, bytes, length);
}

/* Malloc'd. */
static char *make_plain(const char *text)
{
	char *plain = memory_zeroed(strlen(text) + 1, 1), *to = plain;

	for (size_t length; *text; text += length) {
		uint32_t character;

		length = text_decode(text, &character);
		to = length ? put_plain(to, character, text, length) : mempcpy(to, text, ++length);
	}
	return plain;
}

/* Whether the punctuation at `at` may be the name of a C++ operator. */
static bool follows_operator(const char *text, const char *at)
{
	size_t length = strlen("operator");

	return (size_t)(at - text) >= length && strncmp(at - length, "operator", length) == 0;
}

/* Where the arguments begin, if the text is written as a call; else NULL. */
static char *find_arguments(char *text, size_t length)
{
	char *open = strchr(text, '(');

	if (open && follows_operator(text, open))
		open = strchr(open + 1, '(');
	return open && text[length - 1] == ')' && open > text + strspn(text, "*") && open[-1] != ' '
		       ? open
		       : NULL;
}

/* Takes off what surrounds a name in code and in prose. */
static char *trim(char *text)
{
	for (size_t length; (length = strlen(text));) {
		char *last = text + length - 1, *arguments = find_arguments(text, length);
		const char *brackets = strchr("([{", *text);

		if (strchr(" '\"`.,;:@^", *text))
			text++;
		else if (strchr(" '\"`.,;:$", *last) &&
			 !(*last == ',' && follows_operator(text, last)))
			*last = '\0';
		else if (arguments)
			*arguments = '\0';
		else if (brackets && length > 1 && *last == (*text == '(' ? ')' : *text + 2))
			*last = *text++ = '\0';
		else
			break;
	}
	for (size_t i = 0; i < COUNT_OF(unshown_modules); i++)
		if (strncmp(text, unshown_modules[i], strlen(unshown_modules[i])) == 0)
			text += strlen(unshown_modules[i]);
	return text;
}

/* Cuts off a comment that no space precedes, and a scope that is inside the pattern's quotes. */
static void cut_rest_of_rule(char *text)
{
	char *comment = strchr(text, '#');

	if (comment && !isdigit((unsigned char)comment[1]))
		*comment = '\0';

	char *scope = strstr(text, " under ");

	if (scope)
		*scope = '\0';
}

struct mending {
	const char *pattern;
	struct intern *strings;
	string_array *meant;
};

static void add(const struct mending *mending, const char *text)
{
	if (*text && strcmp(text, mending->pattern) != 0)
		*array_add(mending->meant) = intern_string(mending->strings, text);
}

/* Adds each name of a list such as a,b or time.{sleep,time}. False if the text is not one. */
static bool add_list(const struct mending *mending, const char *text)
{
	AUTO_FREE char *copy = memory_string(text);
	AUTO_FREE string_array items = { 0 };
	char *first = strpbrk(copy, SEPARATORS), *open = strpbrk(copy, "{(");
	char *close = open ? strpbrk(open, "})") : NULL, *rest = copy;
	const char *before = "", *after = "";

	/* Templates and the ids of parametrised tests have commas of their own. */
	if (!first || follows_operator(copy, first) || strpbrk(copy, "<["))
		return false;
	if (close && open < first && first < close) {
		*open = *close = '\0';
		before = copy;
		rest = open + 1;
		after = close + 1;
	}
	while (rest) {
		*array_add(&items) = trim(strsep(&rest, SEPARATORS));
		if (strchr(*array_last(&items), ' '))
			return false;
	}
	array_for_each(item, &items) {
		AUTO_FREE char *whole = memory_format("%s%s%s", before, *item, after);

		add(mending, whole);
	}
	return true;
}

void slips_mend(const char *pattern, struct intern *strings, string_array *meant)
{
	const struct mending mending = { pattern, strings, meant };

	/* Whoever escapes a character means the name as it is written. */
	if (strchr(pattern, '\\'))
		return;

	AUTO_FREE char *plain = make_plain(pattern);

	cut_rest_of_rule(plain);
	if (!add_list(&mending, plain) || strchr(plain, '('))
		add(&mending, trim(plain));
}
