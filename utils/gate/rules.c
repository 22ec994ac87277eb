#include "utils/gate/rules.h"

#include <ctype.h>

#include "utils/base/text.h"
#include "utils/base/units.h"
#include "utils/gate/words.h"

#define DEFAULT_TIME_PERCENT 10
#define DEFAULT_EXTERNAL_KIND "external"

bool tolerance_parse(const char *text, bool is_time, struct tolerance *tolerance,
		     struct error *error)
{
	const char *amount = text, *sign = text + strspn(text, "0123456789.");
	bool valid = true;

	*tolerance = (struct tolerance){ 0 };
	if (*sign == '%') {
		char *end;

		tolerance->percent = strtod(text, &end);
		valid = end == sign && end > text && (!sign[1] || sign[1] == '+');
		amount = sign[1] ? sign + 2 : "0";
	}
	if (valid && (is_time ? units_parse_time(amount, strlen(amount), &tolerance->amount)
			      : words_parse_number(amount, &tolerance->amount)))
		return true;
	return error_set(error, "'%s' is not a tolerance, such as %s", text,
			 is_time ? "10%, 5ms or 10%+5ms" : "20%, 3 or 20%+3");
}

uint64_t tolerance_allowance(const struct tolerance *tolerance, uint64_t base)
{
	double allowance = (double)base * tolerance->percent / 100 + (double)tolerance->amount;

	return allowance < 0x1p62 ? (uint64_t)allowance : UINT64_C(1) << 62;
}

const struct tolerance *tolerance_find(const tolerance_array *rules, const char *name,
				       struct aliases alias)
{
	uint32_t last = globs_find_last(&rules->index, name, alias);

	return last < rules->count ? &rules->items[last].tolerance : NULL;
}

bool rules_need_memory(const struct rules *rules)
{
	array_for_each(budget, &rules->budgets)
		if (budget->weight != WEIGHT_TIME)
			return true;
	return false;
}

const char *rules_external_kind(const struct rules *rules, const char *name, struct aliases alias)
{
	uint32_t last = globs_find_last(&rules->externals.index, name, alias);

	return last == GLOBS_NONE ? NULL : rules->externals.items[last].kind;
}

bool rules_ignore(const struct rules *rules, const char *name, struct aliases alias)
{
	return globs_find_last(&rules->ignores.index, name, alias) != GLOBS_NONE;
}

bool rules_ignore_kind(const struct rules *rules, const char *kind)
{
	AUTO_FREE char *pattern = memory_format("<%s>", kind);
	AUTO_FREE number_array found = { 0 };

	globs_find(&rules->ignores.index, pattern, NO_ALIASES, &found);
	array_for_each(index, &found)
		if (strcmp(rules->ignores.items[*index], pattern) == 0)
			return true;
	return false;
}

const struct tolerance *rules_kind_tolerance(const struct rules *rules, const char *kind)
{
	AUTO_FREE char *pattern = memory_format("<%s>", kind);
	AUTO_FREE number_array found = { 0 };
	const struct tolerance *last = NULL;

	globs_find(&rules->tolerances.index, pattern, NO_ALIASES, &found);
	array_for_each(index, &found)
		if (strcmp(rules->tolerances.items[*index].pattern, pattern) == 0)
			last = &rules->tolerances.items[*index].tolerance;
	return last;
}

static bool spells_kind(const char *pattern, const char *kind)
{
	size_t length = strlen(kind);

	return *pattern == '<' && strncmp(pattern + 1, kind, length) == 0 &&
	       strcmp(pattern + 1 + length, ">") == 0;
}

bool rules_is_kind(const struct rules *rules, const char *pattern)
{
	static const char *const usual[] = { "sql",  "network", "subprocess",
					     "file", "sleep",	DEFAULT_EXTERNAL_KIND };

	if (*pattern != '<')
		return false;
	for (size_t i = 0; i < COUNT_OF(usual); i++)
		if (spells_kind(pattern, usual[i]))
			return true;
	array_for_each(rule, &rules->externals)
		if (spells_kind(pattern, rule->kind))
			return true;
	return false;
}

/* One rule: the words after its keyword. */
struct parse {
	struct rules *rules;
	word_array words;
	const char *origin;
	const char *keyword;
	const char *usage;
	struct error *error;
};

/* Notes that this word is a pattern, and returns its lasting copy. */
static const char *keep(const struct parse *parse, size_t index, enum pattern_use use)
{
	struct rules *rules = parse->rules;

	*array_add(&rules->mentions) = (struct mention){
		.pattern = intern_string(&rules->strings, parse->words.items[index].text),
		.use = use,
		.keyword = parse->keyword,
		.origin = intern_string(&rules->strings, parse->origin),
	};
	return array_last(&rules->mentions)->pattern;
}

