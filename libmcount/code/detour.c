#include "libmcount/code/detour.h"

#include <sys/auxv.h>
#include <sys/mman.h>

#include "arch/common/code.h"
#include "arch/detour.h"
#include "libmcount/os/lookup.h"
#include "libmcount/os/sys.h"

static bool is_in_code(const struct dl_phdr_info *object, uintptr_t address)
{
	const ElfW(Phdr) *segment = lookup_segment(object, address);

	return segment && segment->p_flags == (PF_R | PF_X);
}

bool detour_find(struct detour *detour, const struct dl_phdr_info *object, uintptr_t after)
{
	if (!is_in_code(object, after - ARCH_CALL_SIZE) || !is_in_code(object, after - 1))
		return false;
	*detour = (struct detour){ after, arch_call_target(after), arch_code_protection(object) };
	return is_in_code(object, detour->callee);
}

static uintptr_t page_of(uintptr_t address)
{
	return address & -arch_page_size();
}

/* A page there could stop the main stack, which holds AT_RANDOM's bytes, from growing. */
static bool is_near_stack(const struct detour *detour, uintptr_t place)
{
	return place > detour->after && getauxval(AT_RANDOM) - place < UINT32_MAX;
}

uintptr_t detour_make_jump(const struct detour *detour, void (*function)(void))
{
	for (unsigned i = 0; i < ARCH_DETOUR_PLACES; i++) {
		uintptr_t place = arch_detour_place(detour->after, detour->callee, i);
		size_t size = place + ARCH_JUMP_SIZE - page_of(place);

		/* An executable at a low address has no room below it. */
		if ((intptr_t)place < ARCH_DETOUR_STEP || is_near_stack(detour, place))
			continue;

		long area = sys(mmap, page_of(place), size, PROT_READ | PROT_WRITE,
				MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

		if (area < 0)
			return 0;

		bool is_there = (uintptr_t)area == page_of(place);

		if (is_there) {
			arch_write_jump((void *)place, function);
			if (sys(mprotect, area, size, PROT_READ | PROT_EXEC) == 0)
				return place;
		}
		sys(munmap, area, size);
		if (is_there)
			return 0;
	}
	return 0;
}

bool detour_aim(const struct detour *detour, uintptr_t target)
{
	uintptr_t start = page_of(detour->after - ARCH_CALL_SIZE);
	size_t size = detour->after - start;
	int protection = PROT_READ | PROT_EXEC | detour->protection;

	if (sys(mprotect, start, size, protection | PROT_WRITE) < 0)
		return false;
	arch_aim_call(detour->after, target);
	sys(mprotect, start, size, protection);
	return true;
}
