#include "utils/symbols/types.h"

#include <stdio.h>
#include <string.h>

uint64_t die_number(Dwarf_Die *die, unsigned attribute, uint64_t otherwise)
{
	Dwarf_Attribute found;
	Dwarf_Word number;

	return dwarf_formudata(dwarf_attr_integrate(die, attribute, &found), &number) ? otherwise
										      : number;
}

const char *die_name(Dwarf_Die *die)
{
	const char *name = dwarf_diename(die);

	return name ? name : "";
}

bool die_type(Dwarf_Die *die, Dwarf_Die *type)
{
	Dwarf_Attribute found;

	if (!dwarf_formref_die(dwarf_attr_integrate(die, DW_AT_type, &found), type))
		return false;

	/* With -fdebug-types-section, the definition is in a unit of its own. */
	return !dwarf_attr(type, DW_AT_signature, &found) || dwarf_formref_die(&found, type);
}

bool type_peel(Dwarf_Die *type, Dwarf_Die *peeled)
{
	return dwarf_peel_type(type, peeled) == 0;
}

bool type_is_record(Dwarf_Die *type)
{
	int tag = dwarf_tag(type);

	return tag == DW_TAG_structure_type || tag == DW_TAG_class_type || tag == DW_TAG_union_type;
}

bool type_is_pointer(Dwarf_Die *type)
{
	int tag = dwarf_tag(type);

	return tag == DW_TAG_pointer_type || tag == DW_TAG_reference_type ||
	       tag == DW_TAG_rvalue_reference_type || tag == DW_TAG_unspecified_type;
}

uint64_t type_size(Dwarf_Die *type)
{
	Dwarf_Die peeled, target;
	Dwarf_Word size;

	if (!type_peel(type, &peeled))
		return 0;
	if (dwarf_tag(&peeled) == DW_TAG_ptr_to_member_type)
		return die_type(&peeled, &target) && dwarf_tag(&target) == DW_TAG_subroutine_type
			       ? 2 * sizeof(void *)
			       : sizeof(void *);
	if (type_is_pointer(&peeled))
		return sizeof(void *);
	return dwarf_aggregate_size(&peeled, &size) ? 0 : size;
}

static void append(char *name, size_t size, const char *text)
{
	size_t length = strlen(name);

	snprintf(name + length, size - length, "%s", text);
}

static void write_name(Dwarf_Die *type, char *name, size_t size, unsigned depth)
{
	int tag = dwarf_tag(type);
	Dwarf_Die inner;

	if (*die_name(type)) {
		append(name, size, die_name(type));
	} else if (type_is_record(type) || tag == DW_TAG_enumeration_type) {
		append(name, size, type_is_record(type) ? "struct" : "enum");
	} else if (tag == DW_TAG_subroutine_type) {
		append(name, size, "function");
	} else {
		if (depth < TYPE_MAX_DEPTH && die_type(type, &inner))
			write_name(&inner, name, size, depth + 1);
		else
			append(name, size, "void");
		if (type_is_pointer(type))
			append(name, size, tag == DW_TAG_pointer_type ? " *" : " &");
	}
}

void type_write_name(Dwarf_Die *type, char *name, size_t size)
{
	write_name(type, name, size, 0);
}

static bool is_copy_constructor(Dwarf_Die *type, Dwarf_Die *method)
{
	const char *class = die_name(type), *name = die_name(method);
	Dwarf_Die parameter, target;

	if (strlen(name) != strcspn(class, "<") || strncmp(name, class, strlen(name)) != 0)
		return false;
	die_for_each(&parameter, method)
		if (dwarf_tag(&parameter) == DW_TAG_formal_parameter &&
		    !dwarf_hasattr(&parameter, DW_AT_artificial))
			return die_type(&parameter, &target) && type_peel(&target, &target) &&
			       type_is_pointer(&target) &&
			       dwarf_tag(&target) != DW_TAG_pointer_type &&
			       die_type(&target, &target) && type_peel(&target, &target) &&
			       strcmp(die_name(&target), class) == 0;
	return false;
}

enum copying type_copying(Dwarf_Die *type, Dwarf_Die *method)
{
	if (die_number(method, DW_AT_virtuality, 0))
		return COPYING_BY_CODE;
	if (dwarf_hasattr(method, DW_AT_artificial) ||
	    die_number(method, DW_AT_defaulted, 0) == DW_DEFAULTED_in_class ||
	    (die_name(method)[0] != '~' && !is_copy_constructor(type, method)))
		return COPYING_PLAIN;
	return dwarf_hasattr(method, DW_AT_deleted) ? COPYING_UNKNOWN : COPYING_BY_CODE;
}