/* Adds a zeroed rule to a RULE_ARRAY, for the pattern that is the first word. */
#define add_indexed(parse, array)                                                                  \
	(globs_add(&(array)->index, (parse)->words.items->text, (uint32_t)(array)->count),         \
	 array_add(array))

static bool has_typographic_quote(const word_array *words)
{
	static const char *const quotes[] = { "“", "”", "„", "‘", "’", "«", "»" };

	array_for_each(word, words)
		for (size_t i = 0; !word->is_quoted && i < COUNT_OF(quotes); i++)
			if (strstr(word->text, quotes[i]))
				return true;
	return false;
}

static bool misused(const struct parse *parse)
{
	return error_set(parse->error, "expected %s%s", parse->usage,
			 has_typographic_quote(&parse->words) ? "; quotes must be straight ones"
							      : "");
}

/* Takes what may follow the first `used` words: "under PATTERN". */
static bool add_budget(const struct parse *parse, struct budget budget, size_t used)
{
	bool has_scope = words_match(&parse->words, used, "under");

	if (parse->words.count != used + (has_scope ? 2 : 0))
		return misused(parse);
	budget.under = has_scope ? keep(parse, used + 1, USE_BUDGET) : NULL;
	budget.pattern = keep(parse, 0, budget.limit || budget.weight ? USE_BUDGET : USE_BAN);
	array_last(&parse->rules->mentions)->under = budget.under;
	*array_add(&parse->rules->budgets) = budget;
	return true;
}

/* Takes a size such as "10MB", "10 MB" or "500 bytes". Returns how many words that is, or 0. */
static size_t take_size(const word_array *words, size_t at, uint64_t *bytes)
{
	for (size_t count = 1; count <= 2 && at + count <= words->count; count++) {
		const char *unit = count == 1 ? ""
				   : words_match(words, at + 1, "bytes")
					   ? "B"
					   : words->items[at + 1].text;
		AUTO_FREE char *size = memory_format("%s%s", words->items[at].text, unit);

		if ((count == 1 || isalpha((unsigned char)*unit)) &&
		    tolower((unsigned char)size[strlen(size) - 1]) == 'b' &&
		    units_parse_size(size, bytes))
			return count;
	}
	return 0;
}

static bool take_budget(const struct parse *parse)
{
	const word_array *words = &parse->words;
	size_t at = words_match(words, 1, "at") && words_match(words, 2, "most") ? 3 : 1;
	struct budget budget = { 0 };
	size_t size_words = take_size(words, at, &budget.limit);

	if (size_words) {
		at += size_words;
		budget.weight =
			words_match(words, at, "retained") ? WEIGHT_RETAINED : WEIGHT_ALLOCATED;
		at += budget.weight == WEIGHT_RETAINED || words_match(words, at, "allocated");
		return add_budget(parse, budget, at);
	}
	if (at >= words->count || !words_parse_number(words->items[at++].text, &budget.limit))
		return misused(parse);
	at += words_match(words, at, "calls") || words_match(words, at, "call");
	return add_budget(parse, budget, at);
}

static bool take_forbid(const struct parse *parse)
{
	return add_budget(parse, (struct budget){ .is_ban = true }, 1);
}

static bool take_ignore(const struct parse *parse)
{
	*add_indexed(parse, &parse->rules->ignores) = keep(parse, 0, USE_IGNORE);
	return true;
}

static bool take_tolerance(const struct parse *parse)
{
	struct tolerance *tolerance = &parse->rules->tolerance;

	if (parse->words.count == 1) {
		parse->rules->has_tolerance = true;
	} else {
		add_indexed(parse, &parse->rules->tolerances)->pattern =
			keep(parse, 0, USE_TOLERANCE);
		tolerance = &array_last(&parse->rules->tolerances)->tolerance;
	}
	return tolerance_parse(array_last(&parse->words)->text, false, tolerance, parse->error);
}

static bool take_time(const struct parse *parse)
{
	struct tolerance_rule *rule = add_indexed(parse, &parse->rules->times);

	*rule = (struct tolerance_rule){ keep(parse, 0, USE_TIME),
					 { .percent = DEFAULT_TIME_PERCENT } };
	return parse->words.count == 1 ||
	       tolerance_parse(parse->words.items[1].text, true, &rule->tolerance, parse->error);
}

