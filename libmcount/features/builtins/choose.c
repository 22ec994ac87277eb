/* Decides which name a call is recorded under, since many Python names may share one C function. */
#include <stdlib.h>

#include "libmcount/code/apply.h"
#include "libmcount/core/owned_keys.h"
#include "libmcount/core/runtime.h"
#include "libmcount/core/thread_lifecycle.h"
#include "libmcount/core/triggers.h"
#include "libmcount/features/builtins/arrays.h"
#include "libmcount/features/builtins/bindings.h"
#include "libmcount/features/builtins/builtins.h"
#include "libmcount/features/builtins/compiled.h"
#include "libmcount/features/builtins/discover.h"
#include "libmcount/features/builtins/families.h"
#include "libmcount/features/builtins/numpy.h"
#include "libmcount/features/builtins/operators.h"
#include "libmcount/python/startup.h"

/*
 * A subject is the object that decides a call's name: a ufunc, a module, or a method's type. Its
 * address may be reused, so we watch the function that frees it, and then drop its handles.
 */
static struct address_map handles = ADDRESS_MAP_EMPTY; /* by subject and callable */
static struct owned_keys by_subject = OWNED_KEYS_OF(&handles);

ALWAYS_INLINE uintptr_t key_of(const struct callable *callable, PyObject *subject)
{
	return ((uintptr_t)subject >> 3 << CALLABLES_BITS | callable->number) + 1;
}

ALWAYS_INLINE PyObject *subject_of(const struct callable *callable, PyObject *self)
{
	if (!self || callable->is_named_by_self)
		return self;
	if (unlikely(callable->flags & PATCH_DIRECT) && !object_has_type(self))
		return NULL;

	PyObject *type = python_type(self);

	return callable->role == ROLE_METHOD &&
			       (type == python.module_type || type_has(type, TYPE_IS_TYPE))
		       ? self
		       : type;
}

static void forget(void *subject)
{
	owned_keys_forget(&by_subject, subject);
}

/* Watches the function that frees the subject. If that fails, keeps the subject alive instead. */
static void watch(PyObject *subject)
{
	bool is_type = object_is_type(subject);

	if (is_type && !type_has(subject, TYPE_IS_ON_HEAP))
		return;

	PyObject *type = is_type ? python.type_type : type_in_c(python_type(subject));
	uintptr_t function = type_slot(type, TYPE_DEALLOC);
	const struct callable *freer =
		python.layout.free_threaded
			? callables_find(function)
			: callables_hook(function, ROLE_FREES, type_name(type), "tp_dealloc");

	if (!freer || freer->role != ROLE_FREES)
		python.retain(subject);
}

static void remember(const struct callable *callable, PyObject *subject, handle_t handle)
{
	if (subject) {
		watch(subject);
		owned_keys_set(&by_subject, subject, key_of(callable, subject), handle);
	} else {
		process_store(&handles, key_of(callable, subject), handle);
	}
}

struct request {
	struct callable *callable;
	PyObject *self;
	handle_t handle;
};

static void name_call(void *argument)
{
	struct request *request = argument;
	struct callable *callable = request->callable;
	PyObject *self = request->self;
	const struct family *family = self ? family_of(python_type(self)) : NULL;
	bool is_members = callable->role == ROLE_METHOD && family && family->names_methods;

	request->handle = names_handle(callable, names_of(callable, self));
	if (callable->role == ROLE_OBJECT && family && family->relays)
		request->handle |= HANDLE_RELAYS;
	if (((callable->flags & (PATCH_METHOD | PATCH_SHARED)) == PATCH_METHOD && !is_members) ||
	    arrays_is_indexing(callable)) {
		callables_settle(callable, request->handle);
		return;
	}
	if (!callable->is_checked)
		callable->is_named_by_self =
			callable->role == ROLE_METHOD
				? is_members || (self && bindings_is_function(self))
				: callable->role != ROLE_TYPE_INIT &&
					  callable->role != ROLE_TYPE_CALL;
	__atomic_store_n(&callable->is_checked, true, __ATOMIC_RELEASE);
	remember(callable, subject_of(callable, self), request->handle);
}

/*
 * The helper finds PyMethodDefs by their shape, so this may be some other function, and a direct
 * caller may pass anything. So check that the GIL is held and `self` is an object before using it.
 */
