/* Matches the recording's patterns against a function's name. */
#pragma once

/* Returns the bits of enum select_mark that apply. For use inside runtime_call(). */
unsigned marks_of(const char *module, const char *qualname, const char *file);
