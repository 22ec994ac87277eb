/* The patterns form a trie. A search keeps the set of nodes that the name has reached so far. */
#include "utils/gate/globs.h"

#include <fnmatch.h>
#include <limits.h>
#include <sys/param.h>

#define ROOT 0u

/* A label below this is a byte. From here on, it is this plus the number of a class. */
#define FIRST_CLASS (UCHAR_MAX + 1u)

struct glob_class {
	bool has[UCHAR_MAX + 1];
};

struct branch {
	uint32_t label;
	uint32_t node;
};

struct glob_node {
	ARRAY(struct branch) branches;
	uint32_t star;	      /* where a * leads, or ROOT */
	uint32_t star_number; /* which of the stars that is */
	number_array values;  /* of the patterns that end here */
};

static uint32_t add_node(struct globs *globs)
{
	array_add(&globs->nodes);
	return (uint32_t)globs->nodes.count - 1;
}

static uint32_t add_branch(struct globs *globs, uint32_t from, uint32_t label)
{
	array_for_each(branch, &globs->nodes.items[from].branches)
		if (branch->label == label)
			return branch->node;

	uint32_t node = add_node(globs);

	*array_add(&globs->nodes.items[from].branches) = (struct branch){ label, node };
	return node;
}

static uint32_t add_star(struct globs *globs, uint32_t from)
{
	if (!globs->nodes.items[from].star) {
		uint32_t node = add_node(globs);

		globs->nodes.items[from].star = node;
		globs->nodes.items[from].star_number = globs->stars++;
	}
	return globs->nodes.items[from].star;
}

/* The length of the ? or the […] that starts here, or 0. A [ that is not closed is a plain one. */
static size_t class_length(const char *start)
{
	if (*start != '[')
		return *start == '?';

	const char *at = start + 1 + (start[1] == '!' || start[1] == '^');

	for (at += *at == ']'; *at && *at != ']'; at++) {
		size_t letters = at[0] == '[' && at[1] == ':'
					 ? strspn(at + 2, "abcdefghijklmnopqrstuvwxyz")
					 : 0;

		if (letters && strncmp(at + 2 + letters, ":]", 2) == 0)
			at += letters + 3;
		else if (at[0] == '\\' && at[1])
			at++;
	}
	return *at ? (size_t)(at + 1 - start) : 0;
}

static uint32_t add_class(struct globs *globs, const char *text, size_t length)
{
	uint32_t number = intern_add(&globs->classes.keys, text, length);

	if (number == globs->classes.count) {
		struct glob_class *class = array_add(&globs->classes);

		for (unsigned c = 1; c <= UCHAR_MAX; c++)
			class->has[c] = fnmatch(globs->classes.keys.keys.items[number].bytes,
						(char[]){ (char)c, '\0' }, 0) == 0;
	}
	return FIRST_CLASS + number;
}

static uint32_t add_glob(struct globs *globs, const char *at)
{
	uint32_t node = ROOT;

	while (*at) {
		size_t length = class_length(at);

		if (length) {
			node = add_branch(globs, node, add_class(globs, at, length));
			at += length;
		} else if (*at == '*') {
			node = add_star(globs, node);
			at += strspn(at, "*");
		} else {
			at += at[0] == '\\' && at[1];
			node = add_branch(globs, node, (uint8_t)*at++);
		}
	}
	return node;
}

static uint32_t add_text(struct globs *globs, const char *at)
{
	uint32_t node = ROOT;

	while (*at)
		node = add_branch(globs, node, (uint8_t)*at++);
	return node;
}

void globs_add(struct globs *globs, const char *pattern, uint32_t value)
{
	if (!globs->nodes.count)
		add_node(globs);

	uint32_t as_glob = add_glob(globs, pattern);
	uint32_t as_text = strpbrk(pattern, "[\\") ? add_text(globs, pattern) : as_glob;

	*array_add(&globs->nodes.items[as_glob].values) = value;
	if (as_text != as_glob)
		*array_add(&globs->nodes.items[as_text].values) = value;
}

/* A branch of a star that has been reached. */
struct opening {
	struct branch branch;
	uint32_t next; /* 1 + the index of another in its list, or 0 */
};

