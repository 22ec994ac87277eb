/*
 * Trees that are derived from a calling-context tree. In each, as in the original, a node's total
 * is its self time plus its children's totals. None is sorted.
 */
#pragma once

#include "utils/analysis/tree.h"

/* These change the tree in place. Fold recursion after hiding and after reshape_callees(). */

/* Leaves out, as -H would, the native functions of CPython itself, which --interpreter records. */
void reshape_fold_interpreter(struct tree *tree, const struct trace *trace);
bool reshape_is_of_interpreter(const struct function *function);

/*
 * Merges a frame into the frame of the same function that it is inside, however long the cycle, so
 * that no function is twice on a path. In its place stays a leaf with no counts and no time, whose
 * `folded` is the number of calls and resumes that went back from there.
 */
void reshape_fold_recursion(struct tree *tree, const struct trace *trace);

/* Keeps this many levels, as -D would. */
void reshape_cut(struct tree *tree, uint32_t levels);

/* The rest initialise `to`. */

/* The function is the root's only child, with what it calls on all paths merged below it. */
void reshape_callees(struct tree *to, const struct tree *from, uint32_t function);

/*
 * In a tree that is upside down, a node's children are its callers. Its counts and its total are
 * those of the first function on its path, when called along that path, and its self time is the
 * part for which no further caller is shown. Its site is that of the call that it makes.
 *
 * Such a tree can have the square of the original's nodes, so it has at most `levels`, or this many
 * if that is 0.
 */
#define RESHAPE_LEVELS 256u

/*
 * Upside down, with the function as the root's only child. A recursive call is counted but adds no
 * time, and its path ends at the frame of the function that it is inside.
 */
void reshape_callers(struct tree *to, const struct tree *from, uint32_t function, uint32_t levels);

/* The same counts and times, along paths whose recursion is folded. That of `from` must not be. */
void reshape_folded_callers(struct tree *to, const struct tree *from, const struct trace *trace,
			    uint32_t function, uint32_t levels);

/*
 * Upside down, with every function as a child of the root and its self time as its total. A node
 * with less than `least` nanoseconds gets no children.
 */
void reshape_bottom_up(struct tree *to, const struct tree *from, uint32_t levels, uint64_t least);
