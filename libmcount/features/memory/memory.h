/*
 * record --memory; see utils/format/heap.h. Without that option nothing is wrapped.
 *
 *   allocators.c  wraps malloc and its kin, C++'s operators, and Python 2's allocator
 *   anonymous.c   wraps mmap and its kin, and keeps the ranges that they gave
 *   domains.c     hooks Python 3's allocators
 *   binding.c     puts the wrappers in place, and takes them out
 *   blocks.c      samples the small blocks, and remembers those that are recorded
 *   changes.c     writes the events
 *
 * These functions are for the table of features.
 */
#pragma once

#include <link.h>
#include <stdbool.h>
#include <stdint.h>

void heap_meet(const struct link_map *object, bool is_starting);
void heap_forget_range(uintptr_t start, uintptr_t end);

void heap_begin_block(bool has_python);
void heap_end_block(void);

void heap_begin_interpreter(void);
void heap_begin_program(void);
void heap_end_interpreter(void);

/*
 * Whether the runtime calls this function only on the program's behalf. With `from_outside`, a call
 * that the function's own library has made does not count.
 */
bool heap_is_relayed(uintptr_t function, bool from_outside);
