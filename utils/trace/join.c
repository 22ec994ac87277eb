#include "utils/trace/join.h"

#include "utils/base/file.h"
#include "utils/base/map.h"
#include "utils/trace/absorb.h"
#include "utils/trace/folders.h"
#include "utils/trace/ranks.h"

struct joiner {
	struct absorber absorber;
	MAP(const char *) directories; /* by what tells a recording from all others */
	bool has_folder;
};

/* A snapshot, or any other copy, would count its calls twice. */
static bool is_copy(struct joiner *joiner, const struct trace *part)
{
	const struct recording *recording = part->recording;
	AUTO_FREE char *key =
		memory_format("%s %llu %s", path_base(recording->run_folder),
			      (unsigned long long)recording->realtime, recording->host);
	const char **first = map_at(&joiner->directories, key, strlen(key));

	if (!*first) {
		*first = part->directory;
		return false;
	}
	if (!path_is_same(*first, part->directory))
		trace_add_remark(joiner->absorber.whole,
				 "%s is left out, as it is of the same recording as %s",
				 part->directory, *first);
	return true;
}

static bool add_directory(struct joiner *joiner, const char *directory, struct error *error)
{
	struct trace *part = trace_open_part(directory, &joiner->absorber.whole->strings, error);

	if (!part)
		return false;
	if (!is_copy(joiner, part))
		absorber_add(&joiner->absorber, part);
	trace_close(part);
	return true;
}

static bool add_or_note_gap(struct joiner *joiner, const char *directory, struct error *error)
{
	struct trace *whole = joiner->absorber.whole;

	if (add_directory(joiner, directory, error))
		return true;
	*array_add(&whole->unread) = intern_string(&whole->strings, directory);
	gaps_add(&whole->gaps, NULL, "%s is not read: %s", directory, error->text);
	return false;
}

/* A damaged trace is a gap, but a path that has none is likely to be mistyped. */
static bool add_path(struct joiner *joiner, const char *path, struct error *error)
{
	struct trace *whole = joiner->absorber.whole;
	AUTO_FREE string_array directories = { 0 };

	if (folder_is_trace(path)) {
		add_or_note_gap(joiner, path, error);
		return true;
	}
	folder_find_traces(path, &directories, &whole->strings);
	if (!directories.count)
		return add_directory(joiner, path, error);
	joiner->has_folder = true;
	array_for_each(directory, &directories)
		add_or_note_gap(joiner, *directory, error);
	return clocks_read_offsets(whole, path, error);
}

static const char *name_paths(struct trace *whole, const string_array *paths)
{
	AUTO_FREE char *name =
		paths->count == 1 ? memory_string(paths->items[0])
		: paths->count == 2
			? memory_format("%s with %s", paths->items[0], paths->items[1])
			: memory_format("%s with %zu more", paths->items[0], paths->count - 1);

	return intern_string(&whole->strings, name);
}

static bool add_offsets(struct trace *trace, const string_array *offsets, struct error *error)
{
	array_for_each(offset, offsets)
		if (!clocks_add_offset(trace, *offset, error))
			return false;
	return true;
}

struct trace *trace_open_all(const struct trace_choice *choice, struct error *error)
{
	bool is_one = choice->paths.count == 1 && folder_is_trace(choice->paths.items[0]);
	struct trace *trace = is_one ? trace_open_with(choice->paths.items[0], NULL, error)
				     : memory_zeroed(1, sizeof(*trace));
	struct joiner joiner = { .absorber.whole = trace };
	bool is_fine = true;

	if (!trace)
		return NULL;
	for (size_t i = 0; !is_one && is_fine && i < choice->paths.count; i++)
		is_fine = add_path(&joiner, choice->paths.items[i], error);
	is_fine = is_fine && add_offsets(trace, &choice->offsets, error) &&
		  (trace->recordings.count || error_set(error, "%s", trace->gaps.items->reason));
	if (is_fine && (!is_one || choice->offsets.count))
		clocks_align(trace);
	if (!is_one) {
		trace->directory = name_paths(trace, &choice->paths);
		absorber_finish(&joiner.absorber);
	}
	map_free(&joiner.directories);
	if (is_fine)
		ranks_check(trace, !joiner.has_folder);
	else
		trace_close(trace);
	return is_fine ? trace : NULL;
}

struct trace *trace_open(const char *path, struct error *error)
{
	return trace_open_all(&(struct trace_choice){ .paths = { &path, 1, 1 } }, error);
}
