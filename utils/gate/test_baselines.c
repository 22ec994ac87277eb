#include "utils/gate/test_baselines.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <fts.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "utils/base/file.h"
#include "utils/gate/baseline.h"
#include "utils/gate/fingerprint.h"

struct changes {
	struct suite put;
	bool has_put;
	struct intern removed;
	struct intern former_files;
};

struct module_baselines {
	char *file;
	struct suite stored;
	struct changes changes;
	bool is_discarded; /* the file could not be read, and is to be replaced */
};

static bool read_if_there(struct suite *suite, const char *file, struct error *error)
{
	return (access(file, F_OK) != 0 && (errno == ENOENT || errno == ENOTDIR)) ||
	       suite_read(suite, file, error);
}

static void changes_free(struct changes *changes)
{
	suite_free(&changes->put);
	intern_free(&changes->removed);
	intern_free(&changes->former_files);
}

static void module_free(struct module_baselines *module)
{
	suite_free(&module->stored);
	changes_free(&module->changes);
	free(module->file);
	free(module);
}

static struct module_baselines *module_new(const char *file)
{
	struct module_baselines *module = memory_zeroed(1, sizeof(*module));

	module->file = memory_string(file);
	suite_init(&module->stored);
	suite_init(&module->changes.put);
	return module;
}

static struct module_baselines *open_module(struct test_baselines *baselines, const char *file,
					    struct error *error)
{
	struct module_baselines **found = map_find(&baselines->modules, file, strlen(file));

	if (found)
		return *found;

	struct module_baselines *module = module_new(file);

	if (read_if_there(&module->stored, module->file, error))
		return *map_at(&baselines->modules, file, strlen(file)) = module;
	module_free(module);
	return NULL;
}

const struct suite *test_baselines_discard(struct test_baselines *baselines, const char *file,
					   struct error *error)
{
	if (!baseline_may_replace(file, error))
		return NULL;

	struct module_baselines *module = module_new(file);

	module->is_discarded = true;
	*map_at(&baselines->modules, file, strlen(file)) = module;
	return &module->stored;
}

const struct suite *test_baselines_read(struct test_baselines *baselines, const char *file,
					struct error *error)
{
	const struct module_baselines *module = open_module(baselines, file, error);

	return module ? &module->stored : NULL;
}

enum test_baseline test_baselines_find(struct test_baselines *baselines,
				       const struct test_place *test, struct error *error)
{
	const struct suite *suite = test_baselines_read(baselines, test->file, error);
	const struct test_side *stored = suite ? suite_find(suite, test->name) : NULL;

	if (!suite)
		return TEST_BASELINE_UNREADABLE;
	if (!stored)
		return access(test->former_file, F_OK) == 0 ? TEST_BASELINE_ALIKE
							    : TEST_BASELINE_NONE;
	return fingerprints_differ(stored->fingerprint, test->fingerprint) ? TEST_BASELINE_EDITED
									   : TEST_BASELINE_ALIKE;
}

bool test_baselines_fill(struct test_baselines *baselines, const struct test_place *test,
			 struct comparison *comparison, struct error *error)
{
	const struct suite *suite = test_baselines_read(baselines, test->file, error);

	return suite && (suite_fill(suite, test->name, comparison) ||
			 baseline_read(comparison, BEFORE, test->former_file, error));
}

static void add_known(struct test_baselines *baselines, const struct suite *suite)
{
	array_for_each(function, &suite->stored.functions)
		if (function->is_seen[AFTER])
			intern_add(&baselines->known, function->name, strlen(function->name));
}

/* A file that is damaged fails only its own tests. A module's is kept, as its tests will need it.
 */
static void read_known(struct test_baselines *baselines, const char *file)
{
	struct module_baselines **found = map_find(&baselines->modules, file, strlen(file));
	struct module_baselines *module = found ? *found : module_new(file);
	struct error unused;
	bool is_read = found || suite_read(&module->stored, module->file, &unused);

	if (is_read)
		add_known(baselines, &module->stored);
	if (found || (is_read && module->stored.stored.tests.count))
		*map_at(&baselines->modules, file, strlen(file)) = module;
	else
		module_free(module);
}

static void find_known(struct test_baselines *baselines)
{
	FTS *tree = fts_open((char *[]){ (char *)baselines->folder, NULL }, FTS_LOGICAL, NULL);

	baselines->has_known = true;
	for (const FTSENT *entry; tree && (entry = fts_read(tree));)
		if (entry->fts_info == FTS_F && fnmatch("*.baseline", entry->fts_name, 0) == 0)
			read_known(baselines, entry->fts_path);
	if (tree)
		fts_close(tree);
}

