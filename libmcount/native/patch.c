#include "libmcount/native/patch.h"

#include <string.h>
#include <sys/auxv.h>

#include "libmcount/code/apply.h"
#include "libmcount/code/helper.h"
#include "libmcount/code/modules.h"
#include "libmcount/core/runtime.h"
#include "libmcount/cpython/api.h"
#include "libmcount/os/lookup.h"
#include "utils/format/scope.h"

/* The helper is given the module's path, so use the same path here to reach the same decisions. */
static struct patch_subject subject_of(const struct link_map *object)
{
	return (struct patch_subject){
		.path = modules_is_plain_path(object->l_name)
				? object->l_name
				: modules_find((uintptr_t)object->l_ld)->path,
		.is_executable = !object->l_prev,
		.is_interpreter = object == python.object || lookup_in(object, "Py_GetVersion"),
		.soname = lookup_soname(object),
	};
}

/* The loader, the vDSO and the runtime itself are never patched. */
static bool is_wanted(const struct link_map *object, struct patch_subject *subject)
{
	if (object->l_prev &&
	    (!strchr(object->l_name, '/') || object->l_addr == getauxval(AT_BASE) ||
	     runtime_contains((uintptr_t)object->l_ld)))
		return false;
	*subject = subject_of(object);
	return patch_is_wanted(runtime.control, subject);
}

static bool is_patched(const struct link_map *object)
{
	const struct module *module = modules_known((uintptr_t)object->l_ld);

	return module && module->chosen.tried;
}

static void apply_all(struct module *module)
{
	const struct patch_file *file = &module->chosen.file;
	long result = apply_begin(module, &module->chosen, 0, UINT64_MAX);
	bool all_fit = true;

	for (size_t i = 0; result == 0 && i < file->header->count; i++)
		all_fit &= apply_patch(module, &module->chosen, &file->patches[i]);
	apply_end(module, 0, UINT64_MAX);
	if (result < 0)
		process_gap("cannot change the code of a binary, so its functions are not patched",
			    (int)-result);
	if (!all_fit)
		process_gap("a binary's code in memory is not as in its file; some functions are "
			    "not patched",
			    0);
}

static void patch_module(struct module *module, const struct patch_subject *subject)
{
	const char roles[] = { subject->is_executable ? 'x' : '-',
			       subject->is_interpreter ? 'i' : '-', '\0' };
	const struct patch_file *file = &module->chosen.file;
	const struct helper_question question = {
		.command = "patch",
		.roles = roles,
		.loss = "cannot analyse a binary, so none of its functions are patched",
	};

	module->chosen.tried = true;

	struct helper_answer answer = helper_ask(module, &question);

	if (!patch_file_open(&module->chosen.file, answer.data, answer.size)) {
		process_gap(answer.reason, answer.error);
		return;
	}
	if (file->header->count)
		apply_all(module);
	if (!module->is_reloaded)
		apply_log(module, (struct log_string){ file->text, file->header->text_size });
}

static bool is_single_threaded(void)
{
	const char *flag = lookup_anywhere("__libc_single_threaded");
	char status[2048] = "";

	if (flag && *flag)
		return true;
	sys_read_path("/proc/self/status", status, sizeof(status) - 1);
	return strstr(status, "\nThreads:\t1\n") != NULL;
}

static void patch_all(void *loading)
{
	struct patch_subject subject;
	struct dl_phdr_info holder;
	bool has_holder = loading && lookup_holder((uintptr_t)loading, &holder);

	for (const struct link_map *object = lookup_first_object(); object;
	     object = object->l_next) {
		if (is_patched(object) || !is_wanted(object, &subject))
			continue;
		if (!(has_holder && lookup_segment(&holder, (uintptr_t)object->l_ld)) &&
		    !is_single_threaded())
			continue;

		struct module *module = modules_find((uintptr_t)object->l_ld);

		process_lock_patches();
		if (module->number)
			patch_module(module, &subject);
		process_unlock_patches();
	}
}

void patch_new_binaries(uintptr_t loading)
{
	if (runtime.patching)
		runtime_call(patch_all, (void *)loading);
}

static void check_missed(void *unused)
{
	struct patch_subject subject;

	(void)unused;
	for (const struct link_map *object = lookup_first_object(); object; object = object->l_next)
		if (!is_patched(object) && is_wanted(object, &subject))
			process_gap("a library gave no notice of being loaded, so its functions "
				    "are not patched",
				    0);
}

void patch_check_missed(void)
{
	if (runtime.patching)
		runtime_call(check_missed, NULL);
}
