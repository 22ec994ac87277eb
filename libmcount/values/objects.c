#include "libmcount/values/objects.h"
#include "utils/format/utf8.h"

#include <string.h>
#include <sys/param.h>

#include "libmcount/values/extent.h"

/* The offset past the header of ob_size, and of a float's or a NumPy scalar's value. */
#define OBJECT_FIRST 0

/* A string has no characters yet if its state is 0 or, up to 3.11, if its kind is 0. */
#define TEXT_STATE 16
#define TEXT_KIND 0x1c

#define TYPE_IS_READY (1ul << 12)

/* The most bytes that the size of a text takes. */
#define SIZE_ROOM 3

/* About what a sequence takes without its items. */
#define SEQUENCE_SIZE 8u

/* The starts of NumPy's array and dtype, past the header. They are part of NumPy's ABI. */
struct array {
	const void *data;
	int dimension_count;
	const ssize_t *dimensions;
	const void *strides, *base;
	PyObject *dtype;
};

struct dtype {
	PyObject *scalar_type;
	char kind, code, byte_order;
};

enum shape {
	SHAPE_OTHER,
	SHAPE_SIGNED,
	SHAPE_UNSIGNED,
	SHAPE_BOOL,
	SHAPE_RAW, /* its bytes are recorded as they are */
	SHAPE_BYTEARRAY,
	SHAPE_SIZED,
	SHAPE_SET,
	SHAPE_ARRAY,
	SHAPE_TENSOR,
	SHAPE_DTYPE,
	SHAPE_TORCH_DTYPE,
};

/* Types that have no bit in tp_flags are recognised by name. */
static const struct known {
	const char *name;
	uint8_t shape;
	uint8_t size;
	uint8_t tag; /* for SHAPE_RAW */
} known[] = {
	{ "numpy.ndarray", SHAPE_ARRAY, 0, 0 },
	{ "numpy.dtype", SHAPE_DTYPE, 0, 0 },
	{ "torch._C.TensorBase", SHAPE_TENSOR, 0, 0 },
	{ "torch._C._TensorBase", SHAPE_TENSOR, 0, 0 },
	{ "torch.dtype", SHAPE_TORCH_DTYPE, 0, 0 },
	{ "numpy.float64", SHAPE_RAW, 8, VALUE_FLOAT },
	{ "numpy.float32", SHAPE_RAW, 4, VALUE_FLOAT32 },
	{ "numpy.complex128", SHAPE_RAW, 16, VALUE_COMPLEX },
	{ "numpy.int64", SHAPE_SIGNED, 8, 0 },
	{ "numpy.longlong", SHAPE_SIGNED, 8, 0 },
	{ "numpy.int32", SHAPE_SIGNED, 4, 0 },
	{ "numpy.int16", SHAPE_SIGNED, 2, 0 },
	{ "numpy.int8", SHAPE_SIGNED, 1, 0 },
	{ "numpy.uint64", SHAPE_UNSIGNED, 8, 0 },
	{ "numpy.ulonglong", SHAPE_UNSIGNED, 8, 0 },
	{ "numpy.uint32", SHAPE_UNSIGNED, 4, 0 },
	{ "numpy.uint16", SHAPE_UNSIGNED, 2, 0 },
	{ "numpy.uint8", SHAPE_UNSIGNED, 1, 0 },
	{ "numpy.float16", SHAPE_RAW, 2, VALUE_FLOAT16 },
	{ "numpy.complex64", SHAPE_RAW, 8, VALUE_COMPLEX64 },
	{ "numpy.bool", SHAPE_BOOL, 0, 0 },
	{ "numpy.bool_", SHAPE_BOOL, 0, 0 },
	{ "float", SHAPE_RAW, 8, VALUE_FLOAT },
	{ "complex", SHAPE_RAW, 16, VALUE_COMPLEX },
	{ "bytearray", SHAPE_BYTEARRAY, 0, 0 },
	{ "set", SHAPE_SET, 0, 0 },
	{ "frozenset", SHAPE_SET, 0, 0 },
	{ "collections.deque", SHAPE_SIZED, 0, 0 },
	{ "array.array", SHAPE_SIZED, 0, 0 },
};

/* A Python class may take any name, so it must not match. The heap types above are immutable. */
static bool is_class(PyObject *type)
{
	return type_has(type, TYPE_IS_ON_HEAP) && !type_has(type, TYPE_IS_IMMUTABLE);
}