void test_baselines_mark_known(struct test_baselines *baselines, struct comparison *comparison)
{
	array_for_each(function, &comparison->functions) {
		if (function->is_seen[BEFORE] || !function->is_seen[AFTER])
			continue;
		if (!baselines->has_known)
			find_known(baselines);
		function->is_known = intern_find(&baselines->known, function->name,
						 strlen(function->name)) != INTERN_ABSENT;
	}
}

bool test_baselines_fit(const struct suite *suite, const struct compared_side *side)
{
	const struct compared_side *stored = &suite->stored.sides[AFTER];

	return !suite->stored.tests.count ||
	       (stored->coverage == side->coverage && strcmp(stored->options, side->options) == 0 &&
		strcmp(stored->externals, side->externals) == 0);
}

static bool make_room(const char *file, struct error *error)
{
	AUTO_FREE char *folder = memory_string(file);

	for (char *slash = folder; (slash = strchr(slash + 1, '/')); *slash = '/') {
		*slash = '\0';
		if (mkdir(folder, 0777) != 0 && errno != EEXIST && access(folder, F_OK) != 0)
			return error_set(error, "cannot store a baseline in %s: %s", folder,
					 strerror(errno));
	}
	strrchr(folder, '/')[1] = '\0';
	return access(folder, W_OK) == 0 ||
	       error_set(error, "cannot store a baseline in %s: %s", folder, strerror(errno));
}

bool test_baselines_put(struct test_baselines *baselines, const struct test_place *test,
			const struct comparison *comparison, struct error *error)
{
	struct module_baselines *module = open_module(baselines, test->file, error);

	if (!module || (!module->changes.has_put && !make_room(test->file, error)))
		return false;
	module->changes.has_put = true;
	suite_put(&module->changes.put, test->name, test->fingerprint, comparison, AFTER);
	if (access(test->former_file, F_OK) == 0)
		intern_string(&module->changes.former_files, test->former_file);
	return true;
}

bool test_baselines_remove(struct test_baselines *baselines, const char *file, const char *test,
			   struct error *error)
{
	struct module_baselines *module = open_module(baselines, file, error);

	if (module)
		intern_string(&module->changes.removed, test);
	return module != NULL;
}

static bool store(struct suite *suite, const char *file, struct error *error)
{
	AUTO_FREE string_array tests = suite_list(suite);

	if (tests.count)
		return suite_write(suite, file, error);
	return unlink(file) == 0 || errno == ENOENT ||
	       error_set(error, "cannot remove %s: %s", file, strerror(errno));
}

static void remove_former_file(const char *file)
{
	AUTO_FREE char *folder = memory_string(file);

	*strrchr(folder, '/') = '\0';
	unlink(file);
	rmdir(folder);
}

static bool save_module(struct module_baselines *module, struct error *error)
{
	struct changes *changes = &module->changes;
	AUTO(suite_free) struct suite suite;

	suite_init(&suite);

	bool is_read = read_if_there(&suite, module->file, error);

	if (!is_read && !module->is_discarded)
		return false;
	if (!is_read ||
	    (changes->has_put && !test_baselines_fit(&suite, &changes->put.stored.sides[AFTER]))) {
		suite_free(&suite);
		suite_init(&suite);
	}
	if (changes->has_put)
		suite_merge(&suite, &changes->put);
	array_for_each(test, &changes->removed.keys)
		suite_remove(&suite, test->bytes);
	if (!store(&suite, module->file, error))
		return false;
	array_for_each(file, &changes->former_files.keys)
		remove_former_file(file->bytes);
	changes_free(changes);
	*changes = (struct changes){ 0 };
	suite_init(&changes->put);
	return true;
}

/* A file is replaced whole, so the lock is the folder's. */
static bool save_locked(const struct test_baselines *baselines, struct module_baselines *module,
			struct error *error)
{
	AUTO_CLOSE int folder = open(baselines->folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (folder < 0 || flock(folder, LOCK_EX) != 0)
		return error_set(error, "cannot lock %s: %s", baselines->folder, strerror(errno));
	return save_module(module, error);
}

bool test_baselines_save(struct test_baselines *baselines, struct error *error)
{
	bool is_saved = true;

	array_for_each(module, &baselines->modules)
		if ((*module)->changes.has_put || (*module)->changes.removed.keys.count)
			is_saved &= save_locked(baselines, *module, error);
	return is_saved;
}

void test_baselines_free(struct test_baselines *baselines)
{
	array_for_each(module, &baselines->modules)
		module_free(*module);
	map_free(&baselines->modules);
	intern_free(&baselines->known);
}
