/*
 * The JSON writer. It streams, and it places the commas, closes the brackets and escapes the text.
 *
 * Each function that writes a value takes a `key`: the member's name in an object, or else "". A
 * key is not escaped, so a name from a trace goes through json_pair(). A key may start with a
 * newline and an indent, which put the value on a new line: JSON_LINE "name", or JSON_ROW alone.
 */
#pragma once

#include "utils/base/output.h"

#define JSON_LINE "\n "
#define JSON_ROW "\n  "

/* For what runs at every event of a trace. The compiler can then do the work on a constant key. */
#define JSON_INLINE static inline __attribute__((always_inline))

/* Starts zeroed but for `out` and the two options. */
struct json {
	struct output *out;
	bool is_compact;	    /* no space follows a comma or a colon */
	bool spells_last_backslash; /* a backslash that ends a string is written as \u005c */
	bool needs_comma;
	uint8_t depth;
	char closers[12]; /* the bracket that ends each open object or array */
};

/* Writes what precedes a value, and returns room for the value's first `size` bytes. */
JSON_INLINE char *json_begin(struct json *json, const char *key, size_t size)
{
	size_t blanks = *key == '\n' ? strspn(key, "\n ") : 0, length = strlen(key + blanks);
	size_t gap = !json->is_compact, comma = json->needs_comma ? 1 + (blanks ? 0 : gap) : 0;
	size_t before = comma + blanks + (length ? length + 3 + gap : 0);

	/* The two spare bytes let each separator be copied whole, and then be overwritten. */
	char *start = output_claim(json->out, before + size + 2);

	output_unclaim(json->out, 2);
	json->needs_comma = true;

	char *at = mempcpy((char *)mempcpy(start, ", ", 2) - 2 + comma, key, blanks);

	if (length)
		mempcpy(mempcpy(mempcpy(at, "\"", 1), key + blanks, length), "\": ", 3);
	return start + before;
}

/* Opens an object with '{', or an array with '['. */
JSON_INLINE void json_open(struct json *json, const char *key, char bracket)
{
	*json_begin(json, key, 1) = bracket;
	json->closers[json->depth++] = bracket == '[' ? ']' : '}';
	json->needs_comma = false;
}

/* Closes the innermost object or array. */
JSON_INLINE void json_close(struct json *json)
{
	*output_claim(json->out, 1) = json->closers[--json->depth];
	json->needs_comma = true;
}

JSON_INLINE void json_number(struct json *json, const char *key, uint64_t number)
{
	char *at = json_begin(json, key, OUTPUT_MAX_DIGITS);

	output_unclaim(json->out, (size_t)(at + OUTPUT_MAX_DIGITS - output_put_number(at, number)));
}

/* A short string of xtrace's own, which needs no escaping. */
JSON_INLINE void json_word(struct json *json, const char *key, const char *word)
{
	char *at = json_begin(json, key, strlen(word) + 2);

	*(char *)mempcpy(mempcpy(at, "\"", 1), word, strlen(word)) = '"';
}

/* A number with a sign or a fraction, from a format and arguments as for printf(). */
#define json_format(json, key, ...)                                                                \
	(json_begin((json), (key), 0), output_format((json)->out, __VA_ARGS__))

/* Any bytes at all, or null for NULL. */
void json_string(struct json *json, const char *key, const char *text);
void json_strings(struct json *json, const char *key, const char *const *texts, size_t count);

/* A member whose name and value are both any bytes at all. */
void json_pair(struct json *json, const char *name, const char *text);

/* A number, or null if it is not known. */
void json_number_if(struct json *json, const char *key, bool is_known, uint64_t number);
void json_bool(struct json *json, const char *key, bool value);

/* Closes everything that is open, and ends the line. Another document may follow. */
void json_finish(struct json *json);

/*
 * A copy of members that many events share, which saves formatting and escaping them each time. It
 * starts zeroed. Every use must be at the same depth, and after another member:
 *
 *	if (!json_repeat(json, memo)) {
 *		json_string(json, "name", name);
 *		json_remember(json, memo);
 *	}
 */
struct json_memo {
	byte_array text; /* set its count to 0 to forget the copy */
	uint64_t start;	 /* the offset in the output at which the members began */
	struct json after;
};

JSON_INLINE bool json_repeat(struct json *json, struct json_memo *memo)
{
	if (!memo->text.count) {
		memo->start = json->out->flushed + json->out->used;
		return false;
	}
	output_bytes(json->out, (const char *)memo->text.items, memo->text.count);
	*json = memo->after;
	return true;
}

void json_remember(const struct json *json, struct json_memo *memo);

/* Frees a malloc'd array of them. */
void json_free_memos(struct json_memo *memos, size_t count);
