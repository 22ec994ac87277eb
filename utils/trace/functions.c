#include "utils/trace/functions.h"

#include <fnmatch.h>
#include <sys/param.h>

#include "utils/base/file.h"
#include "utils/base/map.h"
#include "utils/format/event.h"
#include "utils/format/name.h"
#include "utils/symbols/resolver.h"
#include "utils/trace/limits.h"
#include "utils/trace/name_book.h"
#include "utils/trace/shipping.h"
#include "utils/trace/sites.h"

/* The strings must be the trace's own, so that equal ones have equal addresses. */
struct function_key {
	const char *module, *qualname, *file;
	uint64_t line, kind, variant;
};

struct symbol {
	const char *name;
	const char *former;
	const char *signature;
	const char *file;
	uint64_t start;
	uint64_t line;
	struct call_site call; /* if it was logged as one */
};

/* The native function that holds a call. It is in the trace only if it is traced itself. */
struct holder {
	uint64_t id;
	struct function_key key;
};

struct identity {
	uint32_t id;
	uint32_t function;
};

struct parameters {
	uint64_t id;
	const char *names;
};

struct functions {
	struct trace *trace;
	struct intern keys; /* numbered as trace->functions */
	ARRAY(struct identity) identities;
	ARRAY(struct parameters) parameters;
	MAP(struct symbol) symbols; /* by id */
	struct sites sites;
	ARRAY(struct holder) holders;
	struct resolver *resolver;
	struct name_book *book;	     /* or NULL */
	struct intern patched_paths; /* numbered as trace->patchings */
	struct intern refusals;	     /* those that the trace has */
	struct intern environments;  /* the prefixes of Pythons inside the project */
};

static const char *keep(struct functions *functions, const char *text)
{
	return intern_string(&functions->trace->strings, text);
}

/* For a former or a public name. */
static const char *keep_other(struct functions *functions, const char *other, const char *name)
{
	return *other && strcmp(other, name) != 0 ? keep(functions, other) : NULL;
}

static struct function_key key_of(const struct function *function, uint64_t variant)
{
	return (struct function_key){ function->module, function->qualname, function->file,
				      function->line,	function->kind,	    variant };
}

static uint32_t add_function(struct functions *functions, struct function function,
			     uint64_t variant)
{
	const struct function_key key = key_of(&function, variant);
	uint32_t index = intern_add(&functions->keys, &key, sizeof(key));

	function.variant = variant;
	if (index == functions->trace->functions.count)
		*array_add(&functions->trace->functions) = function;

	struct function *merged = &functions->trace->functions.items[index];

	merged->named = MIN(merged->named, function.named);
	if (!merged->former)
		merged->former = function.former;

	/* One that was found in the middle of an import may be that of an inner package. */
	if (function.public_name &&
	    (!merged->public_name ||
	     name_compare_aliases(function.public_name, merged->public_name) < 0))
		merged->public_name = function.public_name;
	return index;
}

static void add_stand_in(struct functions *functions, const char *name, const char *module)
{
	struct function function = {
		.name = name,
		.qualname = name,
		.module = module,
		.file = "",
		.kind = FUNCTION_KIND_PYTHON,
	};

	add_function(functions, function, 0);
}

struct functions *functions_new(struct trace *trace)
{
	struct functions *functions = memory_zeroed(1, sizeof(*functions));

	functions->trace = trace;
	functions->resolver = resolver_new();
	add_stand_in(functions, "<unknown>", "");
	add_stand_in(functions, NAME_IMPORT, "importlib");
	return functions;
}

void functions_free(struct functions **variable)
{
	struct functions *functions = *variable;

	intern_free(&functions->keys);
	intern_free(&functions->environments);
	intern_free(&functions->patched_paths);
	intern_free(&functions->refusals);
	free(functions->identities.items);
	free(functions->parameters.items);
	map_free(&functions->symbols);
	sites_free(&functions->sites);
	free(functions->holders.items);
	resolver_free(functions->resolver);
	free(functions);
}

static void identify(struct functions *functions, uint64_t id, uint32_t function)
{
	if (id <= EVENT_MAX_ID)
		*array_add(&functions->identities) = (struct identity){ (uint32_t)id, function };
}

