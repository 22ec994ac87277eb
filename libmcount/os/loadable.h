/*
 * Whether the loader will put the runtime into a program that this process is about to execute.
 * Safe in a vfork child and in a signal handler.
 */
#pragma once

enum obstacle {
	OBSTACLE_NONE, /* also if the file cannot be run or read */
	OBSTACLE_STATIC,
	OBSTACLE_PRIVILEGED,
	OBSTACLE_FOREIGN, /* its loader would try the runtime, and complain or fail */
};

/* `path` is relative to the descriptor `folder`. If `path` is empty, `folder` is the program. */
enum obstacle loadable_check(int folder, const char *path);

/* As loadable_check(), for a name that is searched for in `folders`: a PATH, or NULL. */
enum obstacle loadable_search(const char *name, const char *folders);

/* Describes the obstacle in words that follow a subject, such as "is statically linked". */
const char *loadable_reason(enum obstacle obstacle);
