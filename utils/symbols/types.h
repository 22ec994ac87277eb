/* Questions about DWARF's entries and types. */
#pragma once

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <stdbool.h>

/* How far types are followed, since damaged DWARF may go round in circles. */
#define TYPE_MAX_DEPTH 24

#define die_for_each(child, parent)                                                                \
	for (int end_ = dwarf_child(parent, child); !end_; end_ = dwarf_siblingof(child, child))

/* These follow an entry to its declaration. A missing name is "", and void has no type. */
uint64_t die_number(Dwarf_Die *die, unsigned attribute, uint64_t otherwise);
const char *die_name(Dwarf_Die *die);
bool die_type(Dwarf_Die *die, Dwarf_Die *type);

/* Takes off typedefs and qualifiers. False for void. */
bool type_peel(Dwarf_Die *type, Dwarf_Die *peeled);

/* 0 if it is not known. */
uint64_t type_size(Dwarf_Die *type);

/* These two take a peeled type. A reference counts as a pointer. */
bool type_is_record(Dwarf_Die *type);
bool type_is_pointer(Dwarf_Die *type);

/* Appends the type as C writes it, as far as it fits. */
void type_write_name(Dwarf_Die *type, char *name, size_t size);

enum copying {
	COPYING_PLAIN,
	COPYING_BY_CODE, /* so that the class is passed by reference */
	COPYING_UNKNOWN,
};

/* What one of its methods says about how a C++ class is copied. */
enum copying type_copying(Dwarf_Die *type, Dwarf_Die *method);