/* Once reached, a star takes any further byte. So its branches are filed by byte, once. */
struct search {
	const struct globs *globs;
	number_array reached; /* the nodes that are not stars */
	number_array left;    /* those before the byte in hand */
	number_array stars;
	uint8_t *has_star; /* a bit for each number */
	ARRAY(struct opening) openings;
	uint32_t lists[FIRST_CLASS + 1]; /* of those, by label; all classes share the last */
};

static void reach(struct search *search, uint32_t index)
{
	const struct glob_node *node = &search->globs->nodes.items[index];
	unsigned bit = 1u << node->star_number % CHAR_BIT;

	*array_add(&search->reached) = index;
	if (!node->star || (search->has_star[node->star_number / CHAR_BIT] & bit))
		return;
	search->has_star[node->star_number / CHAR_BIT] |= bit;
	*array_add(&search->stars) = node->star;
	array_for_each(branch, &search->globs->nodes.items[node->star].branches) {
		uint32_t *list = &search->lists[MIN(branch->label, FIRST_CLASS)];

		*array_add(&search->openings) = (struct opening){ *branch, *list };
		*list = (uint32_t)search->openings.count;
	}
}

static inline void try_branch(struct search *search, struct branch branch, uint8_t byte)
{
	if (branch.label == byte ||
	    (branch.label >= FIRST_CLASS &&
	     search->globs->classes.items[branch.label - FIRST_CLASS].has[byte]))
		reach(search, branch.node);
}

static void take_byte(struct search *search, uint8_t byte)
{
	/* A star that this byte leads to cannot take the byte too. */
	const uint32_t lists[] = { search->lists[byte], search->lists[FIRST_CLASS] };
	number_array unused = search->left;

	search->left = search->reached;
	search->reached = (number_array){ unused.items, 0, unused.capacity };
	for (size_t i = 0; i < COUNT_OF(lists); i++)
		for (uint32_t at = lists[i]; at; at = search->openings.items[at - 1].next)
			try_branch(search, search->openings.items[at - 1].branch, byte);
	array_for_each(node, &search->left)
		array_for_each(branch, &search->globs->nodes.items[*node].branches)
			try_branch(search, *branch, byte);
	if (byte == '.')
		reach(search, ROOT);
}

/* Adds the values of the patterns that match, or only the last of each node's. */
static void add_values(const struct globs *globs, const char *name, bool wants_all,
		       number_array *values)
{
	if (!name || !globs->nodes.count)
		return;

	struct search search = { globs, .has_star = memory_zeroed(globs->stars / CHAR_BIT + 1, 1) };

	array_reserve(&search.openings, 1);
	reach(&search, ROOT);
	while (*name) {
		/* Where every pattern has failed, only a dot lets one begin again. */
		if (!search.reached.count && !search.stars.count && !(name = strchr(name, '.')))
			break;
		take_byte(&search, (uint8_t)*name++);
	}
	array_append(&search.reached, search.stars.items, search.stars.count);
	array_for_each(node, &search.reached) {
		const number_array *own = &globs->nodes.items[*node].values;
		size_t count = wants_all ? own->count : 1;

		if (own->count)
			array_append(values, own->items + own->count - count, count);
	}
	free(search.reached.items);
	free(search.left.items);
	free(search.stars.items);
	free(search.has_star);
	free(search.openings.items);
}

static int compare_values(const void *left, const void *right)
{
	return ORDER(*(const uint32_t *)left, *(const uint32_t *)right);
}

void globs_find(const struct globs *globs, const char *name, struct aliases alias,
		number_array *values)
{
	size_t kept = 0;

	values->count = 0;
	add_values(globs, name, true, values);
	add_values(globs, alias.other, true, values);
	add_values(globs, alias.public_name, true, values);
	array_sort(values, compare_values);
	array_for_each(value, values)
		if (!kept || *value != values->items[kept - 1])
			values->items[kept++] = *value;
	values->count = kept;
}

uint32_t globs_find_last(const struct globs *globs, const char *name, struct aliases alias)
{
	AUTO_FREE number_array values = { 0 };

	add_values(globs, name, false, &values);
	add_values(globs, alias.other, false, &values);
	add_values(globs, alias.public_name, false, &values);
	array_sort(&values, compare_values);
	return values.count ? *array_last(&values) : GLOBS_NONE;
}

void globs_free(struct globs *globs)
{
	array_for_each(node, &globs->nodes) {
		free(node->branches.items);
		free(node->values.items);
	}
	free(globs->nodes.items);
	map_free(&globs->classes);
}
