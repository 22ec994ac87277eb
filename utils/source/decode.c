#include "utils/source/decode.h"

#include <iconv.h>
#include <stdint.h>
#include <string.h>

#include "utils/base/memory.h"
#include "utils/base/text_file.h"
#include "utils/format/prefix.h"

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_."

/* The most bytes of UTF-8 that a byte of any other encoding becomes. */
#define MAX_GROWTH 4

static char *unify_line_ends(const char *bytes)
{
	char *text = memory_string(bytes), *to = text;

	for (const char *at = bytes; *at; at++)
		if (*at != '\r' || at[1] != '\n')
			*to++ = (char)(*at == '\r' ? '\n' : *at);
	*to = '\0';
	return text;
}

/* The encoding that a comment on one of the first two lines names (PEP 263). Malloc'd, or NULL. */
static char *find_coding(const char *text)
{
	for (int line = 0; line < 2; line++) {
		const char *end = strchrnul(text, '\n');

		text += strspn(text, " \t\f");
		if (text < end && *text != '#')
			return NULL;
		while ((text = memmem(text, (size_t)(end - text), "coding", strlen("coding")))) {
			text += strlen("coding");
			if (*text != ':' && *text != '=')
				continue;
			text += 1 + strspn(text + 1, " \t");
			return memory_check(strndup(text, strspn(text, NAME_CHARACTERS)));
		}
		text = end + (*end != '\0');
	}
	return NULL;
}

/* NULL if iconv does not know the encoding, or the text is not in it. */
static char *convert(char *text, const char *coding)
{
	iconv_t converter = iconv_open("UTF-8", coding);

	if ((intptr_t)converter == -1)
		return NULL;

	size_t left = strlen(text), room = left * MAX_GROWTH;
	char *result = memory_zeroed(room + 1, 1), *to = result;

	if (iconv(converter, &text, &left, &to, &room) == (size_t)-1)
		memory_replace(&result, NULL);
	iconv_close(converter);
	return result;
}

/* Python takes latin-1 and euc_jp, which iconv knows as latin1 and eucjp. */
static char *drop_separators(char *name)
{
	char *to = name;

	for (const char *at = name; *at; at++)
		if (*at != '-' && *at != '_')
			*to++ = *at;
	*to = '\0';
	return name;
}

char *decode_source(const char *bytes, bool is_python)
{
	bool has_mark = text_starts_with(bytes, BYTE_ORDER_MARK);
	char *text = unify_line_ends(bytes + (has_mark ? strlen(BYTE_ORDER_MARK) : 0));
	AUTO_FREE char *coding = is_python && !has_mark ? find_coding(text) : NULL;
	char *converted = coding && *coding ? convert(text, coding) : NULL;

	if (coding && !converted && *drop_separators(coding))
		converted = convert(text, coding);
	if (converted)
		memory_replace(&text, converted);
	return text;
}
