#include "libmcount/features/memory/allocators.h"

#include "libmcount/features/memory/blocks.h"

/* No function here takes more than three words, so each wrapper passes on three: a, b and c. */

#define ALLOCATOR(name, size)                                                                      \
	static void *(*real_##name)(size_t, size_t, size_t);                                       \
	static void *on_##name(size_t a, size_t b, size_t c)                                       \
	{                                                                                          \
		blocks_own.caller = __builtin_return_address(0);                                   \
		return blocks_own.latest = BLOCKS_ALLOCATE(real_##name(a, b, c), size);            \
	}

#define REALLOCATOR(name, size)                                                                    \
	static void *(*real_##name)(void *, size_t, size_t);                                       \
	static void *on_##name(void *a, size_t b, size_t c)                                        \
	{                                                                                          \
		blocks_own.caller = __builtin_return_address(0);                                   \
		return BLOCKS_REALLOCATE(real_##name(a, b, c), a, size);                           \
	}

#define RELEASER(name)                                                                             \
	static void (*real_##name)(void *, size_t, size_t);                                        \
	static void on_##name(void *a, size_t b, size_t c)                                         \
	{                                                                                          \
		blocks_remove(a);                                                                  \
		real_##name(a, b, c);                                                              \
	}

/*
 * An operator new may throw, which would leave `is_inside` set. So whatever it calls is counted,
 * and the operator's block only if that was another.
 */
#define OPERATOR_NEW(name)                                                                         \
	static void *(*real_##name)(size_t, size_t, size_t);                                       \
	static void *on_##name(size_t a, size_t b, size_t c)                                       \
	{                                                                                          \
		blocks_own.latest = NULL;                                                          \
		void *given = real_##name(a, b, c);                                                \
		if (given != blocks_own.latest && !blocks_own.is_inside)                           \
			blocks_add(given, a);                                                      \
		return blocks_own.latest = given;                                                  \
	}

#define C_ALLOCATORS(ALLOCATE, REALLOCATE, RELEASE)                                                \
	ALLOCATE(malloc, a)                                                                        \
	ALLOCATE(calloc, blocks_product(a, b))                                                     \
	ALLOCATE(aligned_alloc, b)                                                                 \
	ALLOCATE(memalign, b)                                                                      \
	ALLOCATE(valloc, a)                                                                        \
	ALLOCATE(pvalloc, a)                                                                       \
	REALLOCATE(realloc, b)                                                                     \
	REALLOCATE(reallocarray, blocks_product(b, c))                                             \
	RELEASE(free)                                                                              \
	RELEASE(free_sized)                                                                        \
	RELEASE(free_aligned_sized)

/* The letter is w for new and a for new[], or l for delete and a for delete[]. */
#define NEW_FORMS(NEW, letter)                                                                     \
	NEW(_Zn##letter##m)                                                                        \
	NEW(_Zn##letter##mRKSt9nothrow_t)                                                          \
	NEW(_Zn##letter##mSt11align_val_t)                                                         \
	NEW(_Zn##letter##mSt11align_val_tRKSt9nothrow_t)

#define DELETE_FORMS(RELEASE, letter)                                                              \
	RELEASE(_Zd##letter##Pv)                                                                   \
	RELEASE(_Zd##letter##Pvm)                                                                  \
	RELEASE(_Zd##letter##PvRKSt9nothrow_t)                                                     \
	RELEASE(_Zd##letter##PvSt11align_val_t)                                                    \
	RELEASE(_Zd##letter##PvmSt11align_val_t)                                                   \
	RELEASE(_Zd##letter##PvSt11align_val_tRKSt9nothrow_t)

#define OWN_ALLOCATORS(ALLOCATE, REALLOCATE, RELEASE, NEW)                                         \
	ALLOCATE(mallocx, a)                                                                       \
	REALLOCATE(rallocx, b)                                                                     \
	RELEASE(dallocx)                                                                           \
	RELEASE(sdallocx)                                                                          \
	NEW_FORMS(NEW, w)                                                                          \
	NEW_FORMS(NEW, a)                                                                          \
	DELETE_FORMS(RELEASE, l)                                                                   \
	DELETE_FORMS(RELEASE, a)

#define PYTHON2_ALLOCATORS(ALLOCATE, REALLOCATE, RELEASE)                                          \
	ALLOCATE(PyObject_Malloc, a)                                                               \
	REALLOCATE(PyObject_Realloc, b)                                                            \
	RELEASE(PyObject_Free)

C_ALLOCATORS(ALLOCATOR, REALLOCATOR, RELEASER)
OWN_ALLOCATORS(ALLOCATOR, REALLOCATOR, RELEASER, OPERATOR_NEW)
PYTHON2_ALLOCATORS(ALLOCATOR, REALLOCATOR, RELEASER)

static int (*real_posix_memalign)(void **, size_t, size_t);

static int on_posix_memalign(void **result, size_t alignment, size_t size)
{
	int error = 0;

	blocks_own.caller = __builtin_return_address(0);
	blocks_own.latest = BLOCKS_ALLOCATE(
		(error = real_posix_memalign(result, alignment, size), error ? NULL : *result),
		size);
	return error;
}

#define ROW(name, size) BINDING_ROW(name)

/* clang-format off */
struct binding c_allocators[] = {
	C_ALLOCATORS(ROW, ROW, BINDING_ROW) BINDING_ROW(posix_memalign) { 0 }
};
struct binding own_allocators[] = { OWN_ALLOCATORS(ROW, ROW, BINDING_ROW, BINDING_ROW) { 0 } };
struct binding python2_allocators[] = { PYTHON2_ALLOCATORS(ROW, ROW, BINDING_ROW) { 0 } };
/* clang-format on */
