/*
 * Regions, marks, and starting and stopping, for C and C++. See doc/recording-api.md.
 *
 * Only the first two functions need a library. The others do nothing unless xtrace is recording.
 *
 * SPDX-License-Identifier: MIT
 */
#ifndef XTRACE_H
#define XTRACE_H

#ifdef __cplusplus
extern "C" {
#endif

/*
 * Records this process into a data directory, as Python's xtrace.record() does. `options` are words
 * for `xtrace record` and end with NULL; it may be NULL itself. Returns NULL, or why it cannot.
 * Link with lib/xtrace/libmcount.so. Call these two from one thread at a time.
 */
const char *xtrace_record_begin(const char *directory, const char *const *options);

/* Ends that recording, and waits until the trace is whole. Returns NULL, or lines of warnings. */
const char *xtrace_record_end(void);

/* The runtime's side. Not for direct use. */
struct xtrace_api {
	void (*begin_region)(const char *name);
	void (*end_region)(const char *name);
	void (*mark)(const char *text);
	void (*start)(void);
	void (*stop)(void);
};

#if defined(__GNUC__) && defined(__linux__) && defined(__LP64__) &&                                \
	(defined(__x86_64__) || defined(__aarch64__))
#define XTRACE_INLINE static __inline__ __attribute__((always_inline, no_instrument_function))

/*
 * In C, a weak symbol that the linker does not find may become 0 for good. Through the table of
 * offsets it is left to the loader, and to a runtime that arrives later.
 */
XTRACE_INLINE const struct xtrace_api *xtrace_api(void)
{
	const struct xtrace_api *api;

#ifdef __aarch64__
	__asm__ __volatile__(".weak xtrace_api_1\n\t"
			     "adrp %0, :got:xtrace_api_1\n\t"
			     "ldr %0, [%0, :got_lo12:xtrace_api_1]"
			     : "=r"(api));
#else
	__asm__ __volatile__(".weak xtrace_api_1\n\t"
			     "{movq xtrace_api_1@GOTPCREL(%%rip), %0"
			     "|mov %0, QWORD PTR [rip + xtrace_api_1@GOTPCREL]}"
			     : "=r"(api));
#endif
	return api;
}
#else
#define XTRACE_INLINE static inline

XTRACE_INLINE const struct xtrace_api *xtrace_api(void)
{
	return 0;
}
#endif

/* Opens a frame with this name in the calling thread. The name need not outlive the call. */
XTRACE_INLINE void xtrace_region_begin(const char *name)
{
	const struct xtrace_api *api = xtrace_api();

	if (api)
		api->begin_region(name);
}

/* Closes the thread's innermost region of this name, if there is one. */
XTRACE_INLINE void xtrace_region_end(const char *name)
{
	const struct xtrace_api *api = xtrace_api();

	if (api)
		api->end_region(name);
}

/* Puts a text, cut to 1,024 bytes, at this point of the trace. */
XTRACE_INLINE void xtrace_mark(const char *text)
{
	const struct xtrace_api *api = xtrace_api();

	if (api)
		api->mark(text);
}

/* Records this process again after xtrace_stop(), or for the first time under --paused. */
XTRACE_INLINE void xtrace_start(void)
{
	const struct xtrace_api *api = xtrace_api();

	if (api)
		api->start();
}

/* Stops recording this process, in all its threads. */
XTRACE_INLINE void xtrace_stop(void)
{
	const struct xtrace_api *api = xtrace_api();

	if (api)
		api->stop();
}

#ifdef __cplusplus
}

/* A region for as long as the object lives, which its name must too. */
class xtrace_region
{
      public:
	__attribute__((always_inline,
		       no_instrument_function)) explicit xtrace_region(const char *name)
	    : name_(name)
	{
		xtrace_region_begin(name_);
	}

	__attribute__((always_inline, no_instrument_function)) ~xtrace_region()
	{
		xtrace_region_end(name_);
	}

      private:
	xtrace_region(const xtrace_region &);
	xtrace_region &operator=(const xtrace_region &);

	const char *name_;
};
#endif

#undef XTRACE_INLINE
#endif
