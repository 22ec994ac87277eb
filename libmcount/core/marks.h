/* What the recording's filters say of a function that is known by name. */
#pragma once

/* Returns enum select_mark. For use inside runtime_call(). */
unsigned marks_of(const char *module, const char *qualname, const char *file);