static void check_and_name(void *argument)
{
	struct request *request = argument;
	struct callable *callable = request->callable;
	bool has_lock = objects_may_be_used();
	bool is_usable = has_lock && (!request->self || object_is_real(request->self));

	/* An old Nuitka gives a body an array in place of its function, which may look real. */
	if (is_usable && callable->argument)
		is_usable = request->self && family_of(python_type(request->self));
	if (has_lock && !is_usable && callable->has_owner) {
		request->self = NULL;
		is_usable = true;
	}
	if (is_usable) {
		objects_call(name_call, request);
	} else if (callable->has_owner && callable->role != ROLE_OBJECT) {
		request->handle = names_handle(callable, names_as_defined(callable));
	} else if (!callable->is_checked) {
		apply_refuse(callable->module, "it is not called as Python calls a function",
			     callable->name);
		callables_settle(callable, HANDLE_SILENT);
	}
}

__attribute__((noinline)) static handle_t choose_slowly(struct callable *callable, PyObject *self)
{
	struct request request = { callable, self, HANDLE_SILENT };
	const struct thread *thread =
		python.starting && startup_may_hide() ? NULL : thread_attach();

	if (thread && !thread->stopped)
		runtime_call(check_and_name, &request);
	return request.handle;
}

/* A watched function is recorded only if -P or its like has chosen it. */
static void decide_on_watched(void *argument)
{
	struct callable *callable = argument;
	handle_t handle = apply_chosen(callable->module, callable->address)
				  ? functions_log_patched(thread_own(), callable->address)
				  : HANDLE_SILENT;

	__atomic_store_n(&callable->handle, handle, __ATOMIC_RELEASE);
}

__attribute__((noinline)) static handle_t watch_call(struct callable *callable,
						     const uintptr_t *slot)
{
	void *first = arch_argument(slot, 0);

	if (callable->role == ROLE_OPERATOR)
		operators_begin(callable, slot);
	else if (callable->role == ROLE_ENTERS_BODY)
		compiled_meet(callable, first);
	else if (callable->role != ROLE_FREES)
		discover_from_call(callable, slot);
	else if (owned_keys_has(&by_subject, first))
		runtime_call(forget, first);
	if (!callable->handle && recording.patching && !triggers_are_idle() && thread_attach())
		runtime_call(decide_on_watched, callable);
	return callable->handle ? callable->handle : HANDLE_SILENT;
}

static bool is_relayed(const struct callable *callable, const uintptr_t *slot, handle_t handle)
{
	const struct thread *thread = thread_current;
	uintptr_t caller = functions_caller(thread, slot);

	return thread_top(thread, thread_state(thread))->function == (uint32_t)handle &&
	       caller >= callable->module->start && caller < callable->module->end;
}

handle_t builtins_choose(const uintptr_t *slot, uintptr_t pc)
{
	struct callable *callable = callables_find(pc);
	PyObject *self =
		unlikely(callable->argument) ? arch_argument(slot, 1) : arch_argument(slot, 0);

	if (callable->role == ROLE_NUMPY)
		return numpy_choose(callable, slot);
	if (callable->role > ROLE_NUMPY)
		return watch_call(callable, slot);
	if (unlikely(operators_are_watched) && callable->role == ROLE_OBJECT)
		operators_meet_call(slot);

	handle_t handle =
		__atomic_load_n(&callable->is_checked, __ATOMIC_ACQUIRE)
			? address_map_get(&handles, key_of(callable, subject_of(callable, self)))
			: 0;

	if (unlikely(!handle) && triggers_are_idle())
		return HANDLE_SILENT;
	if (unlikely(!handle))
		return choose_slowly(callable, self);
	return unlikely(handle & HANDLE_RELAYS) && is_relayed(callable, slot, handle)
		       ? HANDLE_SILENT
		       : handle;
}

void builtins_forget_subjects(void)
{
	owned_keys_forget_all(&by_subject);
}

void builtins_forget_handles(void)
{
	callables_unsettle();
	process_erase(&handles, 0, UINTPTR_MAX);
}

/* The last recording may have had --no-libcall, or -P patches that stood in for ours. */
void builtins_change_settings(void)
{
	builtins_forget_handles();
	builtins_note_unseen();
}

/* Forgets all handles, so that the next start-up's calls take the slow path, which hides them. */
void builtins_end(void)
{
	builtins_forget_search();
	if (recording.control->libcall)
		runtime_run(builtins_forget_handles);
}

/* With no frame open, the caller is the interpreter, flushing the standard streams or exiting. */
bool builtins_hides(const struct thread *thread, handle_t handle)
{
	return startup_may_hide() &&
	       (python.starting ||
		(!thread_depth(thread) && ((handle & HANDLE_STREAM) || !python.is_initialized())));
}
