/*
 * Whether the loader will put the runtime into a program that this process is about to execute.
 * Safe in a vfork child and in a signal handler.
 */
#pragma once

enum obstacle {
	OBSTACLE_NONE, /* or the file cannot be run, or cannot be read */
	OBSTACLE_STATIC,
	OBSTACLE_PRIVILEGED,
	OBSTACLE_FOREIGN, /* its loader would try, and complain or fail */
};

/* `path` is relative to the descriptor `folder`, or is empty if that is the program itself. */
enum obstacle loadable_check(int folder, const char *path);

/* The same for a name that is looked for in a PATH, which may be NULL. */
enum obstacle loadable_search(const char *name, const char *folders);

/* Follows "it" in a sentence. */
const char *loadable_reason(enum obstacle obstacle);
