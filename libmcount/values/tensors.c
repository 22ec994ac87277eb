/* PyTorch's tensors. A Python tensor points to a c10::TensorImpl, which points back. */
#include <string.h>

#include "libmcount/values/extent.h"

/* The words of a TensorImpl that vary by release: its Python object, and its `extra_meta_`. */
static const struct {
	size_t object, extra;
} layouts[] = { { 6, 4 }, { 7, 4 }, { 8, 5 } };

#define INLINE_DIMENSIONS 5

/* What follows the Python object. */
struct geometry {
	uint64_t count;
	uint64_t sizes[INLINE_DIMENSIONS]; /* with more, the first points to them */
	uint64_t strides[INLINE_DIMENSIONS];
	uint64_t offset;
	uint64_t elements;
	uint16_t dtype;
};

/* Enough for any of the layouts. */
#define IMPL_WORDS (9 + sizeof(struct geometry) / sizeof(uint64_t))

/* The C++ classes whose sizes are the tensor's. A nested tensor's are not. */
static const char *const classes[] = {
	"N3c1010TensorImplE",
	"N2at16SparseTensorImplE",
	"N2at19SparseCsrTensorImplE",
	"N2at11QTensorImplE",
};

/* By c10::ScalarType, whose numbers are in saved models and so never change. */
static const char *const dtypes[] = {
	"uint8",	   "int8",
	"int16",	   "int32",
	"int64",	   "float16",
	"float32",	   "float64",
	"complex32",	   "complex64",
	"complex128",	   "bool",
	"qint8",	   "quint8",
	"qint32",	   "bfloat16",
	"quint4x2",	   "quint2x4",
	"bits1x8",	   "bits2x4",
	"bits4x2",	   "bits8",
	"bits16",	   "float8_e5m2",
	"float8_e4m3fn",   "float8_e5m2fnuz",
	"float8_e4m3fnuz", "uint16",
	"uint32",	   "uint64",
};

static bool is_text(const char *text, const char *wanted)
{
	uint64_t first = (uintptr_t)text / sizeof(uint64_t);
	uint64_t last = ((uintptr_t)text + strlen(wanted)) / sizeof(uint64_t);

	return extent_words(first * sizeof(uint64_t), last - first + 1) &&
	       strcmp(text, wanted) == 0;
}

/* A table of virtual functions follows a pointer to the type_info, which has the class's name. */
static bool is_of_known_class(uint64_t functions)
{
	static _Atomic uint64_t last_known = UINT64_MAX;

	if (functions == last_known)
		return true;

	const uint64_t *before = extent_words(functions - sizeof(uint64_t), 1);
	const uint64_t *info = before ? extent_words(*before, 2) : NULL;

	for (size_t i = 0; info && i < COUNT_OF(classes); i++) {
		if (is_text((const char *)info[1], classes[i])) {
			last_known = functions;
			return true;
		}
	}
	return false;
}

static bool read_geometry(const struct geometry *geometry, struct extent *extent)
{
	size_t count = geometry->count;
	const char *dtype = geometry->dtype < COUNT_OF(dtypes) ? dtypes[geometry->dtype] : "";
	uint64_t product = 1;

	if (count > EXTENT_MAX_DIMENSIONS)
		return false;

	const uint64_t *sizes = count > INLINE_DIMENSIONS ? extent_words(geometry->sizes[0], count)
							  : geometry->sizes;

	for (size_t i = 0; sizes && i < count; i++)
		product *= extent->sizes[i] = sizes[i];
	extent->count = count;
	memcpy(extent->dtype, dtype, strlen(dtype) + 1);
	return sizes && product == geometry->elements;
}

static bool read_impl(PyObject *tensor, const uint64_t *impl, struct extent *extent)
{
	/* The pointer's low bit says who owns whom. Symbolic sizes are in `extra_meta_`. */
	for (size_t i = 0; impl && i < COUNT_OF(layouts); i++)
		if ((impl[layouts[i].object] & ~(uint64_t)1) == (uintptr_t)tensor)
			return !impl[layouts[i].extra] && is_of_known_class(impl[0]) &&
			       read_geometry((const void *)&impl[layouts[i].object + 1], extent);
	return false;
}

bool extent_of_tensor(PyObject *tensor, struct extent *extent)
{
	size_t count;
	const uint64_t *fields = extent_fields(tensor, &count);

	/* In some releases, a flag comes before the pointer. */
	for (size_t i = 0; i < count && i < 2; i++)
		if (read_impl(tensor, extent_words(fields[i], IMPL_WORDS), extent))
			return true;
	return false;
}

/* It holds its number in a byte, and then its name. */
const char *extent_name_torch_dtype(PyObject *dtype)
{
	size_t count;
	const uint8_t *bytes = (const uint8_t *)extent_fields(dtype, &count);
	const char *name = count && *bytes < COUNT_OF(dtypes) ? dtypes[*bytes] : NULL;

	return name && strlen(name) + 2 <= count * sizeof(uint64_t) &&
			       strcmp((const char *)bytes + 1, name) == 0
		       ? name
		       : NULL;
}
