/*
 * In some releases, specialised instructions call Python functions without going through the
 * PEP 523 slot: __getitem__ in early 3.11, and __init__ in early 3.13.
 */
#pragma once

#include <stdbool.h>

/* Probes the interpreter, and closes the shortcuts that it can. False if any is left. */
bool shortcuts_close(void);
