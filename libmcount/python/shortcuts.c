#include "libmcount/python/shortcuts.h"

#include <stdlib.h>

#include "libmcount/core/runtime.h"
#include "libmcount/cpython/objects.h"
#include "libmcount/os/lookup.h"
#include "libmcount/python/evaluator.h"

#define FILE_INPUT 257
#define WARM_UP_ROUNDS 40

/* 3.11 specialises a subscript only for a function whose version fits in 16 bits. */
#define UNSPECIALISABLE_VERSION 0x10000u
#define MAX_NARROWING_ROUNDS 4

static const char subscript_probe[] = "def get(self, key): pass\n"
				      "def step(probe=type('Probe', (), {'__getitem__': get})()):\n"
				      "    probe[0]\n";

static const char full_probe[] =
	"class Probe:\n"
	"    __module__ = 'xtrace'\n"
	"    def __init__(self): pass\n"
	"    def __getitem__(self, key): pass\n"
	"    def method(self, key=0): pass\n"
	"    value = property(method)\n"
	"class Proxy:\n"
	"    def __getattribute__(self, name): pass\n"
	"def inner(): yield\n"
	"def outer(): yield from inner()\n"
	"def step():\n"
	"    probe = Probe()\n"
	"    bound = probe.method\n"
	"    probe[0], probe.value, Proxy().name, probe.method()\n"
	"    bound(0), bound(key=0), bound(*[0]), Probe.method(probe, key=0)\n"
	"    for _ in outer(): pass\n";

static THREAD_LOCAL unsigned long evaluations;

static PyObject *count(PyObject *thread_state, PyObject *frame, int throwing)
{
	evaluations++;
	return evaluator_next(thread_state, frame, throwing);
}

/* Whether the hook sees as many frames of the probe's step() once it is specialised as before. */
static bool probe_is_exact(const char *source, uint32_t *version)
{
	AUTO_RELEASE PyObject *globals = python.dict_new();
	PyObject *result =
		globals ? python.run_string(source, FILE_INPUT, globals, globals, NULL) : NULL;
	unsigned long cold = 0;
	bool exact = result != NULL, warms_unhooked = source == full_probe && !python.starting;

	for (int round = 0; exact && round < WARM_UP_ROUNDS; round++) {
		python.release(result);

		/* In a running program, code has been specialised while there was no hook. */
		if (warms_unhooked && round == 1)
			evaluator_remove();
		if (warms_unhooked && round == WARM_UP_ROUNDS - 1)
			evaluator_install(count);
		evaluations = 0;
		result = python.call(python.dict_get(globals, "step"));
		cold = round ? cold : evaluations;
		exact = result &&
			(evaluations == cold || (warms_unhooked && round < WARM_UP_ROUNDS - 1));
	}
	if (result && version)
		*version = PY_FIELD(uint32_t, python.dict_get(globals, "get"),
				    python.layout.function_version);
	python.error_clear();
	python.release(result);
	if (globals)
		python.dict_clear(globals);
	return exact;
}

/* The words of the interpreter's data that may be its counter of function versions. */
struct suspects {
	uint32_t value;
	uint32_t **words;
	size_t count;
};

static void gather(struct suspects *suspects, const struct dl_phdr_info *info)
{
	for (size_t i = 0; i < info->dlpi_phnum; i++) {
		const ElfW(Phdr) *segment = &info->dlpi_phdr[i];
		uint32_t *words = (uint32_t *)((info->dlpi_addr + segment->p_vaddr) & ~3ul);
		size_t length = segment->p_filesz / sizeof(*words);

		if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_W))
			continue;

		uint32_t **room =
			realloc(suspects->words, (suspects->count + length) * sizeof(*room));

		if (!room)
			break;
		suspects->words = room;
		for (size_t at = 0; at < length; at++)
			if (words[at] == suspects->value)
				room[suspects->count++] = &words[at];
	}
}

/*
 * Sets the counter of function versions past 16 bits, so that no subscript is specialised. The
 * counter is static and the binary may be stripped, so search for the word that is always one more
 * than the version last given out.
 */
static bool exhaust_function_versions(uint32_t version)
{
	struct suspects suspects = { .value = version + 1 };

	struct dl_phdr_info object;

	if (lookup_holder((uintptr_t)python.object->l_ld, &object))
		gather(&suspects, &object);
	for (int round = 0; round < MAX_NARROWING_ROUNDS && (!round || suspects.count > 1);
	     round++) {
		size_t kept = 0;
		uint32_t before = version;

		probe_is_exact(subscript_probe, &version);
		for (size_t i = 0; version != before && i < suspects.count; i++)
			if (*suspects.words[i] == version + 1)
				suspects.words[kept++] = suspects.words[i];
		suspects.count = kept;
	}
	if (suspects.count == 1)
		*suspects.words[0] = UNSPECIALISABLE_VERSION;
	free(suspects.words);
	return probe_is_exact(subscript_probe, NULL);
}

/* A specialised subscript checks the function's version, so clearing that undoes it. */
static void despecialise(PyObject *type, void *unused UNUSED)
{
	const uintptr_t *mapping = (const uintptr_t *)type_slot(type, TYPE_AS_MAPPING);
	bool has_subscript = mapping && mapping[1];
	PyObject *method = has_subscript ? python_item(OBJECT_FIELD(PyObject *, type, TYPE_DICT),
						       "__getitem__")
					 : NULL;

	if (method && python_type(method) == python.function_type)
		PY_FIELD(uint32_t, method, python.layout.function_version) = 0;
}

bool shortcuts_close(void)
{
	uint32_t version = 0;
	static bool is_cured; /* on 3.11, for good */
	bool exact;

	if (is_cured || python.layout.version < PY(3, 11) ||
	    (python.layout.version == PY(3, 11) && python.patch >= 7))
		return true;
	evaluator_install(count);
	if (python.layout.version == PY(3, 11))
		exact = probe_is_exact(subscript_probe, &version) ||
			exhaust_function_versions(version);
	else
		exact = probe_is_exact(full_probe, NULL);
	evaluator_remove();
	if (python.layout.version == PY(3, 11) && runtime.is_late)
		object_each_type(despecialise, NULL);
	is_cured = exact && python.layout.version == PY(3, 11);
	return exact;
}
