/*
 * Which top-level package each function belongs to. Compiled code may name no module, or a private
 * one, and then belongs to the package that ships its binary.
 */
#pragma once

#include "utils/trace/trace.h"

/* Sets each function's `package`. Call this once the standard library is known. */
void shipping_assign(struct trace *trace);
