#include "utils/stacks/objects.h"

#include <sys/param.h>

#include "utils/format/utf8.h"

#define WORD sizeof(uint64_t)

#define MAX_BASES 32
#define MAX_CHARACTERS 4096
#define MAX_ITEMS (1u << 22)

#define DIGIT_BITS 30

/* Before 3.11, in a dict's keys. */
#define OLD_KEYS_SIZE 8
#define OLD_KEYS_COUNT 32
#define OLD_KEYS_INDEXES 40

struct type_name object_name_of_type(const struct cpython *python, uint64_t type)
{
	struct type_name name = { "" };

	target_read(python->target, object_field(python, type, TYPE_NAME), name.text,
		    sizeof(name.text) - 1);
	return name;
}

bool object_is(const struct cpython *python, uint64_t object, const char *type_name)
{
	return strcmp(object_name_of_type(python, object_type(python, object)).text, type_name) ==
	       0;
}

uint64_t object_base(const struct cpython *python, uint64_t object, const char *type_name)
{
	uint64_t type = object_type(python, object);

	for (int i = 0; type && i < MAX_BASES; i++, type = object_field(python, type, TYPE_BASE))
		if (strcmp(object_name_of_type(python, type).text, type_name) == 0)
			return type;
	return 0;
}

const char *object_text(const struct cpython *python, uint64_t object)
{
	const struct python_layout *layout = &python->layout;
	uint64_t state = object_field(python, object, TEXT_STATE) >> layout->text_kind_bit;
	size_t width = state & 7, length = MIN(object_field(python, object, 0), MAX_CHARACTERS);
	bool is_compact = state & 8, is_ascii = state & 16;
	uint64_t data =
		object + (is_compact && is_ascii ? layout->ascii_size : layout->compact_size);
	char text[UTF8_MAX_SIZE * MAX_CHARACTERS + 1], *at = text;

	if (!object_has(python, object, TYPE_IS_TEXT) || !width || width > sizeof(uint32_t))
		return NULL;
	if (!is_compact)
		data = target_word(python->target, data);
	for (size_t i = 0; i < length; i++) {
		uint32_t character = 0;

		if (!target_read(python->target, data + i * width, &character, width))
			return NULL;
		at = utf8_encode(at, character);
	}
	*at = '\0';
	return intern_string(&python->stacks->strings, text);
}

uint64_t object_number(const struct cpython *python, uint64_t object)
{
	/* From 3.12, three bits of flags lie below the count of digits. */
	uint64_t count =
		object_field(python, object, 0) >> (python->layout.version >= PY(3, 12) ? 3 : 0);
	uint64_t digits = object + python->layout.object_size + WORD, number = 0;

	if (!object_has(python, object, TYPE_IS_INT) || count > 3)
		return 0;
	while (count--)
		number = number << DIGIT_BITS |
			 target_get(python->target, uint32_t, digits + count * sizeof(uint32_t));
	return number;
}

/* Where the keys and the values of a dict are, each at even steps. */
struct entries {
	uint64_t keys, key_step;
	uint64_t values, value_step;
	uint64_t count;
};

/* An entry is a key and a value, in most dicts after a hash. `values` is 0 unless they are apart.
 */
static struct entries entries_of(const struct cpython *python, uint64_t keys, uint64_t values)
{
	struct target *target = python->target;
	uint64_t first, count, step = 3 * WORD;

