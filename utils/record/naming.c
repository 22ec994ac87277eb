#include "utils/record/naming.h"

#include <inttypes.h>
#include <unistd.h>

#include "utils/base/file.h"
#include "utils/base/intern.h"
#include "utils/base/map.h"
#include "utils/format/layout.h"
#include "utils/format/log_file.h"
#include "utils/symbols/resolver.h"

struct label {
	const char *name;
	bool is_firm;
	bool keeps_symbol;
};

struct naming {
	struct resolver *resolver;
	MAP(struct label) labels; /* by module and address */
	struct intern strings;
	struct intern pins;   /* the COPY and STEP of each LOG_PIN that has been dealt with */
	struct intern copies; /* the paths of those that have been asked for */
};

struct naming *naming_new(void)
{
	struct naming *naming = memory_zeroed(1, sizeof(*naming));

	naming->resolver = resolver_new();
	return naming;
}

void naming_free(struct naming *naming)
{
	/* A process may have ended before it made its copy. */
	array_for_each(path, &naming->copies.keys)
		unlink(path->bytes);
	intern_free(&naming->copies);
	intern_free(&naming->pins);
	resolver_free(naming->resolver);
	intern_free(&naming->strings);
	map_free(&naming->labels);
	free(naming);
}

static void add_label(struct naming *naming, const struct log_record *record)
{
	const uint64_t place[] = { record->numbers[LABEL_MODULE], record->numbers[LABEL_ADDRESS] };

	if (!map_find(&naming->labels, place, sizeof(place)))
		*map_at(&naming->labels, place, sizeof(place)) = (struct label){
			intern_string(&naming->strings, record->strings[LABEL_NAME].text),
			record->numbers[LABEL_FIRM], record->numbers[LABEL_KEEPS_SYMBOL]
		};
}

static void take_pin(struct naming *naming, const char *run_folder, const struct log_record *pin)
{
	const uint64_t step = pin->numbers[PIN_STEP], key[] = { pin->numbers[PIN_COPY], step };

	if (!intern_add_new(&naming->pins, key, sizeof(key)) ||
	    (step == PIN_ASKED && resolver_pin(naming->resolver, pin)))
		return;

	AUTO_FREE char *path =
		memory_format("%s/%" PRIu64 LAYOUT_COPY, run_folder, pin->numbers[PIN_COPY]);

	if (step == PIN_COPIED)
		resolver_pin_copy(naming->resolver, pin, path);
	if (step == PIN_ASKED)
		file_create(intern_string(&naming->copies, path), "", 0);
	else
		unlink(path);
}

bool naming_pin(struct naming *naming, const char *run_folder, uint32_t process)
{
	struct log_record record;
	AUTO(log_file_close) struct log_file file = { 0 };
	bool has_functions = false;

	log_file_open_process(&file, run_folder, process);
	while (log_file_next(&file, &record)) {
		if (record.type == LOG_MODULE)
			resolver_add_module(naming->resolver, &record);
		else if (record.type == LOG_LABEL)
			add_label(naming, &record);
		else if (record.type == LOG_PIN)
			take_pin(naming, run_folder, &record);
		has_functions |= record.type == LOG_NATIVE;
	}
	return has_functions;
}

static bool is_by_address(struct log_string name)
{
	return strstr(name.text, "+0x") != NULL;
}

/* A function whose symbol an earlier release could not read went by its label there. */
static void apply_label(const struct label *label, struct log_record *symbol)
{
	struct log_string *strings = symbol->strings;

	if (label->is_firm || is_by_address(strings[SYMBOL_NAME])) {
		strings[SYMBOL_FORMER_NAME] =
			label->keeps_symbol ? strings[SYMBOL_NAME] : log_text("");
		strings[SYMBOL_NAME] = strings[SYMBOL_SIGNATURE] = log_text(label->name);
	} else if (is_by_address(strings[SYMBOL_FORMER_NAME])) {
		strings[SYMBOL_FORMER_NAME] = log_text(label->name);
	}
}

bool naming_resolve(struct naming *naming, const struct log_record *native,
		    struct log_record *symbol)
{
	const uint64_t place[] = { native->numbers[NATIVE_MODULE],
				   native->numbers[NATIVE_ADDRESS] };
	const struct label *label = map_find(&naming->labels, place, sizeof(place));
	bool is_named = resolver_name(naming->resolver, native, symbol);

	if (is_named && label)
		apply_label(label, symbol);
	return is_named;
}

const char *naming_library(const struct naming *naming, const struct log_record *native)
{
	return resolver_path(naming->resolver, native->numbers[NATIVE_MODULE]);
}

void naming_store(struct naming *naming, const char *run_folder, uint32_t count,
		  struct header *header)
{
	AUTO_FREE number_array processes = { 0 };
	struct log_record record, symbol;
	struct log_file file;

	for (uint32_t process = 1; process <= count; process++)
		if (naming_pin(naming, run_folder, process))
			*array_add(&processes) = process;
	array_for_each(process, &processes) {
		log_file_open_process(&file, run_folder, *process);
		while (log_file_next(&file, &record))
			if (record.type == LOG_NATIVE && naming_resolve(naming, &record, &symbol))
				header_append(header, &symbol);
		log_file_close(&file);
	}
}
