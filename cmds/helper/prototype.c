#include "cmds/helper/prototype.h"

#include <stdio.h>

#include "arch/common/passing.h"
#include "utils/symbols/types.h"

/* The runtime searches them at each call. */
#define MAX_ENUMERATORS 256

typedef ARRAY(Dwarf_Die) die_array;

/* Whether it begins with a PyObject, or is the opaque type of something that does. */
static bool is_python_object(Dwarf_Die type)
{
	static const char *const names[] = { "_object",	      "_typeobject",  "_longobject",
					     "_frame",	      "PyCodeObject", "tagPyArrayObject",
					     "_PyArray_Descr" };

	for (unsigned depth = 0; depth < TYPE_MAX_DEPTH; depth++) {
		Dwarf_Die member;

		if (!type_peel(&type, &type) || !type_is_record(&type))
			return false;
		for (size_t i = 0; i < COUNT_OF(names); i++)
			if (strcmp(die_name(&type), names[i]) == 0)
				return true;
		if (dwarf_child(&type, &member) != 0 || !die_type(&member, &type))
			return false;
	}
	return false;
}

static enum operand_kind pointer_kind(Dwarf_Die *type)
{
	Dwarf_Die target;

	if (dwarf_tag(type) != DW_TAG_pointer_type || !die_type(type, &target) ||
	    !type_peel(&target, &target))
		return OPERAND_POINTER;
	if (strcmp(die_name(&target), "char") == 0)
		return OPERAND_STRING;
	return is_python_object(target) ? OPERAND_OBJECT : OPERAND_POINTER;
}

static enum operand_kind number_kind(Dwarf_Die *type, uint64_t size)
{
	switch (die_number(type, DW_AT_encoding, 0)) {
	case DW_ATE_boolean:
		return OPERAND_BOOL;
	case DW_ATE_float:
		return size >= sizeof(float) ? OPERAND_FLOAT : OPERAND_OPAQUE;
	case DW_ATE_signed_char:
	case DW_ATE_signed:
		return strcmp(die_name(type), "char") == 0 ? OPERAND_CHAR : OPERAND_SIGNED;
	case DW_ATE_unsigned_char:
	case DW_ATE_unsigned:
	case DW_ATE_UTF:
		return strcmp(die_name(type), "char") == 0 ? OPERAND_CHAR : OPERAND_UNSIGNED;
	default:
		return OPERAND_OPAQUE;
	}
}

static void read_enumerators(struct prototype *prototype, Dwarf_Die *type, struct operand *operand)
{
	Dwarf_Die child;

	operand->kind = die_type(type, &child) && type_peel(&child, &child) &&
					number_kind(&child, operand->size) == OPERAND_UNSIGNED
				? OPERAND_UNSIGNED
				: OPERAND_SIGNED;
	operand->enumerators = (uint32_t)prototype->enumerators.count;
	die_for_each(&child, type) {
		if (dwarf_tag(&child) != DW_TAG_enumerator ||
		    operand->enumerator_count == MAX_ENUMERATORS)
			continue;

		struct enumerator *enumerator = array_add(&prototype->enumerators);

		enumerator->value = die_number(&child, DW_AT_const_value, 0);
		snprintf(enumerator->name, sizeof(enumerator->name), "%s", die_name(&child));
		operand->enumerator_count++;
	}
}

static void describe(struct prototype *prototype, Dwarf_Die *declared, struct operand *operand)
{
	uint64_t size = type_size(declared);
	Dwarf_Die type;

	type_write_name(declared, operand->type, sizeof(operand->type));
	operand->kind = OPERAND_OPAQUE;
	if (!size || size > sizeof(uint64_t) || !type_peel(declared, &type))
		return;
	operand->size = (uint8_t)size;
	if (type_is_pointer(&type))
		operand->kind = pointer_kind(&type);
	else if (dwarf_tag(&type) == DW_TAG_enumeration_type)
		read_enumerators(prototype, &type, operand);
	else if (dwarf_tag(&type) == DW_TAG_base_type)
		operand->kind = number_kind(&type, size);
}

static Dwarf_Off origin_of(const void *parameter)
{
	Dwarf_Die die = *(const Dwarf_Die *)parameter;
	Dwarf_Attribute origin;

	if (dwarf_attr(&die, DW_AT_abstract_origin, &origin) && !dwarf_formref_die(&origin, &die))
		return 0;
	return dwarf_dieoffset(&die);
}

static int compare_origins(const void *left, const void *right)
{
	return ORDER(origin_of(left), origin_of(right));
}

static void list_pack(Dwarf_Die *pack, die_array *parameters)
{
	Dwarf_Die child;

	die_for_each(&child, pack)
		*array_add(parameters) = child;
}

/* Returns whether it is variadic. */
static bool list_parameters(Dwarf_Die *function, die_array *parameters)
{
	Dwarf_Die child;
	bool is_variadic = false;

	die_for_each(&child, function) {
		is_variadic |= dwarf_tag(&child) == DW_TAG_unspecified_parameters;
		if (dwarf_tag(&child) == DW_TAG_formal_parameter)
			*array_add(parameters) = child;
		else if (dwarf_tag(&child) == DW_TAG_GNU_formal_parameter_pack)
			list_pack(&child, parameters);
	}
	return is_variadic;
}

