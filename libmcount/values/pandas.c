/*
 * A pandas manager has a list of axes and a tuple of blocks. It and its parts are Cython objects,
 * whose fields are found by their types among those that the garbage collector is shown.
 */
#include <string.h>

#include "libmcount/values/extent.h"
#include "libmcount/values/objects.h"

#define UNKNOWN UINT64_MAX
#define MAX_FIELDS 8

/* From an index to its array, and on to NumPy's. */
#define MAX_STEPS 4

/* Where an index or an extension array keeps something that is as long as itself. */
static const char *const attributes[] = { "_range", "_codes", "_data", "_left" };

struct fields {
	size_t count;
	PyObject *items[MAX_FIELDS];
};

static int add_field(PyObject *object, void *context)
{
	struct fields *fields = context;

	if (object && fields->count < MAX_FIELDS)
		fields->items[fields->count++] = object;
	return 0;
}

/* The objects in the part of an object that a base defines, whose name starts with `prefix`. */
static struct fields fields_of(PyObject *object, const char *prefix)
{
	typedef int traverse_t(PyObject *, int (*)(PyObject *, void *), void *);
	PyObject *type = python_type(object);
	struct fields fields = { 0 };

	while (type && strncmp(type_name(type), prefix, strlen(prefix)) != 0)
		type = type_base(type);

	traverse_t *traverse = (traverse_t *)type_slot(type, TYPE_TRAVERSE);

	if (traverse)
		traverse(object, add_field, &fields);
	return fields;
}

static bool read_array(PyObject *object, struct extent *extent, unsigned steps);

static bool read_any(const struct fields *fields, struct extent *extent, unsigned steps)
{
	for (size_t i = 0; i < fields->count; i++)
		if (read_array(fields->items[i], extent, steps))
			return true;
	return false;
}

/* The shape of an index, or of a block's values. */
static bool read_array(PyObject *object, struct extent *extent, unsigned steps)
{
	PyObject *type = python_type(object);

	if (!steps-- || object_is_type(object))
		return false;
	if (values_read_ndarray(object, extent))
		return extent->count == 1 || extent->count == 2;
	if (type == python.range_type) {
		*extent =
			(struct extent){ .count = 1, .sizes = { (uint64_t)python.length(object) } };
		return extent->sizes[0] != UNKNOWN;
	}

	/* A MultiIndex has an array of codes for each level. */
	if (type_has(type, TYPE_IS_LIST))
		return OBJECT_FIELD(size_t, object, 0) &&
		       read_array(*OBJECT_FIELD(PyObject **, object, LIST_ITEMS), extent, steps);

	struct fields fields = fields_of(object, "pandas._libs.arrays.NDArrayBacked");

	for (size_t i = 0; !fields.count && i < COUNT_OF(attributes); i++) {
		PyObject *part = extent_attribute(object, attributes[i]);

		if (part)
			return read_array(part, extent, steps);
	}
	return read_any(&fields, extent, steps);
}

static uint64_t length_of_axis(PyObject *axes, size_t index)
{
	PyObject *axis = OBJECT_FIELD(PyObject **, axes, LIST_ITEMS)[index];
	struct extent extent;

	return read_array(axis, &extent, MAX_STEPS) && extent.count == 1 ? extent.sizes[0]
									 : UNKNOWN;
}

/* An axis of Arrow's strings has no length at hand. A block is one column, or columns by rows. */
static bool count_in_blocks(PyObject *blocks, uint64_t *rows, uint64_t *columns)
{
	uint64_t count = 0;

	for (ssize_t i = 0; i < python.tuple_size(blocks); i++) {
		struct fields fields =
			fields_of(python.tuple_get(blocks, i), "pandas._libs.internals.");
		struct extent values;
		bool is_read = read_any(&fields, &values, MAX_STEPS);

		if (is_read && *rows == UNKNOWN)
			*rows = values.sizes[values.count - 1];
		if (!fields.count || (is_read && *rows != values.sizes[values.count - 1]))
			return false;
		count += is_read && values.count == 2 ? values.sizes[0] : 1;
	}
	if (*columns == UNKNOWN)
		*columns = count;
	return *rows != UNKNOWN && *columns == count;
}

bool extent_of_pandas(PyObject *manager, struct extent *extent)
{
	struct fields fields = fields_of(manager, "pandas._libs.internals.BlockManager");
	PyObject *axes = NULL, *blocks = NULL;

	/* A series' manager is a plain class. */
	if (!fields.count && object_is(manager, "SingleBlockManager")) {
		add_field(extent_attribute(manager, "axes"), &fields);
		add_field(extent_attribute(manager, "blocks"), &fields);
	}
	for (size_t i = 0; i < fields.count; i++) {
		PyObject *type = python_type(fields.items[i]);

		if (type == python.list_type && axes)
			return false;
		if (type == python.list_type)
			axes = fields.items[i];

		/* Later tuples are what the manager has cached. */
		if (type == python.tuple_type && !blocks)
			blocks = fields.items[i];
	}
	extent->count = axes && blocks ? OBJECT_FIELD(size_t, axes, 0) : 0;
	if (extent->count != 1 && extent->count != 2)
		return false;

	/* The rows are the last axis. */
	uint64_t *rows = &extent->sizes[0], *columns = &extent->sizes[1];

	*rows = length_of_axis(axes, extent->count - 1);
	*columns = extent->count == 2 ? length_of_axis(axes, 0) : 1;
	return (*rows != UNKNOWN && *columns != UNKNOWN) || count_in_blocks(blocks, rows, columns);
}
