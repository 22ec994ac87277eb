/*
 * Records PyTorch's operators, autograd nodes and record_function ranges. PyTorch tells of these
 * through the RecordFunction callbacks that its own profiler uses, and we add ours beside those.
 *
 * All of these are for use inside runtime_call(); see core/feature.h.
 */
#pragma once

#include "libmcount/core/feature.h"

void torch_meet(const struct link_map *object, bool is_starting);
void torch_forget_range(uintptr_t start, uintptr_t end);
void torch_begin_block(bool has_python);

/* Adds our callbacks if the process is recording, and otherwise removes them. */
void torch_follow(void);

/* Leaves a gap if the builtin is the one that removes every tool's callbacks. */
void torch_flag_builtin(struct action *action, const char *qualname);
