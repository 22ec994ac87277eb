/* What NVTX's functions do under xtrace: a range becomes a region, and a mark becomes a mark. */
#pragma once

enum nvtx_module {
	NVTX_CORE = 1,
	NVTX_DOMAINS = 5,
	NVTX_PAYLOADS = 2, /* an extension, and those have numbers of their own */
};

struct nvtx_function {
	enum nvtx_module module;
	unsigned slot;
	void *function;
};

/* Ends with a row of zeros. */
extern const struct nvtx_function nvtx_functions[] __attribute__((visibility("hidden")));
