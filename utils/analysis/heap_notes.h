/* How far a size can be trusted, and the words that tell its reader. The heap must be loaded. */
#pragma once

#include "utils/analysis/times.h"

/* By enum weight: as --weight and JSON spell it, ending with NULL; and for a sentence. */
extern const char *const weight_names[];
extern const char *const weight_phrases[WEIGHTS];

/* Whether it may be a tenth off, or more. `sampled` is the part that may come from samples. */
bool heap_is_rough(const struct heap *heap, enum weight weight, uint64_t bytes, uint64_t sampled);

/* The size for people, with a mark if it is rough. */
struct units_text heap_size(const struct heap *heap, enum weight weight, uint64_t bytes,
			    uint64_t sampled);

/* Adds a sentence with the totals of the chosen processes. */
void heap_add_totals(struct times_notes *notes, const struct trace *trace);

/* Adds what is sampled, and what the figures lack, for output that does not mark rough sizes. */
void heap_add_cautions(struct times_notes *notes, const struct trace *trace);

/* Both, for a view that marks them. Unless `weight` is time, they begin with what its sizes are. */
struct times_notes heap_notes(const struct trace *trace, enum weight weight);

/* The member "memory". */
void heap_json(struct json *json, const struct trace *trace);
