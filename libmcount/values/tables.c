/* Data frames and series: Python classes that keep a compiled object in an attribute. */
#include <string.h>

#include "libmcount/values/extent.h"

static const struct {
	const char *class_name;
	const char *attribute;
	bool (*read)(PyObject *inner, struct extent *extent);
} tables[] = {
	{ "NDFrame", "_mgr", extent_of_pandas },
	{ "DataFrame", "_df", extent_of_polars },
	{ "Series", "_s", extent_of_polars },
};

/* A bit for each row of `tables` whose class the type descends from. */
static unsigned find_rows(PyObject *type)
{
	PyObject *order =
		type_has(type, TYPE_IS_ON_HEAP) ? OBJECT_FIELD(PyObject *, type, TYPE_MRO) : NULL;
	unsigned rows = 0;

	for (ssize_t at = order ? python.tuple_size(order) : 0; at-- > 0;) {
		const char *name = type_name(python.tuple_get(order, at));

		for (size_t i = 0; i < COUNT_OF(tables); i++)
			if (*name == *tables[i].class_name &&
			    strcmp(name, tables[i].class_name) == 0)
				rows |= 1u << i;
	}
	return rows;
}

PyObject *extent_attribute(PyObject *object, const char *name)
{
	PyObject **dictionary = python.dict_of(object);

	return dictionary ? python_item(*dictionary, name) : NULL;
}

struct request {
	PyObject *table;
	struct extent *extent;
	unsigned rows;
	bool is_read;
};

static void read_table(void *argument)
{
	struct request *request = argument;

	for (size_t i = 0; !request->is_read && i < COUNT_OF(tables); i++) {
		PyObject *inner = request->rows >> i & 1
					  ? extent_attribute(request->table, tables[i].attribute)
					  : NULL;

		request->is_read = inner && tables[i].read(inner, request->extent);
	}
}

bool extent_of_table(PyObject *table, struct extent *extent)
{
	struct request request = { table, extent, 0, false };

	/* Without the GIL, another thread may free the parts while they are read. */
	if (!python.layout.free_threaded)
		request.rows = find_rows(python_type(table));
	*extent->dtype = '\0';
	if (request.rows)
		objects_call(read_table, &request);
	return request.is_read;
}
