#include "utils/gate/additions.h"

static const struct {
	enum addition bit;
	const char *word;
	const char *subject;
} additions[] = {
	{ ADDITION_INDEXING, "indexing", "indexing of arrays" },
	{ ADDITION_OBJECTS, "object-names",
	  "calls of Nuitka's functions or of operators' overloads" },
};

unsigned additions_named(const char *word)
{
	for (size_t i = 0; i < COUNT_OF(additions); i++)
		if (strcmp(word, additions[i].word) == 0)
			return additions[i].bit;
	return 0;
}

unsigned additions_unclaimed(const struct compared_side *side)
{
	return side->calls_extensions ? side->lacks : ADDITIONS_ALL;
}

void additions_write(struct output *out, const struct compared_side *side)
{
	for (size_t i = 0; i < COUNT_OF(additions); i++)
		if (!(additions_unclaimed(side) & additions[i].bit))
			output_format(out, "%s\n", additions[i].word);
}

void additions_note(struct verdict *verdict, const struct comparison *comparison)
{
	for (size_t i = 0; i < COUNT_OF(additions); i++)
		if (comparison->unjudged & additions[i].bit)
			verdict_note(verdict,
				     "the baseline holds no %s, so that is not judged until all of "
				     "it is updated",
				     additions[i].subject);
}