static struct symbol symbol_from(struct functions *functions, const struct log_record *record)
{
	return (struct symbol){
		.name = keep(functions, record->strings[SYMBOL_NAME].text),
		.former = keep_other(functions, record->strings[SYMBOL_FORMER_NAME].text,
				     record->strings[SYMBOL_NAME].text),
		.signature = keep(functions, record->strings[SYMBOL_SIGNATURE].text),
		.file = keep(functions, record->strings[SYMBOL_FILE].text),
		.start = record->numbers[SYMBOL_START],
		.line = record->numbers[SYMBOL_LINE],
		.call.file = keep(functions, record->strings[SYMBOL_CALL_FILE].text),
		.call.line = (uint32_t)record->numbers[SYMBOL_CALL_LINE],
		.call.is_cython = record->numbers[SYMBOL_CALL_IS_CYTHON],
	};
}

void functions_add_symbol(struct functions *functions, const struct log_record *record)
{
	const uint64_t *id = &record->numbers[SYMBOL_ID];

	if (!map_find(&functions->symbols, id, sizeof(*id)))
		*map_at(&functions->symbols, id, sizeof(*id)) = symbol_from(functions, record);
}

static struct symbol find_symbol(struct functions *functions, const struct log_record *native,
				 const char *library)
{
	const struct symbol *stored =
		map_find(&functions->symbols, &native->numbers[NATIVE_ID], sizeof(uint64_t));
	struct log_record record;

	if (stored)
		return *stored;
	if (!resolver_name(functions->resolver, native, &record))
		gaps_add(&functions->trace->gaps, NULL,
			 "%s is gone or has changed, so its functions have no names", library);
	return symbol_from(functions, &record);
}

static void add_native(struct functions *functions, const struct log_record *record)
{
	const char *library = resolver_path(functions->resolver, record->numbers[NATIVE_MODULE]);
	struct symbol symbol = find_symbol(functions, record, library);
	struct function function = {
		.name = symbol.name,
		.former = symbol.former,
		.module = keep(functions, path_base(library)),
		.qualname = symbol.signature,
		.file = *symbol.file ? symbol.file : keep(functions, library),
		.binary = keep(functions, library),
		.line = (uint32_t)symbol.line,
		.kind = FUNCTION_KIND_NATIVE,
	};
	uint64_t id = record->numbers[NATIVE_ID];

	if (record->numbers[NATIVE_USE] == NATIVE_AS_FUNCTION) {
		identify(functions, id, add_function(functions, function, symbol.start));
		return;
	}
	identify(functions, id, FUNCTION_UNKNOWN);
	*map_at(&functions->sites.places, &id, sizeof(id)) = symbol.call;
	*array_add(&functions->holders) = (struct holder){ id, key_of(&function, symbol.start) };
}

static void add_named(struct functions *functions, const struct log_record *record)
{
	const char *module = record->strings[FUNCTION_MODULE].text;
	const char *qualname = record->strings[FUNCTION_QUALNAME].text;
	const char *former_qualname = record->strings[FUNCTION_FORMER_QUALNAME].text;
	const char *file = record->strings[FUNCTION_FILE].text;
	AUTO_FREE char *name = memory_check(
		name_compose(record->numbers[FUNCTION_BARE] ? "" : module, qualname, file));
	struct function function = {
		.name = keep(functions, name),
		.public_name =
			keep_other(functions, record->strings[FUNCTION_PUBLIC_NAME].text, name),
		.module = keep(functions, module),
		.qualname = keep(functions, qualname),
		.file = keep(functions, file),
		.line = (uint32_t)record->numbers[FUNCTION_LINE],
		.kind = (enum function_kind)record->numbers[FUNCTION_KIND],
		.awaits = (uint8_t)record->numbers[FUNCTION_AWAITS],
		.addition = (uint8_t)record->numbers[FUNCTION_ADDITION],
		.is_import = name_is_import(module),
		.named = record->numbers[FUNCTION_TICKS],
	};

	if (record->strings[FUNCTION_STANDS_FOR].length) {
		function.stands_for = keep(functions, record->strings[FUNCTION_STANDS_FOR].text);
		functions->trace->has_stand_ins = true;
	}
	if (*former_qualname) {
		module = record->strings[FUNCTION_FORMER_MODULE].text;

		AUTO_FREE char *former = memory_check(name_compose(module, former_qualname, file));

		function.former = keep_other(functions, former, name);
	}

	/*
	 * This goes by the former module, so that a corrected name does not change what a baseline
	 * covers. find_own() later adds the functions whose files are in the project.
	 */
	function.is_own =
		function.kind == FUNCTION_KIND_R ? !*module : strcmp(module, NAME_MAIN_MODULE) == 0;
	identify(functions, record->numbers[FUNCTION_ID],
		 add_function(functions, function, record->numbers[FUNCTION_VARIANT]));
}

