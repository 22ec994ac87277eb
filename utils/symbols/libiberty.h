/* libiberty's demanglers, whose header is not in the same folder on every system. */
#pragma once

#define HAVE_DECL_BASENAME 1 /* or libiberty declares its own */

#if __has_include(<libiberty/demangle.h>)
#include <libiberty/demangle.h>
#else
#include <demangle.h> /* Fedora and RHEL */
#endif
