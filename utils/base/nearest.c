#include "utils/base/nearest.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "utils/base/array.h"

/* What each kind of mistake adds to a name's cost. Wrong case is free. */
enum {
	COST_TYPO = 4,
	COST_PART = 5,	      /* what is wanted lies somewhere inside the name */
	COST_WRONG_PREFIX = 5 /* and 1 for each component of it */
};

/* A name that costs this much more than the best is not worth showing beside it. */
#define COST_SPREAD 2

#define SHORTEST_PART 3
#define FAR (2 * NEAREST_LONGEST)

/* Where in a name the wanted text may lie. */
enum place {
	PLACE_WHOLE,
	PLACE_TAIL, /* from the start or from after any dot, to the end */
	PLACE_ANY
};

/* Makes "Shop::Cart", "shop/cart" and "<shop:cart>" all "shop.cart". */
static void simplify(char *to, const char *text, const char *dropped)
{
	char *at = to;

	for (; *text && at < to + NEAREST_LONGEST; text++) {
		char c = (char)(strchr(":/", *text) ? '.' : tolower((unsigned char)*text));

		if (!strchr(dropped, c) && (c != '.' || (at > to && at[-1] != '.')))
			*at++ = c;
	}
	*at = '\0';
}

struct nearest nearest_new(const char *pattern, bool is_regex)
{
	struct nearest nearest = { 0 };
	AUTO_FREE char *glob = memory_string(pattern);

	for (char *at = glob; is_regex && *at; at++)
		if (at[0] == '.' && (at[1] == '*' || at[1] == '+'))
			at[0] = at[1] = '*';
	simplify(nearest.wanted, glob, is_regex ? "<>()[]^$\\+?" : "<>()");
	return nearest;
}

/*
 * How many characters must be added, removed, changed or swapped with a neighbour to find `wanted`
 * in that place of `name`. FAR if that is more than `limit`.
 */
static unsigned count_typos(const char *wanted, const char *name, enum place place, unsigned limit)
{
	unsigned rows[3][NEAREST_LONGEST + 1], least = 0;
	unsigned *older = rows[0], *old = rows[1], *row = rows[2];
	size_t length = strlen(name);

	for (size_t j = 0; j <= length; j++)
		row[j] = !j || place == PLACE_ANY || (place == PLACE_TAIL && name[j - 1] == '.')
				 ? 0
				 : row[j - 1] + 1;
	for (const char *c = wanted; *c && least <= limit; c++) {
		unsigned *spare = older, step = *c != '*';

		older = old;
		old = row;
		row = spare;
		least = row[0] = old[0] + step;
		for (size_t j = 1; j <= length; j++) {
			row[j] = MIN(MIN(old[j], row[j - 1]) + step,
				     old[j - 1] + (*c != name[j - 1] && *c != '?'));
			if (c > wanted && j > 1 && *c == name[j - 2] && c[-1] == name[j - 1])
				row[j] = MIN(row[j], older[j - 2] + 1);
			least = MIN(least, row[j]);
		}
	}

	unsigned typos = place == PLACE_ANY || least > limit ? least : row[length];

	return typos <= limit ? typos : FAR;
}

static size_t count_letters(const char *wanted)
{
	size_t count = 0;

	for (; *wanted; wanted++)
		count += !strchr("*?._", *wanted);
	return count;
}

/* The longer the text is, the more typos leave it recognisable. */
static unsigned cost_of_tail(const char *wanted, const char *name)
{
	size_t letters = count_letters(wanted);
	unsigned limit = (letters >= 3) + (letters >= 7) + (letters >= 14);
	unsigned cost = letters ? COST_TYPO * count_typos(wanted, name, PLACE_TAIL, limit) : FAR;

	if (cost <= COST_PART || letters < SHORTEST_PART)
		return cost;

	unsigned of_part = COST_PART + COST_TYPO * count_typos(wanted, name, PLACE_ANY, limit / 2);

	return MIN(cost, of_part);
}

static unsigned cost_of(const char *wanted, const char *name)
{
	unsigned cost = cost_of_tail(wanted, name), of_prefix = COST_WRONG_PREFIX;

	while ((wanted = strchr(wanted, '.')) && ++of_prefix < cost) {
		unsigned of_rest = of_prefix + cost_of_tail(++wanted, name);

		cost = MIN(cost, of_rest);
	}
	return cost;
}

static int compare_names(const void *left, const void *right)
{
	const struct nearest_name *a = left, *b = right;
	int order = a->cost != b->cost ? ORDER(a->cost, b->cost) : ORDER(a->rank, b->rank);

	return order ? order : strcmp(a->text, b->text);
}

void nearest_offer(struct nearest *nearest, const char *name, bool is_favoured)
{
	struct nearest_name *added = &nearest->best[nearest->count];
	char simple[NEAREST_LONGEST + 1] = "";

	if (strlen(name) > NEAREST_LONGEST)
		return;
	for (size_t i = 0; i < nearest->count; i++)
		if (strcmp(nearest->best[i].text, name) == 0)
			return;
	simplify(simple, name, "<>()");
	added->cost = cost_of(nearest->wanted, simple);
	if (added->cost >= FAR)
		return;

	unsigned distance = count_typos(nearest->wanted, simple, PLACE_WHOLE, FAR);
	unsigned unshared = NEAREST_LONGEST;

	/* The right start counts for more than the right length. */
	for (size_t i = 0; simple[i] && simple[i] == nearest->wanted[i]; i++)
		unshared--;
	added->rank = (is_favoured ? 0 : 2 * FAR) + 2 * unshared + distance;
	stpcpy(added->text, name);
	qsort(nearest->best, nearest->count + 1, sizeof(*added), compare_names);
	nearest->count += nearest->count < NEAREST_SHOWN;
}

struct nearest_hint nearest_hint(const struct nearest *nearest, const char *otherwise)
{
	struct nearest_hint hint;
	size_t count = nearest->count;
	char *at = hint.text;

	while (count && nearest->best[count - 1].cost > nearest->best[0].cost + COST_SPREAD)
		count--;
	snprintf(hint.text, sizeof(hint.text), "%s", otherwise);
	for (size_t i = 0; i < count; i++) {
		bool is_last = i + 1 == count;

		at = stpcpy(at, !i ? NEAREST_OPENING "'" : is_last ? " or '" : ", '");
		at = stpcpy(stpcpy(at, nearest->best[i].text), is_last ? "'?" : "'");
	}
	return hint;
}