static void add_refusals(struct functions *functions, uint32_t patching, const char *text)
{
	AUTO_FREE char *lines = memory_string(text);

	for (char *rest = lines, *line; (line = strsep(&rest, "\n"));) {
		const char *reason = strsep(&line, "\t");

		if (!line)
			continue;

		struct refusal refusal = { keep(functions, reason), keep(functions, line) };
		const uintptr_t key[] = { patching, (uintptr_t)refusal.reason,
					  (uintptr_t)refusal.name };

		if (intern_add_new(&functions->refusals, key, sizeof(key)))
			*array_add(&functions->trace->patchings.items[patching].refusals) = refusal;
	}
}

/* The processes that load a binary patch it alike, though some get further than others. */
static void add_patching(struct functions *functions, const struct log_record *record)
{
	const char *path = keep(
		functions, resolver_path(functions->resolver, record->numbers[PATCHES_MODULE]));
	uint32_t index = intern_add(&functions->patched_paths, &path, sizeof(path));
	struct patching *patching = array_at(&functions->trace->patchings, index);

	patching->path = path;
	patching->patched = MAX(patching->patched, record->numbers[PATCHES_APPLIED]);
	add_refusals(functions, index, record->strings[PATCHES_REFUSALS].text);
}

static void add_environment(struct functions *functions, const char *prefix)
{
	if (functions->environments.keys.count < LIMIT_ENVIRONMENTS &&
	    path_is_inside(prefix, functions->trace->project))
		intern_string(&functions->environments, prefix);
}

void functions_add(struct functions *functions, const struct log_record *record)
{
	if (functions->trace->functions.count >= LIMIT_FUNCTIONS) {
		gaps_add(&functions->trace->gaps, NULL,
			 "there are more than %u functions; the rest have no names",
			 LIMIT_FUNCTIONS);
	} else if (record->type == LOG_FUNCTION) {
		add_named(functions, record);
	} else if (record->type == LOG_NATIVE) {
		add_native(functions, record);
	} else if (record->type == LOG_SITE) {
		identify(functions, record->numbers[SITE_ID], FUNCTION_UNKNOWN);
		sites_add(&functions->sites, record);
	} else if (record->type == LOG_PARAMETERS) {
		struct parameters *parameters = array_add(&functions->parameters);

		parameters->id = record->numbers[PARAMETERS_ID];
		parameters->names = keep(functions, record->strings[PARAMETERS_NAMES].text);
	} else if (record->type == LOG_MODULE || record->type == LOG_PIN) {
		resolver_add_module(functions->resolver, record);
	} else if (record->type == LOG_PATCHES) {
		add_patching(functions, record);
	} else if (record->type == LOG_PYTHON) {
		add_environment(functions, record->strings[PYTHON_PREFIX].text);
		add_environment(functions, record->strings[PYTHON_BASE_PREFIX].text);
	}
}

static void borrow(struct functions *functions, const struct name_book *book, bool *is_named,
		   uint64_t id)
{
	struct log_record record;

	if (id >= book->offsets.count || is_named[id])
		return;
	is_named[id] = true;
	if (name_book_find(book, id, &record))
		functions_add(functions, &record);
}

void functions_borrow(struct functions *functions, struct name_book *book)
{
	AUTO_FREE number_array used = name_book_find_used(book, functions->trace);
	AUTO_FREE bool *is_named = memory_zeroed(book->offsets.count, sizeof(*is_named));

	functions->book = book;
	array_for_each(identity, &functions->identities)
		if (identity->id < book->offsets.count)
			is_named[identity->id] = true;
	array_for_each(id, &used)
		borrow(functions, book, is_named, *id);

	/* This may add more sites. */
	for (size_t i = 0; i < functions->sites.logged.count; i++) {
		struct logged_site site = functions->sites.logged.items[i];

		borrow(functions, book, is_named, site.callee);
		borrow(functions, book, is_named, site.caller);
		borrow(functions, book, is_named, site.otherwise);
	}
}