static const struct known *find_known(PyObject *type)
{
	static const struct known other = { "", SHAPE_OTHER, 0, 0 };

	for (; type_base(type); type = type_base(type)) {
		const char *name = type_name(type);

		if (is_class(type))
			continue;
		for (size_t i = 0; i < COUNT_OF(known); i++)
			if (name[0] == known[i].name[0] && strcmp(name, known[i].name) == 0)
				return &known[i];
	}
	return &other;
}

static void add_named(struct values *values, enum value_tag tag, PyObject *type)
{
	values_tag(values, tag);
	values_name(values, type_name(type));
}

static void add_int(struct values *values, PyObject *object)
{
	int overflow;
	long long number = python.as_long_long(object, &overflow);

	if (likely(!overflow)) {
		values_tag(values, VALUE_INT);
		values_signed(values, number);
		return;
	}

	size_t bits = python.int_bits(object);
	uint8_t bytes[VALUE_MAX_BIG];

	if (bits / 8 < sizeof(bytes) &&
	    python.int_bytes(object, bytes, bits / 8 + 1, 1, 1, 0) == 0) {
		values_tag(values, VALUE_BIG_INT);
		values_text(values, bytes, bits / 8 + 1);
	} else {
		add_named(values, VALUE_OBJECT, python_type(object));
	}
}

/* Surrogates are encoded like any other character, and readers show them as escapes. */
static size_t encode(char *bytes, const wchar_t *characters, ssize_t count)
{
	char *at = bytes;

	for (ssize_t i = 0; i < count; i++) {
		if (characters[i] < 0x80)
			*at++ = (char)characters[i];
		else
			at = utf8_encode(at, (uint32_t)characters[i]);
	}
	return (size_t)(at - bytes);
}

/* The characters are fetched into the buffer, a little ahead of where they are then encoded. */
static size_t add_start_of(struct values *values, PyObject *text, size_t count,
			   values_widener widen)
{
	uint8_t *ahead = values->bytes + values->size + SIZE_ROOM;
	wchar_t *characters = (wchar_t *)(ahead + -(uintptr_t)ahead % sizeof(wchar_t));
	char *bytes = (char *)values->bytes + values->size + 1;
	size_t size = encode(bytes, characters, widen(text, characters, (ssize_t)count));

	if (size >= 0x80) {
		uint8_t number[SIZE_ROOM];

		memmove(bytes - 1 + (varint_put(number, size) - number), bytes, size);
	}
	values_number(values, size);
	values->size += size;
	return size;
}

/* Adds all of a text's value but its bytes, and returns how many characters they are to hold. */
static size_t begin_text(struct values *values, enum value_tag tag, size_t length, size_t width)
{
	size_t kept = values_keep(values, length, width);

	if (kept != MIN(length, VALUE_MAX_TEXT)) {
		values_tag(values, VALUE_CUT_AT);
		values_number(values, kept);
	}
	values_tag(values, tag);
	values_number(values, length);
	return kept;
}

void values_add_characters(struct values *values, PyObject *text, size_t length,
			   values_widener widen)
{
	size_t kept = begin_text(values, VALUE_STR, length, sizeof(wchar_t));
	size_t size = add_start_of(values, text, kept, widen);

	if (kept > VALUE_MAX_TEXT)
		values_count_extra(values, size);
}

void values_add_text(struct values *values, PyObject *text)
{
	values_add_characters(values, text, (size_t)python.text_length(text), python.text_wide);
}

void values_add_bytes(struct values *values, enum value_tag tag, const char *bytes, size_t size)
{
	size_t kept = begin_text(values, tag, size, 1);

	values_text(values, bytes, kept);
	values_count_extra(values, kept);
}

/* Without the GIL another thread may be resizing it, so only its size is recorded. */
static void add_bytearray(struct values *values, PyObject *object, size_t size)
{
	if (python.layout.free_threaded) {
		values_tag(values, VALUE_BYTES);
		values_number(values, size);
		values_number(values, 0);
	} else {
		values_add_bytes(values, VALUE_BYTES, python.bytearray_data(object), size);
	}
}

static void add_container(struct values *values, PyObject *type, ssize_t length)
{
	add_named(values, VALUE_CONTAINER, type);
	values_number(values, (uint64_t)length);
}

