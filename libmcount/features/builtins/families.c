#include "libmcount/features/builtins/families.h"

#include <string.h>

static const struct family families[] = {
	{ "numpy.ufunc", NAMING_ATTRIBUTES, .is_ufunc = true, .names_methods = true },
	{ "numpy._ArrayFunctionDispatcher", .naming = NAMING_ATTRIBUTES },
	{ "nanobind.nb_func", NAMING_ATTRIBUTES, .needs_name = true, .relays = true },
	{ "nanobind.nb_method", NAMING_ATTRIBUTES, .needs_name = true, .relays = true },
	{ "fortran", .naming = NAMING_ATTRIBUTES },			     /* f2py */
	{ "_dispatcher.Dispatcher", NAMING_DICTIONARY, .has_former = true }, /* Numba */
	{ "compiled_function", NAMING_CODE, .module_mark = "__compiled__" }, /* Nuitka */
	{ "_ctypes.CFuncPtr", .naming = NAMING_CTYPES },
	{ "_ctypes.PyCFuncPtr", .naming = NAMING_CTYPES },
	{ "_cffi_backend._CDataBase", .naming = NAMING_CFFI },
	{ "_cffi_backend.CData", .naming = NAMING_CFFI },
};

const struct family *family_named(const char *type_name)
{
	for (size_t i = 0; i < COUNT_OF(families); i++)
		if (strcmp(type_name, families[i].type_name) == 0)
			return &families[i];
	return NULL;
}

const struct family *family_of(PyObject *type)
{
	const struct family *family = NULL;

	for (type = type_in_c(type); type && !family; type = type_base(type))
		family = family_named(type_name(type));
	return family;
}

bool family_has_compiled(PyObject *globals)
{
	for (size_t i = 0; i < COUNT_OF(families); i++)
		if (families[i].module_mark && python_item(globals, families[i].module_mark))
			return true;
	return false;
}