static bool is_in_packages(const char *path)
{
	return strstr(path, "/site-packages/") || strstr(path, "/dist-packages/");
}

static bool is_in_python_library(const char *path)
{
	return strstr(path, "/lib/python2.") || strstr(path, "/lib/python3.") ||
	       strstr(path, "/lib64/python3.");
}

/* The packages that are part of R itself. */
#define R_PACKAGES                                                                                 \
	"@(base|compiler|graphics|grDevices|grid|methods|parallel|splines|stats|stats4|tcltk|"     \
	"tools|utils)"

/* The one rule for the standard library. Python's C is in the interpreter, or in lib-dynload. */
static bool is_stdlib(const struct function *function)
{
	const char *file = function->file;

	if (function->is_own || is_in_packages(file))
		return false;
	if (function->kind == FUNCTION_KIND_PYTHON)
		return fnmatch("<frozen *", file, 0) == 0 || is_in_python_library(file);
	if (function->kind == FUNCTION_KIND_R)
		return fnmatch(R_PACKAGES, function->module, FNM_EXTMATCH) == 0;
	if (function->binary && strstr(function->binary, "/libs/"))
		return fnmatch(R_PACKAGES ".so", function->module, FNM_EXTMATCH) == 0;
	return fnmatch("*/python[23].*", file, 0) == 0 ||
	       fnmatch("libpython*", path_base(file), 0) == 0;
}

/* Python code that has no file is made by the likes of dataclasses and namedtuple. */
static bool is_standard(const struct function *function)
{
	if (function->kind == FUNCTION_KIND_R)
		return function->is_stdlib;
	if (function->kind != FUNCTION_KIND_PYTHON)
		return function->kind != FUNCTION_KIND_REGION;
	return function->is_stdlib || (!function->is_own && function->file[0] != '/');
}

/* People know the standard library's modules, and their own, but not those inside a framework. */
static bool shows_public_name(const struct function *function)
{
	return function->public_name && !function->is_stdlib &&
	       (!function->is_own || name_is_private(function->module));
}

enum place {
	PLACE_UNKNOWN,
	PLACE_OUTSIDE,
	PLACE_ENVIRONMENT,
	PLACE_PROJECT
};

static enum place place_of_path(const struct functions *functions, const char *path)
{
	const char *project = functions->trace->project;

	if (!path_is_inside(path, project))
		return PLACE_OUTSIDE;
	array_for_each(environment, &functions->environments.keys)
		if (path_is_inside(path, environment->bytes))
			return PLACE_ENVIRONMENT;
	path += strlen(project);
	return is_in_packages(path) || is_in_python_library(path) ? PLACE_ENVIRONMENT
								  : PLACE_PROJECT;
}

/* The project's path has no symbolic links, so a file's are followed too, where it still exists. */
static enum place place_of_file(const struct functions *functions, const char *file)
{
	AUTO_FREE char *path = memory_string(file);

	path_normalize(path);

	enum place place = place_of_path(functions, path);

	/* An editable install may be a link in site-packages. */
	if ((place != PLACE_OUTSIDE && !is_in_packages(path)) || place == PLACE_PROJECT ||
	    file[0] != '/')
		return place;

	AUTO_FREE char *real =
		functions->book ? name_book_real_path(functions->book, file) : realpath(file, NULL);
	enum place real_place = real ? place_of_path(functions, real) : place;

	return real_place == PLACE_OUTSIDE ? place : real_place;
}

static void find_own(const struct functions *functions)
{
	AUTO_FREE_MAP MAP(enum place) places = { 0 }; /* by file */

	array_for_each(function, &functions->trace->functions) {
		enum place *place = map_at(&places, &function->file, sizeof(function->file));

		if (*place == PLACE_UNKNOWN)
			*place = place_of_file(functions, function->file);
		function->is_own =
			*place == PLACE_PROJECT || (*place == PLACE_OUTSIDE && function->is_own);
		function->is_stdlib = is_stdlib(function);
		function->is_standard = is_standard(function);
		function->shows_public_name = shows_public_name(function);
	}
}

static int compare_refusals(const void *left, const void *right)
{
	const struct refusal *a = left, *b = right;
	int order = strcmp(a->reason, b->reason);

	return order ? order : strcmp(a->name, b->name);
}