static bool take_external(const struct parse *parse)
{
	const char *word =
		parse->words.count > 1 ? parse->words.items[1].text : DEFAULT_EXTERNAL_KIND;
	AUTO_FREE char *kind = memory_string(word);

	for (char *at = kind; *at; at++)
		*at = (char)tolower((unsigned char)*at);
	if (!islower((unsigned char)*kind) ||
	    kind[strspn(kind, "abcdefghijklmnopqrstuvwxyz0123456789_-")])
		return error_set(parse->error,
				 "'%s' is not a kind, which is a plain word such as sql", word);
	*add_indexed(parse, &parse->rules->externals) =
		(struct external_rule){ keep(parse, 0, USE_EXTERNAL),
					intern_string(&parse->rules->strings, kind) };
	return true;
}

static bool take_exact(const struct parse *parse)
{
	return parse->rules->exact = true;
}

static bool take_all_code(const struct parse *parse)
{
	return parse->rules->all_code = true;
}

static const struct {
	const char *keyword;
	size_t min_words;
	size_t max_words;
	const char *usage;
	bool (*take)(const struct parse *parse);
} kinds[] = {
	{ "budget", 2, 8,
	  "budget PATTERN CALLS [under PATTERN], or a size such as 10MB [retained] for CALLS",
	  take_budget },
	{ "forbid", 1, 3, "forbid PATTERN [under PATTERN]", take_forbid },
	{ "ignore", 1, 1, "ignore PATTERN", take_ignore },
	{ "tolerance", 1, 2, "tolerance [PATTERN] PERCENT%+CALLS", take_tolerance },
	{ "time", 1, 2, "time PATTERN [PERCENT%+TIME]", take_time },
	{ "external", 1, 2, "external PATTERN [KIND]", take_external },
	{ "exact", 0, 0, "nothing after exact", take_exact },
	{ "all-code", 0, 0, "nothing after all-code", take_all_code },
};

static bool is_utf8(const char *text)
{
	uint32_t character;

	for (size_t length; *text; text += length)
		if (!(length = text_decode(text, &character)))
			return false;
	return true;
}

static bool check_words(const word_array *words, struct error *error)
{
	array_for_each(word, words) {
		if (!*word->text)
			return error_set(error, "there is nothing between the quotes");
		if (!word->has_bytes && !is_utf8(word->text))
			return error_set(error,
					 "'%s' is not UTF-8; save it as that, or write each other "
					 "byte as \\xNN between double quotes",
					 word->text);
	}
	return true;
}

static bool take_rule(struct rules *rules, const char *origin, const char *keyword,
		      word_array words, struct error *error)
{
	for (size_t i = 0; i < COUNT_OF(kinds); i++) {
		const struct parse parse = { rules,	     words, origin, kinds[i].keyword,
					     kinds[i].usage, error };

		if (strcasecmp(keyword, kinds[i].keyword) != 0)
			continue;
		if (words.count < kinds[i].min_words || words.count > kinds[i].max_words)
			return misused(&parse);
		return check_words(&words, error) && kinds[i].take(&parse);
	}
	return error_set(error,
			 "unknown rule '%s'; the rules are budget, forbid, ignore, tolerance, "
			 "time, external, exact and all-code",
			 keyword);
}

bool rules_add(struct rules *rules, const char *keyword, const char *value, struct error *error)
{
	AUTO_FREE char *line = memory_string(value);
	AUTO_FREE char *origin = memory_format("--%s", keyword);
	AUTO_FREE word_array words = { 0 };
	struct error problem;

	return (words_split(line, &words, &problem) &&
		take_rule(rules, origin, keyword, words, &problem)) ||
	       error_set(error, "%s '%s': %s", origin, value, problem.text);
}

struct rules_file {
	struct rules *rules;
	const char *path;
};

static bool take_line(void *context, const word_array *words, struct error *error)
{
	const struct rules_file *file = context;
	AUTO_FREE char *origin = memory_format("%s:%zu", file->path, words->items->line);

	return take_rule(file->rules, origin, words->items->text,
			 (word_array){ .items = words->items + 1, .count = words->count - 1 },
			 error);
}

bool rules_read_file(struct rules *rules, const char *path, struct error *error)
{
	return words_read_file(path, take_line, &(struct rules_file){ rules, path }, error);
}

void rules_free(struct rules *rules)
{
	free(rules->tolerances.items);
	free(rules->times.items);
	free(rules->budgets.items);
	free(rules->ignores.items);
	free(rules->externals.items);
	free(rules->mentions.items);
	globs_free(&rules->tolerances.index);
	globs_free(&rules->times.index);
	globs_free(&rules->ignores.index);
	globs_free(&rules->externals.index);
	intern_free(&rules->strings);
}