	if (python->layout.version < PY(3, 11)) {
		uint64_t size = target_word(target, keys + OLD_KEYS_SIZE);

		first = keys + OLD_KEYS_INDEXES +
			size * (size <= 0xff	 ? 1
				: size <= 0xffff ? 2
						 : 4);
		count = target_word(target, keys + OLD_KEYS_COUNT);
	} else {
		first = keys + KEYS_INDEXES +
			((uint64_t)1 << target_get(target, uint8_t, keys + KEYS_INDEX_BITS) % 64);
		count = target_word(target, keys + KEYS_COUNT);
		step -= target_get(target, uint8_t, keys + KEYS_KIND) ? WORD : 0;
	}
	if (values && python->layout.version >= PY(3, 13))
		values += VALUES_ITEMS;
	return (struct entries){
		.keys = first + step - 2 * WORD,
		.key_step = step,
		.values = values ? values : first + step - WORD,
		.value_step = values ? WORD : step,
		.count = count <= MAX_ITEMS ? count : 0,
	};
}

static struct entries entries_of_dict(const struct cpython *python, uint64_t dict)
{
	if (!object_has(python, dict, TYPE_IS_DICT))
		return (struct entries){ 0 };
	return entries_of(python, object_field(python, dict, DICT_KEYS),
			  object_field(python, dict, DICT_VALUES));
}

void object_items(const struct cpython *python, uint64_t object, address_array *items)
{
	struct entries entries = entries_of_dict(python, object);

	if (object_has(python, object, TYPE_IS_LIST))
		entries = (struct entries){ .values = object_field(python, object, LIST_ITEMS),
					    .value_step = WORD,
					    .count = object_field(python, object, 0) };
	else if (object_is(python, object, "set"))
		entries = (struct entries){ .values = object_field(python, object, SET_TABLE),
					    .value_step = 2 * WORD,
					    .count = object_field(python, object, SET_MASK) + 1 };
	for (uint64_t i = 0, item;
	     i < entries.count && items->count < MAX_ITEMS &&
	     target_read(python->target, entries.values + i * entries.value_step, &item, WORD);
	     i++)
		if (item)
			*array_add(items) = item;
}

static uint64_t find_entry(const struct cpython *python, struct entries entries, const char *name)
{
	for (uint64_t i = 0, key;
	     i < entries.count &&
	     target_read(python->target, entries.keys + i * entries.key_step, &key, WORD);
	     i++) {
		const char *text = object_field(python, key, 0) == strlen(name)
					   ? object_text(python, key)
					   : NULL;

		if (text && strcmp(text, name) == 0)
			return target_word(python->target, entries.values + i * entries.value_step);
	}
	return 0;
}

uint64_t object_lookup(const struct cpython *python, uint64_t dict, const char *key)
{
	return find_entry(python, entries_of_dict(python, dict), key);
}

/* From 3.11, most instances have no dict, but values whose keys are in their type. Or 0. */
static uint64_t values_of(const struct cpython *python, uint64_t object, uint64_t dict_slot)
{
	if (python->layout.version == PY(3, 11))
		return target_word(python->target, dict_slot - WORD);
	if (python->layout.version == PY(3, 12)) {
		uint64_t tagged = target_word(python->target, dict_slot);

		return tagged & 1 ? tagged + 1 : 0;
	}

	uint64_t values =
		object + object_field(python, object_type(python, object), TYPE_BASICSIZE);

	return object_has(python, object, TYPE_HAS_INLINE_VALUES) &&
			       target_get(python->target, uint8_t, values + VALUES_ARE_VALID)
		       ? values
		       : 0;
}

uint64_t object_attribute(const struct cpython *python, uint64_t object, const char *name)
{
	const struct python_layout *layout = &python->layout;
	uint64_t type = object_type(python, object);
	bool is_managed =
		layout->type_cached_keys && object_has(python, object, TYPE_HAS_MANAGED_DICT);
	uint64_t slot = object + (is_managed ? (uint64_t)MANAGED_DICT(layout->free_threaded)
					     : object_field(python, type, TYPE_DICTOFFSET));
	uint64_t values = is_managed ? values_of(python, object, slot) : 0;

	if (!values)
		return object_lookup(python, target_word(python->target, slot), name);

	uint64_t keys = target_word(python->target, type + layout->type_cached_keys);

	return find_entry(python, entries_of(python, keys, values), name);
}
