/*
 * Copies of the seccomp filters that the program has installed. sys() tries each of the runtime's
 * system calls against them first, and so never makes one that would be punished.
 *
 * A filter binds the thread that installs it and the threads and children that it then starts, or
 * else every thread. A thread's parent is unknown here, so a thread is taken to be bound by all the
 * filters that there were when the runtime first met it.
 */
#pragma once

#include <linux/filter.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A bit for each filter. */
typedef uint64_t filter_set;

/* This one forbids everything. It stands for strict mode, and for filters that there is no room
 * for. */
#define FILTER_STRICT ((filter_set)1 << 63)

/* Those that bind the calling thread. */
filter_set filters_binding(void);

/* Whether a set lets the runtime make a system call. */
bool filters_allow(filter_set set, long number, const long arguments[6]);

/* Every slow path begins with this. */
void filters_meet_thread(void);

/* Copies a filter, which binds nobody yet. Threads must take turns at it. */
filter_set filters_keep(const struct sock_filter *code, size_t length);

/* Says which bind the calling thread. A vfork child changes its parent's set too. */
void filters_bind(filter_set set);

/* Binds every thread by a set that is about to be installed, until this is called with 0. */
void filters_announce(filter_set set);

/* Makes the calling thread's set bind later threads, or with `is_for_all`, every thread. */
void filters_spread(bool is_for_all);

/* The calling thread's set as text, for a program that it executes. The size counts the NUL. */
size_t filters_text_size(void);
char *filters_put_text(char *at, size_t size);

/* Binds every thread by the filters in such a text, which may be NULL. */
void filters_take_text(const char *text);