static void name_dtype(PyObject *object, char text[EXTENT_DTYPE_SIZE])
{
	const struct dtype *dtype = object ? &OBJECT_FIELD(struct dtype, object, 0) : NULL;
	const char *name = dtype && dtype->scalar_type ? type_name(dtype->scalar_type) : "?";

	if (strncmp(name, "numpy.", strlen("numpy.")) == 0)
		name += strlen("numpy.");
	if (dtype && dtype->byte_order == '>')
		*text++ = '>';

	size_t length = strnlen(name, EXTENT_DTYPE_SIZE - 2);

	/* NumPy's str_ and object_ are the dtypes str and object. */
	length -= length && name[length - 1] == '_';
	*(char *)mempcpy(text, name, length) = '\0';
}

static void add_dtype(struct values *values, PyObject *object)
{
	char name[EXTENT_DTYPE_SIZE];

	name_dtype(object, name);
	values_tag(values, VALUE_DTYPE);
	values_name(values, name);
}

static void add_torch_dtype(struct values *values, PyObject *object)
{
	const char *name = extent_name_torch_dtype(object);

	add_named(values, name ? VALUE_OTHER_DTYPE : VALUE_OBJECT, python_type(object));
	if (name)
		values_name(values, name);
}

static void read_ndarray(PyObject *object, struct extent *extent)
{
	const struct array *array = &OBJECT_FIELD(struct array, object, 0);

	name_dtype(array->dtype, extent->dtype);
	extent->count = array->dimensions
				? MIN((size_t)MAX(array->dimension_count, 0), EXTENT_MAX_DIMENSIONS)
				: 0;
	for (size_t i = 0; i < extent->count; i++)
		extent->sizes[i] = (uint64_t)array->dimensions[i];
}

bool values_read_ndarray(PyObject *object, struct extent *extent)
{
	bool is_array = find_known(python_type(object))->shape == SHAPE_ARRAY;

	if (is_array)
		read_ndarray(object, extent);
	return is_array;
}

/* Adds an array, a tensor or a table, or else only the type. `tag` says whether sizes are wanted.
 */
static void add_extent(struct values *values, enum value_tag tag, PyObject *object,
		       enum shape shape, bool is_wary)
{
	struct extent extent;

	if (shape == SHAPE_ARRAY) {
		read_ndarray(object, &extent);
	} else if (shape == SHAPE_TENSOR
			   ? !extent_of_tensor(object, &extent)
			   : tag != VALUE_ARRAY || is_wary || !extent_of_table(object, &extent)) {
		add_named(values, VALUE_OBJECT, python_type(object));
		return;
	}
	add_named(values, tag, python_type(object));
	values_name(values, extent.dtype);
	values_number(values, extent.count);
	for (size_t i = 0; tag == VALUE_ARRAY && i < extent.count; i++)
		values_number(values, extent.sizes[i]);
}

static void add_scalar(struct values *values, const struct known *kind, const void *field)
{
	unsigned unused = 64 - 8u * kind->size;
	uint64_t bits = 0;

	memcpy(&bits, field, kind->size);
	values_tag(values, kind->shape == SHAPE_SIGNED ? VALUE_INT : VALUE_UNSIGNED);
	if (kind->shape == SHAPE_SIGNED)
		values_signed(values, (int64_t)(bits << unused) >> unused);
	else
		values_number(values, bits);
}

static void add_raw(struct values *values, enum value_tag tag, const void *field, size_t size)
{
	values_tag(values, tag);
	values_raw(values, field, size);
}

static void add_by_name(struct values *values, PyObject *object, PyObject *type, bool is_wary)
{
	const struct known *kind = find_known(type);
	const char *field = &OBJECT_FIELD(char, object, OBJECT_FIRST);

	if (kind->shape >= SHAPE_SIGNED && kind->shape <= SHAPE_BYTEARRAY &&
	    strcmp(type_name(type), "complex") != 0)
		add_named(values, VALUE_OF_TYPE, type);
	switch (kind->shape) {
	case SHAPE_SIGNED:
	case SHAPE_UNSIGNED:
		add_scalar(values, kind, field);
		break;
	case SHAPE_BOOL:
		values_tag(values, *field ? VALUE_TRUE : VALUE_FALSE);
		break;
	case SHAPE_RAW:
		add_raw(values, kind->tag, field, kind->size);
		break;
	case SHAPE_BYTEARRAY:
		add_bytearray(values, object, *(const size_t *)field);
		break;
	case SHAPE_SIZED:
		add_container(values, type, *(const ssize_t *)field);
		break;
	case SHAPE_SET:
		add_container(values, type, python.set_size(object));
		break;
	case SHAPE_DTYPE:
		add_dtype(values, object);
		break;
	case SHAPE_TORCH_DTYPE:
		add_torch_dtype(values, object);
		break;
	default:
		add_extent(values, VALUE_ARRAY, object, kind->shape, is_wary);
	}
}

