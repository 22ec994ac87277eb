/* What the files that read and write baselines share. Nothing else includes this. */
#pragma once

#include "utils/base/output.h"
#include "utils/gate/baseline.h"
#include "utils/gate/words.h"

#define BASELINE_VERSION 2
#define ARROW "->"
#define REPEATED_LINE "an earlier line has this too; remove one, or run --update"

/* The labels of terms are made of these. */
#define LABEL_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

/* What ends the line of such an edge, with a space before it. */
const char *baseline_kind_suffix(enum edge_kind kind);

/* The kind that this word of a line names. EDGE_DIRECT has no word. */
enum edge_kind baseline_kind_at(const word_array *words, size_t index);

bool baseline_is_conflict_marker(const char *word);

/* Finds or adds an edge that a baseline has, and notes that the side has its functions. */
uint32_t baseline_add_edge(struct comparison *comparison, enum side side, uint32_t caller,
			   uint32_t callee, enum edge_kind kind, bool is_library);

/* Writes the last part of a baseline, from the line "tests" on, if the side AFTER has a test. */
void baseline_write_tests(struct output *out, const struct comparison *comparison);

/* Reads that part. It is given each line after the first, and is then finished and freed. */
struct tests_reader *tests_reader_new(struct comparison *comparison, enum side side);
bool tests_reader_take(struct tests_reader *reader, const word_array *words, struct error *error);
bool tests_reader_finish(struct tests_reader *reader, const char *path, struct error *error);
void tests_reader_free(struct tests_reader *reader);
