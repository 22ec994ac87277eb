/*
 * Logs functions with their public names; see exports.h. A function that is first called while its
 * package is being imported may not be exported yet. It is looked up again when that import ends,
 * and its record is then repeated with the name.
 */
#pragma once

#include "libmcount/code/modules.h"
#include "libmcount/cpython/api.h"

/* Who keeps the function's handle, which changes if a pattern matches a name that comes late. */
struct handle_keeper {
	void (*replace)(const struct handle_keeper *keeper, handle_t handle);
	uint64_t key;
	PyObject *code; /* or NULL; it is kept alive while the name is awaited */
};

/*
 * As action_name(), for a record that has yet to get its public name. `library` is the extension
 * that holds the function, or NULL. For use inside runtime_call(), with or without the GIL.
 */
handle_t public_names_decide(handle_t earlier, struct log_record *record, handle_t kind,
			     const struct module *library, struct handle_keeper keeper);

/* Call this with the GIL, whenever an import may have ended. */
void public_names_settle(void);

/* Call this when the interpreter has ended. */
void public_names_forget(void);
