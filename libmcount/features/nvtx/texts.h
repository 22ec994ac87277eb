/* NVTX's messages: narrow, wide or registered, and each in a domain. Any thread may call these. */
#pragma once

#include <stdint.h>

/* A longer text is cut. */
#define NVTX_TEXT_SIZE 1024

/* The numbers are NVTX's. */
enum nvtx_form {
	NVTX_NO_TEXT,
	NVTX_NARROW,
	NVTX_WIDE,
	NVTX_REGISTERED,
};

struct nvtx_message {
	int32_t form;
	union {
		const void *text;
		uintptr_t handle;
	};
};

/*
 * Keeps a copy of a string, or of a domain's name, for as long as the process lasts. Returns the
 * handle for it, or 0. Equal texts have one handle, and a handle is never dereferenced.
 */
uintptr_t nvtx_register(struct nvtx_message message);

/* Writes "DOMAIN:MESSAGE" in UTF-8, or only the message if `domain` is 0. Returns `buffer`. */
const char *nvtx_spell(char buffer[NVTX_TEXT_SIZE], uintptr_t domain, struct nvtx_message message);
