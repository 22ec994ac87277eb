#include "utils/trace/values.h"

#include <inttypes.h>
#include <limits.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/param.h>

#include "utils/format/varint.h"

struct span {
	const char *bytes;
	int size;
};

/* Strings are kept by offset until all are read, as their array moves. */
struct decoder {
	const uint8_t *at;
	const uint8_t *end;
	byte_array *strings;
	byte_array *item_types;
	byte_array *item_forms;

	/* Of the value that is being decoded. */
	struct span type;
	struct span detail;
	int dimensions;
	struct span raw;
	uint64_t cut_at;
	bool is_cut;
};

/* What comes before a value's fields. */
struct head {
	enum value_tag tag;
	struct span own_type;
	struct span keyword;
	enum value_passing passing; /* VALUE_BY_POSITION unless the head says otherwise */
};

void values_free(struct values *values)
{
	if (!values)
		return;
	free(values->arguments.items);
	free(values->result.items);
	free(values->backtrace.items);
	free(values);
}

void value_reader_free(struct value_reader *reader)
{
	free(reader->values.items);
	free(reader->strings.items);
	free(reader->item_types.items);
	free(reader->item_forms.items);
}

static uint64_t take_number(struct decoder *decoder)
{
	uint64_t number;

	varint_take(&decoder->at, decoder->end, &number);
	return number;
}

static struct span take_bytes(struct decoder *decoder, uint64_t size)
{
	struct span span = { (const char *)decoder->at,
			     (int)MIN(size, (uint64_t)(decoder->end - decoder->at)) };

	decoder->at += span.size;
	return span;
}

static struct span take_text(struct decoder *decoder)
{
	return take_bytes(decoder, take_number(decoder));
}

static double widen_half(unsigned bits)
{
	int exponent = (int)(bits >> 10 & 0x1f), fraction = (int)(bits & 0x3ff);
	double size = exponent == 0x1f ? (fraction ? NAN : INFINITY)
		      : exponent       ? ldexp(0x400 + fraction, exponent - 25)
				       : ldexp(fraction, -24);

	return bits & 0x8000 ? -size : size;
}

/* What the text is, as a floating-point number of so many bytes. */
static double read_back(const char *text, size_t size)
{
	double number = size == sizeof(float) ? strtof(text, NULL) : strtod(text, NULL);

	if (size != sizeof(uint16_t))
		return number;

	int last_place = MAX(ilogb(number), -14) - 10;

	return ldexp(rint(ldexp(number, -last_place)), last_place);
}

static double take_double(struct decoder *decoder, size_t size)
{
	struct span span = take_bytes(decoder, size);
	union {
		double wide;
		float narrow;
		uint16_t half;
	} number = { 0 };

	memcpy(&number, span.bytes, (size_t)span.size);
	if (size == sizeof(number.half))
		return widen_half(number.half);
	return size == sizeof(float) ? number.narrow : number.wide;
}

__attribute__((format(printf, 2, 3))) static void put(struct decoder *decoder, const char *format,
						      ...)
{
	char text[256];
	va_list arguments;

	va_start(arguments, format);

	int length = vsnprintf(text, sizeof(text), format, arguments);

	va_end(arguments);
	array_append(decoder->strings, text, MIN((size_t)MAX(length, 0), sizeof(text) - 1));
}

/* The shortest that reads back the same, as Python writes it. */
static void put_float(struct decoder *decoder, size_t size, double number, const char *whole)
{
	char text[40];
	int digits = 0;

	if (!isfinite(number)) {
		put(decoder, "%s", isnan(number) ? "nan" : number < 0 ? "-inf" : "inf");
		return;
	}
	do
		snprintf(text, sizeof(text), "%.*e", digits, number);
	while (read_back(text, size) != number && ++digits < 17);

	int exponent = (int)strtol(strchr(text, 'e') + 1, NULL, 10);

	if (exponent < -4 || exponent >= 16)
		put(decoder, "%s", text);
	else
		put(decoder, "%.*f%s", MAX(digits - exponent, 0), strtod(text, NULL),
		    digits > exponent ? "" : whole);
}

