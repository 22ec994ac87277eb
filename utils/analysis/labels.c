#include "utils/analysis/labels.h"

#include "utils/base/text.h"

static char *locate(const struct function *function)
{
	if (!*function->file)
		return memory_string(function->name);
	return function->line
		       ? memory_format("%s (%s:%u)", function->name, function->file, function->line)
		       : memory_format("%s (%s)", function->name, function->file);
}

/* Counts a use of the text, and returns how many there have been. */
static uint32_t use(struct intern *texts, uint32_t *uses, const char *text)
{
	return ++uses[intern_add(texts, text, strlen(text))];
}

char **labels_new(const struct trace *trace, enum label_style style)
{
	size_t count = trace->functions.count;
	char **labels = memory_zeroed(count + 1, sizeof(*labels));
	uint32_t *name_uses = memory_zeroed(count, sizeof(*name_uses));
	uint32_t *place_uses = memory_zeroed(count, sizeof(*place_uses));
	struct intern names = { 0 }, places = { 0 };

	array_for_each(function, &trace->functions)
		use(&names, name_uses, function->name);
	for (size_t i = 0; i < count; i++) {
		const char *name = trace->functions.items[i].name;
		char *located = locate(&trace->functions.items[i]);
		bool is_shared = name_uses[intern_find(&names, name, strlen(name))] > 1;
		bool has_place = style == LABEL_LOCATED || (style == LABEL_SHORT && is_shared);
		char *label = text_escape(has_place ? located : name, TEXT_TERMINAL);
		uint32_t number = use(&places, place_uses, located);

		labels[i] = number > 1 ? memory_format("%s #%u", label, number) : label;
		if (number > 1)
			free(label);
		free(located);
	}
	intern_free(&names);
	intern_free(&places);
	free(name_uses);
	free(place_uses);
	return labels;
}

void labels_free(char **labels)
{
	for (char **label = labels; *label; label++)
		free(*label);
	free(labels);
}
