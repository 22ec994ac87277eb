/*
 * Names the native functions of a trace from the binaries on disk. The recorder does so and stores
 * the answers; a reader does it for whatever the recorder did not live to see.
 */
#pragma once

#include "utils/format/log.h"

struct resolver;

struct resolver *resolver_new(void);
void resolver_free(struct resolver *resolver);

/* Takes a LOG_MODULE or LOG_PIN record. */
void resolver_add_module(struct resolver *resolver, const struct log_record *record);

/* Takes a LOG_PIN, and opens the module's file while it is still there. False if it is not. */
bool resolver_pin(struct resolver *resolver, const struct log_record *pin);

/* Then a copy at `path` may stand in for it. The caller may delete the copy at once. */
void resolver_pin_copy(struct resolver *resolver, const struct log_record *pin, const char *path);

/* The path of a module, or "" if it is not known. It lasts as long as the resolver. */
const char *resolver_path(const struct resolver *resolver, uint64_t module);

/*
 * Makes the LOG_SYMBOL record for a LOG_NATIVE one. Its strings are valid until the next call. With
 * no symbol, the name is library+offset. Returns false if that is because the file is gone.
 */
bool resolver_name(struct resolver *resolver, const struct log_record *native,
		   struct log_record *symbol);
