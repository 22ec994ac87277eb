/* The wrappers of allocators that are exported functions. The first row of each is its malloc. */
#pragma once

#include "libmcount/features/memory/binding.h"

/* Those of libc. */
extern struct binding c_allocators[];

/* What another malloc's library may also have. libstdc++'s own operators call malloc and free. */
extern struct binding own_allocators[];

extern struct binding python2_allocators[];