static void put_complex(struct decoder *decoder, size_t size)
{
	double real = take_double(decoder, size), imaginary = take_double(decoder, size);

	put(decoder, "(");
	put_float(decoder, size, real, "");
	put(decoder, "%s", signbit(imaginary) && !isnan(imaginary) ? "" : "+");
	put_float(decoder, size, imaginary, "");
	put(decoder, "j)");
}

static void put_big(struct decoder *decoder, struct span span)
{
	uint8_t bytes[VALUE_MAX_BIG];
	char digits[3 * VALUE_MAX_BIG + 1], *at = digits + sizeof(digits) - 1;
	size_t size = MIN((size_t)span.size, sizeof(bytes));
	bool is_negative = size && (int8_t)span.bytes[size - 1] < 0;

	for (size_t i = 0, carry = is_negative; i < size; i++, carry >>= 8) {
		carry += (uint8_t)(is_negative ? ~span.bytes[i] : span.bytes[i]);
		bytes[i] = (uint8_t)carry;
	}
	*at = '\0';
	do {
		unsigned rest = 0;

		for (size_t i = size; i--; rest %= 10) {
			rest = rest << 8 | bytes[i];
			bytes[i] = (uint8_t)(rest / 10);
		}
		*--at = (char)('0' + rest);
		while (size && !bytes[size - 1])
			size--;
	} while (size);
	put(decoder, "%s%s", is_negative ? "-" : "", at);
}

/* With `is_text`, bytes above 127 are UTF-8. */
static void put_quoted(struct decoder *decoder, struct span span, char quote, bool is_text)
{
	static const char special[] = "\n\r\t\\", letters[] = "nrt\\";

	*array_add(decoder->strings) = (uint8_t)quote;
	for (int i = 0; i < span.size; i++) {
		uint8_t byte = (uint8_t)span.bytes[i];
		const char *known = byte ? strchr(special, byte) : NULL;

		if (known || byte == (uint8_t)quote)
			put(decoder, "\\%c", known ? letters[known - special] : quote);
		else if (byte < ' ' || byte == 0x7f || (byte > 0x7f && !is_text))
			put(decoder, "\\x%02x", byte);
		else
			*array_add(decoder->strings) = byte;
	}
	*array_add(decoder->strings) = (uint8_t)quote;
}

static void put_string(struct decoder *decoder, bool is_text)
{
	uint64_t length = take_number(decoder);
	struct span span = decoder->raw = take_text(decoder);

	put(decoder, "%s", is_text ? "" : "b");
	put_quoted(decoder, span, '\'', is_text);
	if (length > decoder->cut_at || (length && !span.size)) {
		put(decoder, "...(len=%" PRIu64 ")", length);
		decoder->is_cut = true;
	}
}

static void put_array(struct decoder *decoder, enum value_tag tag)
{
	struct span type = decoder->type = take_text(decoder);
	struct span dtype = decoder->detail = take_text(decoder);
	uint64_t count = take_number(decoder);

	decoder->dimensions = (int)MIN(count, INT_MAX);
	if (tag == VALUE_ARRAY_TYPE) {
		put(decoder, "<%.*s>", type.size, type.bytes);
		return;
	}
	put(decoder, "%.*s(", type.size, type.bytes);
	put(decoder, "%.*s%sshape=(", dtype.size, dtype.bytes, dtype.size ? ", " : "");
	for (uint64_t i = 0; i < count && decoder->at < decoder->end; i++)
		put(decoder, "%s%" PRIu64, i ? ", " : "", take_number(decoder));
	put(decoder, "%s))", count == 1 ? "," : "");
}

