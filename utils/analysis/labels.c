#include "utils/analysis/labels.h"

#include "utils/analysis/sampled.h"
#include "utils/base/map.h"
#include "utils/base/text.h"

static char *locate(const struct function *function)
{
	if (!*function->file)
		return memory_string(function_shown(function));
	return function->line ? memory_format("%s (%s:%u)", function_shown(function),
					      function->file, function->line)
			      : memory_format("%s (%s)", function_shown(function), function->file);
}

char **labels_new(const struct trace *trace, enum label_style style)
{
	size_t count = trace->functions.count;
	char **labels = memory_zeroed(count + 1, sizeof(*labels));
	AUTO_FREE_MAP MAP(uint32_t) name_uses = { 0 };
	AUTO_FREE_MAP MAP(uint32_t) place_uses = { 0 };

	array_for_each(function, &trace->functions)
		++*map_at(&name_uses, function_shown(function), strlen(function_shown(function)));
	for (size_t i = 0; i < count; i++) {
		const char *name = function_shown(&trace->functions.items[i]);
		AUTO_FREE char *located = locate(&trace->functions.items[i]);
		bool is_shared = *map_at(&name_uses, name, strlen(name)) > 1;
		bool has_place = style == LABEL_LOCATED || (style == LABEL_SHORT && is_shared);
		char *label = text_escape(has_place ? located : name, TEXT_TERMINAL);
		uint32_t number = ++*map_at(&place_uses, located, strlen(located));

		labels[i] = number > 1 ? memory_format("%s #%u", label, number) : label;
		if (number > 1)
			free(label);
	}
	return labels;
}

char **labels_new_marked(const struct trace *trace, enum label_style style)
{
	char **labels = labels_new(trace, style);

	for (size_t i = 0; i < trace->functions.count; i++)
		if (function_is_sampled(&trace->functions.items[i]))
			memory_replace(&labels[i],
				       memory_format("%s [" SAMPLED_MARK "]", labels[i]));
	return labels;
}

void labels_free(char **labels)
{
	for (char **label = labels; *label; label++)
		free(*label);
	free(labels);
}
