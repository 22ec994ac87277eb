#include "libmcount/features/builtins/families.h"

#include <string.h>

static const struct {
	const char *type_name;
	enum family family;
} families[] = {
	{ "numpy.ufunc", FAMILY_UFUNC },
	{ "numpy._ArrayFunctionDispatcher", FAMILY_DISPATCHER },
	{ "nanobind.nb_func", FAMILY_NANOBIND },
	{ "nanobind.nb_method", FAMILY_NANOBIND },
	{ "fortran", FAMILY_F2PY },
	{ "_ctypes.CFuncPtr", FAMILY_CTYPES },
	{ "_ctypes.PyCFuncPtr", FAMILY_CTYPES },
	{ "_cffi_backend._CDataBase", FAMILY_CFFI },
	{ "_cffi_backend.CData", FAMILY_CFFI },
};

enum family family_named(const char *type_name)
{
	for (size_t i = 0; i < COUNT_OF(families); i++)
		if (strcmp(type_name, families[i].type_name) == 0)
			return families[i].family;
	return FAMILY_NONE;
}

enum family family_of(PyObject *type)
{
	enum family family = FAMILY_NONE;

	for (type = type_in_c(type); type && !family; type = type_base(type))
		family = family_named(type_name(type));
	return family;
}