static void put_named(struct decoder *decoder, enum value_tag tag)
{
	struct span name = take_text(decoder);

	if (tag == VALUE_TYPE)
		put(decoder, "<class %.*s>", name.size, name.bytes);
	else if (tag == VALUE_DTYPE)
		put(decoder, "dtype(%.*s)", name.size, name.bytes);
	else if (tag == VALUE_OBJECT)
		put(decoder, "<%.*s>", name.size, name.bytes);
	else if (tag == VALUE_RAISED)
		put(decoder, "raised %.*s", name.size, name.bytes);
	else
		put(decoder, "%.*s(len=%" PRIu64 ")", name.size, name.bytes, take_number(decoder));
	*(tag == VALUE_TYPE || tag == VALUE_DTYPE ? &decoder->detail : &decoder->type) = name;
}

static void put_native(struct decoder *decoder, enum value_tag tag)
{
	uint64_t number = take_number(decoder);

	if (tag == VALUE_UNSIGNED) {
		put(decoder, "%" PRIu64, number);
	} else if (tag == VALUE_CHAR) {
		put_quoted(decoder, (struct span){ &(char){ (char)number }, 1 }, '\'', false);
	} else if (tag == VALUE_C_STRING) {
		put_quoted(decoder, take_text(decoder), '"', true);
		put(decoder, "%s", number ? "..." : "");
		decoder->is_cut |= number != 0;
	} else {
		put(decoder, tag == VALUE_BAD ? "<bad pointer %#" PRIx64 ">" : "0x%" PRIx64,
		    number);
	}
}

static void put_plain(struct decoder *decoder, enum value_tag tag)
{
	static const char *const words[] = { "?", "None", "False", "True" };

	if (tag <= VALUE_TRUE) {
		put(decoder, "%s", words[tag]);
	} else if (tag == VALUE_INT) {
		put(decoder, "%" PRId64, (int64_t)varint_unzigzag(take_number(decoder)));
	} else if (tag == VALUE_BIG_INT) {
		put_big(decoder, take_text(decoder));
	} else if (tag == VALUE_FLOAT || tag == VALUE_FLOAT32 || tag == VALUE_FLOAT16) {
		size_t size = tag == VALUE_FLOAT ? 8 : tag == VALUE_FLOAT32 ? 4 : 2;

		put_float(decoder, size, take_double(decoder, size), ".0");
	} else if (tag == VALUE_COMPLEX || tag == VALUE_COMPLEX64) {
		put_complex(decoder, tag == VALUE_COMPLEX ? 8 : 4);
	} else if (tag == VALUE_STR || tag == VALUE_BYTES) {
		put_string(decoder, tag == VALUE_STR);
	} else if (tag == VALUE_ARRAY || tag == VALUE_ARRAY_TYPE) {
		put_array(decoder, tag);
	} else if (tag == VALUE_OTHER_DTYPE) {
		struct span type = take_text(decoder);

		put_named(decoder, VALUE_DTYPE);
		decoder->type = type;
	} else if (tag <= VALUE_RAISED) {
		put_named(decoder, tag);
	} else if (tag == VALUE_WORD) {
		decoder->type = take_text(decoder);

		struct span word = take_text(decoder);

		put(decoder, "%.*s", word.size, word.bytes);
	} else if (tag >= VALUE_UNSIGNED && tag <= VALUE_BAD) {
		put_native(decoder, tag);
	} else {
		/* Also for a tag from a later xtrace, whose size is not known. */
		put(decoder, "...");
		decoder->at = decoder->end;
	}
}

static struct span type_of(enum value_tag tag)
{
	static const char *const types[VALUE_BAD + 1] = {
		[VALUE_NONE] = "NoneType",     [VALUE_FALSE] = "bool",
		[VALUE_TRUE] = "bool",	       [VALUE_INT] = "int",
		[VALUE_BIG_INT] = "int",       [VALUE_FLOAT] = "float",
		[VALUE_FLOAT32] = "float",     [VALUE_COMPLEX] = "complex",
		[VALUE_STR] = "str",	       [VALUE_BYTES] = "bytes",
		[VALUE_TYPE] = "type",	       [VALUE_DTYPE] = "numpy.dtype",
		[VALUE_UNSIGNED] = "unsigned", [VALUE_HEX] = "void *",
		[VALUE_CHAR] = "char",	       [VALUE_C_STRING] = "char *",
		[VALUE_BAD] = "char *",
	};
	const char *type = tag <= VALUE_BAD && types[tag] ? types[tag] : "";

