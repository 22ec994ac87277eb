/*
 * The name in a thread's identity is usually the kernel's, which gives way to a NOTE_THREAD_NAME. A
 * name that replaces a Python thread's is there as a zero byte, its form, and then that form's
 * data.
 */
#pragma once

#include <string.h>

#include "utils/format/checksum.h"
#include "utils/format/ring.h"

enum thread_name_form {
	THREAD_NAME_PLAIN,
	THREAD_NAME_DIGEST, /* of the text of a LOG_THREAD_NAMES record, in the process's log */
	THREAD_NAME_SHORT,  /* as much of the text as fits; not always terminated */
};

#define THREAD_NAME_DATA 2
#define THREAD_NAME_DIGEST_SIZE 6
#define THREAD_NAME_SHORT_SIZE (sizeof(((struct thread_identity *)0)->name) - THREAD_NAME_DATA)

/* Never 0. */
static inline uint64_t thread_name_digest(const char *text, size_t length)
{
	return checksum_bytes(1, text, length) >> (64 - 8 * THREAD_NAME_DIGEST_SIZE) | 1;
}

static inline enum thread_name_form thread_name_form(const struct thread_identity *identity)
{
	return identity->name[0] ? THREAD_NAME_PLAIN : (enum thread_name_form)identity->name[1];
}

static inline uint64_t thread_name_get_digest(const struct thread_identity *identity)
{
	uint64_t digest = 0;

	memcpy(&digest, identity->name + THREAD_NAME_DATA, THREAD_NAME_DIGEST_SIZE);
	return digest;
}

static inline void thread_name_set_digest(struct thread_identity *identity, uint64_t digest)
{
	char name[sizeof(identity->name)] = { 0, THREAD_NAME_DIGEST };

	memcpy(name + THREAD_NAME_DATA, &digest, THREAD_NAME_DIGEST_SIZE);
	memcpy(identity->name, name, sizeof(name));
}

static inline void thread_name_set_short(struct thread_identity *identity, const char *text)
{
	char name[sizeof(identity->name)] = { 0, THREAD_NAME_SHORT };

	memcpy(name + THREAD_NAME_DATA, text, strnlen(text, THREAD_NAME_SHORT_SIZE));
	memcpy(identity->name, name, sizeof(name));
}
