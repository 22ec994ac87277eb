/*
 * Copies of the seccomp filters that the program has installed. sys() tries each of the runtime's
 * system calls against the copies first, and so never makes a call that a filter forbids.
 *
 * A filter binds the thread that installs it and the threads and children that it then starts, or
 * else every thread. We do not know which thread started which, so a thread is assumed to be bound
 * by all the filters that existed when it first entered the runtime.
 */
#pragma once

#include <linux/filter.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A bit for each filter. */
typedef uint64_t filter_set;

/* Forbids everything. It stands for strict mode, and for filters that we have no room to copy. */
#define FILTER_STRICT ((filter_set)1 << 63)

/* Returns the filters that bind the calling thread. */
filter_set filters_binding(void);

/* Whether a set lets the runtime make a system call. */
bool filters_allow(filter_set set, long number, const long arguments[6]);

/* At a thread's first slow path, binds the thread by the filters that exist so far. */
void filters_meet_thread(void);

/* Copies a filter and returns its bit, which binds nobody yet. Callers must exclude each other. */
filter_set filters_keep(const struct sock_filter *code, size_t length);

/* Sets the calling thread's filters. In a vfork child, this changes the parent's set too. */
void filters_bind(filter_set set);

/* Binds every thread by a set that is about to be installed, until this is called with 0. */
void filters_announce(filter_set set);

/* Makes the calling thread's set bind later threads, or with `is_for_all`, every thread. */
void filters_spread(bool is_for_all);

/* Encode the calling thread's filters for a program that it executes. The size counts the NUL. */
size_t filters_text_size(void);
char *filters_put_text(char *at, size_t size);

/* Binds every thread by the filters that filters_put_text() encoded. `text` may be NULL. */
void filters_take_text(const char *text);