	return (struct span){ type, (int)strlen(type) };
}

static const char *keep(struct decoder *decoder, struct span span)
{
	size_t offset = decoder->strings->count;

	array_append(decoder->strings, span.bytes, (size_t)span.size);
	array_add(decoder->strings);
	return (const char *)offset;
}

static struct head take_head(struct decoder *decoder)
{
	struct head head = { VALUE_UNKNOWN, { "", 0 }, { "self", 4 }, VALUE_BY_POSITION };

	decoder->cut_at = VALUE_MAX_TEXT;
	while (decoder->at < decoder->end && (head.tag = *decoder->at++) >= VALUE_OF_TYPE &&
	       head.tag <= VALUE_CUT_AT) {
		if (head.tag == VALUE_OF_TYPE) {
			head.own_type = take_text(decoder);
		} else if (head.tag == VALUE_CUT_AT) {
			decoder->cut_at = take_number(decoder);
		} else if (head.tag == VALUE_KEYWORD) {
			head.passing = VALUE_BY_NAME;
			head.keyword = take_text(decoder);
		} else {
			head.passing = VALUE_AS_SELF;
		}
	}
	return head;
}

static void forget_detail(struct decoder *decoder)
{
	decoder->detail = (struct span){ "", 0 };
	decoder->dimensions = -1;
}

/* Appends the value's type with its detail, as in struct value. */
static void append_form(const struct decoder *decoder, byte_array *text)
{
	char dimensions[16];

	array_append(text, decoder->type.bytes, (size_t)decoder->type.size);
	if (!decoder->detail.size)
		return;
	array_append(text, "<", 1);
	array_append(text, decoder->detail.bytes, (size_t)decoder->detail.size);
	if (decoder->dimensions >= 0)
		array_append(text, dimensions,
			     (size_t)snprintf(dimensions, sizeof(dimensions), ", %dd",
					      decoder->dimensions));
	array_append(text, ">", 1);
}

/* Writes any value but a sequence with items, and leaves its type in the decoder. */
static void put_flat(struct decoder *decoder, const struct head *head)
{
	struct span own_type = head->own_type;

	decoder->type = type_of(head->tag);
	forget_detail(decoder);
	if (own_type.size)
		put(decoder, "%.*s(", own_type.size, own_type.bytes);
	put_plain(decoder, head->tag);
	if (own_type.size) {
		put(decoder, ")");
		decoder->type = own_type;
	}
}

static void put_items(struct decoder *decoder, bool is_list)
{
	uint64_t count = take_number(decoder);

	put(decoder, is_list ? "[" : "(");
	for (uint64_t i = 0; i < count && decoder->at < decoder->end; i++) {
		struct head head = take_head(decoder);

		array_append(decoder->strings, ", ", i ? 2 : 0);
		put_flat(decoder, &head);
		array_append(decoder->item_types, decoder->type.bytes, (size_t)decoder->type.size);
		array_append(decoder->item_types, "\n", decoder->type.size > 0);
		array_append(decoder->item_forms, ", ", i ? 2 : 0);
		append_form(decoder, decoder->item_forms);
	}
	forget_detail(decoder);
	put(decoder, is_list ? "]" : count == 1 ? ",)" : ")");
	decoder->type = is_list ? (struct span){ "list", 4 } : (struct span){ "tuple", 5 };
}