void values_add_type(struct values *values, PyObject *object)
{
	PyObject *type = python_type(object);
	enum shape shape = find_known(type)->shape;

	if (!recording.control->types_only && object_is_type(object))
		add_named(values, VALUE_TYPE, object);
	else if (!recording.control->types_only && shape >= SHAPE_DTYPE)
		add_by_name(values, object, type, false);
	else
		add_extent(values, VALUE_ARRAY_TYPE, object, shape, false);
}

static void add_flagged(struct values *values, PyObject *object, PyObject *type,
			unsigned long flags)
{
	ssize_t size = OBJECT_FIELD(ssize_t, object, OBJECT_FIRST);

	if (flags & (TYPE_IS_LIST | TYPE_IS_TUPLE)) {
		add_container(values, type, size);
	} else if (flags & TYPE_IS_DICT) {
		add_container(values, type, python.dict_size(object));
	} else if (flags & TYPE_IS_TYPE) {
		add_named(values, VALUE_TYPE, object);
	} else {
		/* Name a subclass. Only int, bytes and str derive directly from `object`. */
		if (type_base(type_base(type)))
			add_named(values, VALUE_OF_TYPE, type);
		if (flags & TYPE_IS_INT)
			add_int(values, object);
		else if (flags & TYPE_IS_BYTES)
			values_add_bytes(values, VALUE_BYTES,
					 &OBJECT_FIELD(char, object, BYTES_DATA), (size_t)size);
		else
			values_add_text(values, object);
	}
}

/* As values_add_object(), but without the items of a sequence. */
static void add_flat(struct values *values, PyObject *object, bool is_wary)
{
	const unsigned long flagged = TYPE_IS_INT | TYPE_IS_LIST | TYPE_IS_TUPLE | TYPE_IS_BYTES |
				      TYPE_IS_TEXT | TYPE_IS_DICT | TYPE_IS_TYPE;

	if (!object || object == python.none) {
		values_tag(values, object ? VALUE_NONE : VALUE_UNKNOWN);
		return;
	}

	PyObject *type = python_type(object);
	unsigned long flags = OBJECT_FIELD(unsigned long, type, TYPE_FLAGS);

	if (recording.control->types_only)
		values_add_type(values, object);
	else if (type == python.float_type)
		add_raw(values, VALUE_FLOAT, &OBJECT_FIELD(char, object, OBJECT_FIRST), 8);
	else if (type == python_type(python.no))
		values_tag(values, object == python.no ? VALUE_FALSE : VALUE_TRUE);
	else if (flags & flagged)
		add_flagged(values, object, type, flags);
	else
		add_by_name(values, object, type, is_wary);
}

/* Returns false if it has added nothing. With `is_wary`, the sequence may be half built. */
static bool add_items(struct values *values, PyObject *sequence, bool is_list, bool is_wary)
{
	size_t count = OBJECT_FIELD(size_t, sequence, OBJECT_FIRST);
	size_t before = values->size, extra = values->extra;
	PyObject **items = is_list ? OBJECT_FIELD(PyObject **, sequence, LIST_ITEMS) : NULL;

	if (count > VALUE_MAX_ITEMS)
		return false;
	values_tag(values, is_list ? VALUE_LIST : VALUE_TUPLE);
	values_number(values, count);
	for (size_t i = 0; i < count; i++) {
		bool is_there = !is_list || !is_wary || sys_is_readable(items + i);
		PyObject *item = !is_there ? NULL
				 : is_list ? items[i]
					   : python.tuple_get(sequence, (ssize_t)i);

		if (!values_make_room(values, 0) ||
		    (is_wary && (!item || !values_can_read(item)))) {
			values->size = before;
			values->extra = extra;
			return false;
		}
		add_flat(values, item, is_wary);
		values->extra = extra + MAX(values->size - before, SEQUENCE_SIZE) - SEQUENCE_SIZE;
	}
	return true;
}