/* Names are interned, so that their addresses tell them apart. */
static void find_shared_formers(struct trace *trace)
{
	/* By former name: the new name, or NULL if there are several. */
	AUTO_FREE_MAP MAP(const char *) successors = { 0 };

	array_for_each(function, &trace->functions)
		if (function->former)
			*map_at(&successors, &function->former, sizeof(char *)) = function->name;
	array_for_each(function, &trace->functions) {
		const char *first_name = function->former ? function->former : function->name;
		const char **successor = map_find(&successors, &first_name, sizeof(char *));

		if (successor && *successor != function->name)
			*successor = NULL;
	}
	array_for_each(function, &trace->functions)
		function->shares_former = function->former &&
					  !*map_at(&successors, &function->former, sizeof(char *));
}

static void find_stand_ins(struct trace *trace)
{
	AUTO_FREE_MAP MAP(uint32_t) stand_ins = { 0 };

	for (uint32_t i = 0; i < trace->functions.count; i++) {
		const struct function *function = &trace->functions.items[i];
		const uintptr_t key[] = { (uintptr_t)function->stands_for,
					  (uintptr_t)function->file, function->line };

		if (function->stands_for)
			*map_at(&stand_ins, key, sizeof(key)) = i;
	}
	array_for_each(function, &trace->functions) {
		const uintptr_t key[] = { (uintptr_t)function->name, (uintptr_t)function->file,
					  function->line };
		const uint32_t *found = map_find(&stand_ins, key, sizeof(key));

		function->stand_in = found ? *found : FUNCTION_UNKNOWN;
	}
}

static void find_holders(struct functions *functions)
{
	array_for_each(holder, &functions->holders) {
		uint32_t index = intern_find(&functions->keys, &holder->key, sizeof(holder->key));

		if (index != INTERN_ABSENT)
			map_at(&functions->sites.places, &holder->id, sizeof(holder->id))->caller =
				index;
	}
}

const char *functions_shorten_path(const char *file, const char *project)
{
	static const char *const tops[] = { "/site-packages/", "/dist-packages/", "/lib/python",
					    "/lib64/python" };

	for (size_t i = 0; i < COUNT_OF(tops); i++) {
		const char *top = strstr(file, tops[i]);
		const char *slash = top ? strchr(top + strlen(tops[i]) - 1, '/') : NULL;

		if (slash && (is_in_packages(file) || is_in_python_library(file)))
			return slash + 1;
	}
	return path_is_inside(file, project)
		       ? file + strlen(project) + (file[strlen(project)] == '/')
		       : file;
}

/* A site's file may be no function's, such as a header or Cython source. */
static void describe_sites(const struct functions *functions)
{
	struct trace *trace = functions->trace;
	AUTO_FREE_MAP MAP(enum place) places = { 0 }; /* by file */

	array_for_each(site, &trace->sites) {
		const struct function *caller = &trace->functions.items[site->caller];
		enum place *place = map_at(&places, &site->file, sizeof(site->file));

		if (site->file != caller->file && *place == PLACE_UNKNOWN)
			*place = place_of_file(functions, site->file);
		site->is_own =
			site->file == caller->file ? caller->is_own : *place == PLACE_PROJECT;
		site->short_file = functions_shorten_path(site->file, trace->project);
	}
}

void functions_finish(struct functions *functions)
{
	struct trace *trace = functions->trace;

	array_for_each(patching, &trace->patchings)
		array_sort(&patching->refusals, compare_refusals);

	find_own(functions);
	shipping_assign(trace);
	find_shared_formers(trace);
	if (trace->has_stand_ins)
		find_stand_ins(trace);
	array_for_each(identity, &functions->identities)
		if (identity->id >= trace->recording->id_count &&
		    identity->id <= functions->identities.count + LIMIT_UNNAMED_IDS)
			trace->recording->id_count = identity->id + 1;
	trace->recording->function_of_id = memory_zeroed(trace->recording->id_count,
							 sizeof(*trace->recording->function_of_id));
	array_for_each(identity, &functions->identities)
		if (identity->id < trace->recording->id_count)
			trace->recording->function_of_id[identity->id] = identity->function;
	array_for_each(parameters, &functions->parameters)
		if (parameters->id < trace->recording->id_count)
			trace->functions.items[trace->recording->function_of_id[parameters->id]]
				.parameters = parameters->names;
	find_holders(functions);
	sites_finish(&functions->sites, trace);
	describe_sites(functions);
}
