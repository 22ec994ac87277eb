#include "utils/trace/roles.h"

static unsigned roles_of(const struct function *function)
{
	return role_find(function->kind, function->module,
			 function->stands_for ? function->stands_for : function->name,
			 function->awaits);
}

uint16_t *roles_find(const struct trace *trace)
{
	uint16_t *roles = memory_zeroed(trace->functions.count, sizeof(*roles));
	unsigned all = 0;

	for (size_t i = 0; i < trace->functions.count; i++)
		all |= roles[i] = (uint16_t)roles_of(&trace->functions.items[i]);

	/* The first release did not say which functions are coroutines. */
	for (size_t i = 0; !(all & ROLE_MAY_BE_ROOT) && i < trace->functions.count; i++)
		roles[i] |= roles[i] & ROLE_PYTHON ? ROLE_MAY_BE_ROOT : 0;
	return roles;
}