/*
 * Without the GIL, a list's own lock keeps other threads from changing it. Waiting for that could
 * deadlock, so a list that is locked already goes without its items.
 */
static bool add_list(struct values *values, PyObject *list, bool is_wary)
{
	if (!python.layout.free_threaded)
		return add_items(values, list, true, is_wary);

	_Atomic uint8_t *lock = &PY_FIELD(_Atomic uint8_t, list, OBJECT_MUTEX);

	if (is_wary || !atomic_compare_exchange_strong(lock, &(uint8_t){ 0 }, 1))
		return false;

	bool is_added = add_items(values, list, true, false);

	python.unlock(lock);
	return is_added;
}

static void add_whole(struct values *values, PyObject *object, bool is_wary)
{
	PyObject *type = object && !recording.control->types_only ? python_type(object) : NULL;
	bool is_added = type == python.tuple_type
				? add_items(values, object, false, is_wary)
				: type == python.list_type && add_list(values, object, is_wary);

	if (!is_added)
		add_flat(values, object, is_wary);
}

void values_add_object(struct values *values, PyObject *object)
{
	add_whole(values, object, false);
}

/* A dying object has a reference count of 0. In a freed object, that word holds a pointer. */
static bool is_alive(const void *pointer)
{
	return python.layout.free_threaded ||
	       (*(const uint32_t *)pointer &&
		(python.layout.version >= PY(3, 14) || !((const uint32_t *)pointer)[1]));
}

static bool is_readable(const char *bytes)
{
	return sys_is_readable(bytes - (uintptr_t)bytes % sizeof(long));
}

/* Whether the object is complete. The interpreter passes half-built objects and types around. */
static bool is_built(PyObject *object)
{
	PyObject *type = python_type(object);

	if (!type_has(type, TYPE_IS_READY))
		return false;
	if (type_has(type, TYPE_IS_TYPE))
		return is_readable(type_name(object));
	if (type_has(type, TYPE_IS_TEXT))
		return OBJECT_FIELD(uint16_t, object, TEXT_STATE) &
		       (python.layout.version < PY(3, 12) ? TEXT_KIND : UINT16_MAX);
	if (find_known(type)->shape != SHAPE_BYTEARRAY)
		return true;

	size_t size =
		MIN(OBJECT_FIELD(size_t, object, OBJECT_FIRST), recording.control->value_size);
	const char *bytes = python.bytearray_data(object);

	return !size || (is_readable(bytes) && is_readable(bytes + size - 1));
}

bool values_can_read(const void *pointer)
{
	if (!python.object || python.layout.version < PY(3, 6) ||
	    (uintptr_t)pointer % sizeof(void *) || !objects_may_be_used() ||
	    !object_is_real(pointer) || !is_alive(pointer) || !is_built((PyObject *)pointer))
		return false;
	if (find_known(python_type((PyObject *)pointer))->shape != SHAPE_ARRAY)
		return true;

	const struct array *array = &OBJECT_FIELD(struct array, pointer, 0);

	return (!array->dimensions || sys_is_readable(array->dimensions)) &&
	       (!array->dtype || object_is_real(array->dtype));
}

void values_add_pointer(struct values *values, const void *pointer)
{
	if (pointer && values_can_read(pointer)) {
		add_whole(values, (PyObject *)pointer, true);
	} else if (recording.control->types_only) {
		values_tag(values, VALUE_UNKNOWN);
	} else {
		values_tag(values, VALUE_HEX);
		values_number(values, (uintptr_t)pointer);
	}
}

void values_add_raised(struct values *values, PyObject *type)
{
	if (type)
		add_named(values, VALUE_RAISED, type);
}

void values_add_result(struct values *values, PyObject *result)
{
	if (result)
		values_add_object(values, result);
	else
		values_add_raised(values, python.error_type());
}

void values_add_keyword(struct values *values, PyObject *name)
{
	values_tag(values, VALUE_KEYWORD);
	if (name && type_has(python_type(name), TYPE_IS_TEXT))
		add_start_of(values, name, VALUE_MAX_TEXT, python.text_wide);
	else
		values_name(values, "?");
}
