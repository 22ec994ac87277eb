/* What the recording's filters say of a function that is known by name. */
#pragma once

/* Call before marks_of(), as an interpreter starts. */
void marks_setup(void);

/* Returns enum select_mark. */
unsigned marks_of(const char *module, const char *qualname, const char *file);
