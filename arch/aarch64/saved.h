/*
 * The words that a hook puts on the stack before it calls C. Word n is register xn, from 0 to 15
 * and for 18. These are the others.
 */
#pragma once

#define ARCH_SAVED_LOST 16 /* a bit for each of x0 to x7 that no longer has its argument */
#define ARCH_SAVED_RESUME 17
#define ARCH_SAVED_POSITION 19
#define ARCH_SAVED_FP 20
#define ARCH_SAVED_SLOT 21
#define ARCH_SAVED_WORDS 22

/* Only _mcount goes on, with x19 to x28. */
#define ARCH_SAVED_X19 22
#define ARCH_SAVED_ALL_WORDS 32