/* Of the compilers for C and C++, only clang leaves out arguments without renaming the function. */
static bool is_optimised_by_clang(Dwarf_Die *function, Dwarf_Die *unit)
{
	Dwarf_Attribute found;
	const char *producer = dwarf_formstring(dwarf_attr(unit, DW_AT_producer, &found));

	return producer && strstr(producer, "clang") &&
	       (dwarf_hasattr(function, DW_AT_call_all_calls) ||
		dwarf_hasattr(function, DW_AT_GNU_all_call_sites));
}

static bool has_c_convention(Dwarf_Die *function, Dwarf_Die *unit)
{
	int language = dwarf_srclang(unit);

	return die_number(function, DW_AT_calling_convention, DW_CC_normal) == DW_CC_normal &&
	       language != DW_LANG_Rust && language != DW_LANG_Go && language != DW_LANG_Swift &&
	       language != DW_LANG_Fortran77 && language != DW_LANG_Fortran90 &&
	       language != DW_LANG_Fortran95 && language != DW_LANG_Fortran03 &&
	       language != DW_LANG_Fortran08;
}

/* A C function that is defined without a prototype is given its floats as doubles. */
static bool promotes_floats(Dwarf_Die *function, Dwarf_Die *unit)
{
	int language = dwarf_srclang(unit);

	return (language == DW_LANG_C || language == DW_LANG_C89 || language == DW_LANG_C99 ||
		language == DW_LANG_C11) &&
	       !dwarf_hasattr_integrate(function, DW_AT_prototyped);
}

static bool read_constant(Dwarf_Attribute *attribute, struct operand *operand)
{
	Dwarf_Block block;

	if (dwarf_formblock(attribute, &block) != 0)
		return dwarf_formudata(attribute, &operand->at) == 0;
	if (block.length != operand->size)
		return false;
	memcpy(&operand->at, block.data, block.length);
	return true;
}

/* Where the convention may not hold, only what DWARF says of the first instruction is believed. */
static void place_by_location(Dwarf_Die *parameter, uint64_t start, struct operand *operand)
{
	Dwarf_Attribute found;
	Dwarf_Op *steps;
	size_t count;

	if (dwarf_attr(parameter, DW_AT_const_value, &found)) {
		if (read_constant(&found, operand))
			operand->place = PLACE_CONSTANT;
	} else if (dwarf_attr(parameter, DW_AT_location, &found) &&
		   dwarf_getlocation_addr(&found, start, &steps, &count, 1) == 1 && count == 1) {
		if (steps->atom >= DW_OP_reg0 && steps->atom <= DW_OP_reg31)
			passing_place_register(steps->atom - DW_OP_reg0, operand);
		else if (steps->atom == DW_OP_regx)
			passing_place_register((unsigned)steps->number, operand);
	}
}

void prototype_read(struct prototype *prototype, struct binary *binary,
		    const struct binary_function *function)
{
	struct signature *signature = &prototype->signature;
	struct passing passing = { 0 };
	AUTO_FREE die_array parameters = { 0 };
	Dwarf_Die die, unit, type, peeled;

	if (!binary_find_entry(binary, function, &die) || !dwarf_diecu(&die, &unit, NULL, NULL)) {
		signature->has_more = true;
		signature->result.kind = OPERAND_POINTER;
		return;
	}

	bool is_clone = strchr(function->symbol, '.');
	bool may_drop = is_optimised_by_clang(&die, &unit);
	bool is_regular = !is_clone && has_c_convention(&die, &unit) &&
			  (!may_drop || dwarf_hasattr_integrate(&die, DW_AT_external));

	if (die_type(&die, &type) && type_peel(&type, &peeled)) {
		describe(prototype, &type, &signature->result);
		if (is_regular)
			passing_place_result(&passing, &type, &signature->result);
	}
	signature->has_more =
		list_parameters(&die, &parameters) || parameters.count > SIGNATURE_MAX_ARGUMENTS;
	if (is_clone)
		array_sort(&parameters, compare_origins);
	array_for_each(parameter, &parameters) {
		if (signature->count == SIGNATURE_MAX_ARGUMENTS || !die_type(parameter, &type))
			break;

		/* After link-time optimisation, gcc may list a clone's parameter twice. */
		if (parameter > parameters.items &&
		    origin_of(parameter) == origin_of(parameter - 1))
			continue;

		struct operand *operand = &signature->arguments[signature->count++];

		if (*die_name(parameter))
			snprintf(operand->name, sizeof(operand->name), "%s", die_name(parameter));
		else
			snprintf(operand->name, sizeof(operand->name), "arg%u", signature->count);
		describe(prototype, &type, operand);
		operand->is_promoted = is_regular && operand->kind == OPERAND_FLOAT &&
				       operand->size < sizeof(double) &&
				       promotes_floats(&die, &unit);
		if (is_regular)
			passing_place_argument(&passing, &type, operand);

		/* Callers need not pass an argument that is never used. */
		if (may_drop && !dwarf_hasattr(parameter, DW_AT_location))
			operand->place = PLACE_NOWHERE;
		if (operand->place == PLACE_NOWHERE)
			place_by_location(parameter, function->start, operand);
	}
}

void prototype_store(struct prototype *prototype, byte_array *answer)
{
	struct signature *signature = &prototype->signature;
	size_t size = signature_size(signature);

	for (uint32_t i = 0; i <= signature->count; i++) {
		struct operand *operand = i ? &signature->arguments[i - 1] : &signature->result;

		operand->enumerators =
			(uint32_t)(size + operand->enumerators * sizeof(struct enumerator));
	}
	array_append(answer, signature, size);
	array_append(answer, prototype->enumerators.items,
		     prototype->enumerators.count * sizeof(struct enumerator));
	free(prototype->enumerators.items);
}
