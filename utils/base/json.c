#include "utils/base/json.h"

void json_string(struct json *json, const char *key, const char *text)
{
	char *value = text ? text_escape(text, TEXT_JSON) : memory_string("null");
	size_t length = strlen(value);
	bool is_spelt = json->spells_last_backslash && value[length - 2] == '\\';

	json_begin(json, key, 0);
	output_bytes(json->out, value, is_spelt ? length - 2 : length);
	if (is_spelt)
		output_string(json->out, "u005c\"");
	free(value);
}

void json_strings(struct json *json, const char *key, const char *const *texts, size_t count)
{
	json_open(json, key, '[');
	for (size_t i = 0; i < count; i++)
		json_string(json, "", texts[i]);
	json_close(json);
}

void json_pair(struct json *json, const char *name, const char *text)
{
	json_string(json, "", name);
	output_string(json->out, json->is_compact ? ":" : ": ");
	json->needs_comma = false;
	json_string(json, "", text);
}

void json_number_if(struct json *json, const char *key, bool is_known, uint64_t number)
{
	if (is_known)
		json_number(json, key, number);
	else
		json_string(json, key, NULL);
}

void json_bool(struct json *json, const char *key, bool value)
{
	json_begin(json, key, 0);
	output_string(json->out, value ? "true" : "false");
}

void json_finish(struct json *json)
{
	while (json->depth)
		json_close(json);
	output_string(json->out, "\n");
	json->needs_comma = false;
}

/* The copy comes from the output's buffer. If part has been flushed, a later use makes the copy. */
void json_remember(const struct json *json, struct json_memo *memo)
{
	const struct output *out = json->out;
	size_t offset = memo->start - out->flushed;

	if (memo->start >= out->flushed)
		array_append(&memo->text, out->buffer + offset, out->used - offset);
	memo->after = *json;
}

void json_free_memos(struct json_memo *memos, size_t count)
{
	for (size_t i = 0; i < count; i++)
		free(memos[i].text.items);
	free(memos);
}
