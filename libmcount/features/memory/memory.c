#include "libmcount/features/memory/memory.h"

#include <pthread.h>
#include <string.h>

#include "libmcount/code/modules.h"
#include "libmcount/core/runtime.h"
#include "libmcount/cpython/api.h"
#include "libmcount/features/memory/allocators.h"
#include "libmcount/features/memory/anonymous.h"
#include "libmcount/features/memory/blocks.h"
#include "libmcount/features/memory/changes.h"
#include "libmcount/features/memory/domains.h"
#include "libmcount/os/lookup.h"

static struct binding *const tables[] = { c_allocators, own_allocators, mappers,
					  python2_allocators };

static bool is_bound;
static bool calls_own_allocator; /* Python 2 does so through its imports */

static void note_own_call(const char *name, uintptr_t *place UNUSED)
{
	calls_own_allocator |= strcmp(name, python2_allocators->name) == 0;
}

/* This comes before the interpreter starts, since types then copy PyObject_Free's address. */
static void bind_python2(const struct link_map *object)
{
	if (python2_allocators->is_bound || !lookup_in(object, "PyString_AsString") ||
	    !lookup_in(object, python2_allocators->name))
		return;
	calls_own_allocator = false;
	lookup_each_reference(object, note_own_call);
	if (calls_own_allocator)
		binding_wrap(python2_allocators, object);
}

static void bind_all(void)
{
	const struct link_map *allocator = binding_find_definer("malloc");

	/* Calls within the executable pass no import, so their frees would be missed. */
	if (allocator != lookup_first_object()) {
		anonymous_leave_out(allocator);
		binding_wrap(c_allocators, NULL);
		binding_wrap(own_allocators, allocator);
	}
	binding_wrap(mappers, NULL);
	binding_update(tables, COUNT_OF(tables));
}

static void unbind_all(void)
{
	binding_unwrap(c_allocators);
	binding_unwrap(own_allocators);
	binding_unwrap(mappers);
	binding_update(tables, COUNT_OF(tables));
}

/* Its malloc has no default version, so no lookup finds it, and it calls libc's by another name. */
static void check_for_debug_malloc(void)
{
	for (const struct link_map *at = lookup_first_object(); at; at = at->l_next) {
		const char *name = lookup_soname(at);

		if (name && strcmp(name, "libc_malloc_debug.so.0") == 0)
			process_gap(
				"libc_malloc_debug is loaded, so --memory lacks malloc's blocks",
				0);
	}
}

static void turn_on(void)
{
	static bool follows_forks;

	if (!follows_forks)
		pthread_atfork(NULL, NULL, blocks_restart_sampling);
	follows_forks = true;
	if (!blocks_set_up()) {
		process_gap("out of memory; allocations are left out", 0);
		return;
	}
	if (!is_bound)
		modules_hold(runtime_call_plain, bind_all);
	is_bound = true;
	modules_hold(runtime_call_plain, check_for_debug_malloc);
	if (!c_allocators->is_bound)
		process_gap("the executable has a malloc of its own, so --memory counts the memory "
			    "that it maps, and not its blocks",
			    0);
	blocks_restart_sampling();
	changes_set_step(recording.control->memory_step);
}

static void turn_off(bool may_unbind)
{
	changes_set_step(0);
	if (!is_bound || !may_unbind)
		return;
	domains_unhook();
	modules_hold(runtime_call_plain, unbind_all);
	is_bound = false;
}

static void bind_python2_now(void *object)
{
	bind_python2(object);
	if (python2_allocators->is_bound)
		binding_update(tables, COUNT_OF(tables));
}

void heap_meet(const struct link_map *object, bool is_starting UNUSED)
{
	static bool has_begun;

	if (!recording.control->memory_step || runtime.is_late || recording_is_over())
		return;
	if (!has_begun)
		turn_on();
	has_begun = true;
	if (!python2_allocators->is_bound)
		modules_hold(bind_python2_now, (void *)object);
}

void heap_forget_range(uintptr_t start, uintptr_t end)
{
	for (struct binding *row = python2_allocators; row->name; row++)
		row->is_bound &= (uintptr_t)*row->real < start || (uintptr_t)*row->real >= end;
}

static void hook_python(void)
{
	if (python.layout.version > PY(2, 7) ? !domains_hook() : !python2_allocators->is_bound)
		process_gap("cannot hook this Python's allocator, so --memory counts the memory "
			    "that it maps, and not its small objects",
			    0);
}

void heap_begin_block(bool has_python)
{
	if (!recording.control->memory_step) {
		turn_off(true);
		return;
	}
	turn_on();
	if (has_python) {
		hook_python();
		changes_begin_program();
	}
}

/* Binding takes a millisecond or more, so a series of blocks does it once. */
void heap_end_block(void)
{
	turn_off(!recording.control->keeps_patches);
}

void heap_begin_interpreter(void)
{
	if (!changes_are_on())
		return;
	hook_python();
	changes_begin_interpreter(recording.control->startup);
}

void heap_begin_program(void)
{
	if (changes_are_on())
		changes_begin_program();
}

void heap_end_interpreter(void)
{
	changes_end_program();
	domains_unhook();
}

static bool is_called_from_within(uintptr_t allocator)
{
	return blocks_own.is_inside &&
	       modules_known((uintptr_t)blocks_own.caller) == modules_known(allocator);
}

bool heap_is_relayed(uintptr_t function, bool from_outside)
{
	for (size_t i = 0; i < COUNT_OF(tables); i++)
		for (const struct binding *row = tables[i]; row->name; row++)
			if (row->is_bound && (uintptr_t)*row->real == function)
				return !from_outside || tables[i] == mappers ||
				       !is_called_from_within(function);
	return domains_relay(function);
}