/* Leaves offsets in the value's strings. `name` is that of its parameter, if it has one. */
static void take_value(struct decoder *decoder, struct value *value, struct span name,
		       unsigned *position)
{
	struct head head = take_head(decoder);
	char numbered[16];

	value->passing = head.passing ? head.passing
			 : name.size  ? VALUE_BY_NAME
				      : VALUE_BY_POSITION;
	if (head.passing)
		name = head.keyword;
	else if (!name.size)
		name = (struct span){ numbered,
				      snprintf(numbered, sizeof(numbered), "arg%u", ++*position) };
	value->name = keep(decoder, name);
	value->text = (const char *)decoder->strings->count;
	decoder->is_cut = false;
	decoder->item_types->count = decoder->item_forms->count = 0;
	decoder->raw = (struct span){ "", 0 };
	if (head.tag == VALUE_TUPLE || head.tag == VALUE_LIST)
		put_items(decoder, head.tag == VALUE_LIST);
	else
		put_flat(decoder, &head);
	array_add(decoder->strings);
	value->type = keep(decoder, decoder->type);
	value->item_types = keep(decoder, (struct span){ (const char *)decoder->item_types->items,
							 (int)decoder->item_types->count });
	value->item_forms = keep(decoder, (struct span){ (const char *)decoder->item_forms->items,
							 (int)decoder->item_forms->count });
	value->detail = keep(decoder, decoder->detail);
	value->dimensions = decoder->dimensions;
	value->form = (const char *)decoder->strings->count;
	append_form(decoder, decoder->strings);
	array_add(decoder->strings);
	value->is_raised = head.tag == VALUE_RAISED;
	value->is_cut = decoder->is_cut;
	value->tag = head.own_type.size ? VALUE_OBJECT : head.tag;
	value->raw = decoder->raw.bytes;
	value->raw_size = (size_t)decoder->raw.size;
}

static void take_manner(struct decoder *decoder, struct value_manner *manner)
{
	manner->tag = *decoder->at++;

	struct span text = take_text(decoder);
	size_t rest = (size_t)(decoder->end - decoder->at);

	manner->text = text.bytes;
	manner->size = (size_t)text.size;
	manner->rest = (byte_array){ (uint8_t *)decoder->at, rest, rest };
}

void values_read(struct value_reader *reader, const byte_array *bytes, const char *names)
{
	unsigned position = 0;

	reader->values.count = reader->strings.count = 0;
	reader->manner = (struct value_manner){ 0 };
	if (!bytes->count)
		return;

	struct decoder decoder = { .at = bytes->items,
				   .end = bytes->items + bytes->count,
				   .strings = &reader->strings,
				   .item_types = &reader->item_types,
				   .item_forms = &reader->item_forms };

	while (decoder.at < decoder.end && *decoder.at != VALUE_BY_OPERATOR &&
	       *decoder.at != VALUE_AS_PASSED) {
		struct span name = { names, (int)strcspn(names, "\n") };

		take_value(&decoder, array_add(&reader->values), name, &position);
		names += name.size + (names[name.size] == '\n');
	}
	if (decoder.at < decoder.end)
		take_manner(&decoder, &reader->manner);
	array_for_each(value, &reader->values) {
		const char **strings[] = { &value->name,       &value->text,	   &value->type,
					   &value->item_types, &value->item_forms, &value->detail,
					   &value->form };

		for (size_t i = 0; i < COUNT_OF(strings); i++)
			*strings[i] = (const char *)reader->strings.items + (size_t)*strings[i];
	}
}

void values_read_arguments(struct value_reader *reader, const struct function *function,
			   const struct values *values)
{
	values_read(reader, &values->arguments, function->parameters ? function->parameters : "");
}

const struct value *values_read_result(struct value_reader *reader, const struct values *values)
{
	values_read(reader, &values->result, "");
	return reader->values.count ? reader->values.items : NULL;
}

const struct function *values_read_caller(const struct trace *trace, const struct values *values,
					  size_t *at)
{
	const byte_array *bytes = &values->backtrace;

	if (*at >= bytes->count)
		return NULL;

	struct decoder decoder = { .at = bytes->items + *at, .end = bytes->items + bytes->count };
	uint64_t id = take_number(&decoder);

	*at = (size_t)(decoder.at - bytes->items);
	return &trace->functions.items[recording_function(values->recording, id)];
}
