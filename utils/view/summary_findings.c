#include "utils/view/summary_findings.h"

#include "utils/view/shorten.h"
#include "utils/view/terminal.h"

#define INDENT "    "
#define NAME_COLUMNS 60

/* So much of a word fits a line, even if each byte needs quoting. */
#define PIECE_BYTES 16

static const char quote[] = { FINDING_QUOTE, '\0' };

struct line {
	struct output *out;
	size_t used;
};

static void put(struct line *line, const char *text)
{
	output_string(line->out, text);
	line->used = (strchr(text, '\n') ? 0 : line->used) + shorten_width(text);
}

/* A number stays with its unit, and a name with the punctuation after it. */
static size_t length_of_word(const char *text)
{
	size_t length = *text == FINDING_QUOTE ? strcspn(text + 1, quote) + 2 : 0;

	length += strcspn(text + length, " ");
	if (text[length] && strchr("0123456789", text[length - 1]) &&
	    strspn(text + length + 1, "abcdefghijklmnopqrstuvwxyz") <= strlen("ms") &&
	    text[length + 1] != FINDING_QUOTE)
		length += 1 + strcspn(text + length + 1, " ");
	return length;
}

static void put_sentence(struct line *line, const char *text)
{
	for (size_t length; *text; text += length + (text[length] == ' ')) {
		size_t quoted = *text == FINDING_QUOTE ? strcspn(text + 1, quote) + 2 : 0;
		AUTO_FREE char *whole =
			memory_format("%.*s", (int)(quoted ? quoted - 2 : 0), text + 1);
		AUTO_FREE char *name = shorten_text(line->out, whole, NAME_COLUMNS);

		length = length_of_word(text);

		AUTO_FREE char *word =
			memory_format("%s%.*s", name, (int)(length - quoted), text + quoted);

		put(line,
		    line->used + 1 + shorten_width(word) > line->out->columns ? "\n" INDENT : " ");
		put(line, word);
	}
}

/* Malloc'd. */
static char *quote_for_shell(const char *word, size_t length)
{
	AUTO_FREE char *copy = memory_format("%.*s", (int)length, word);
	AUTO_FREE char *quoted = text_join_words(copy, length + 1);

	return text_escape(quoted, TEXT_TERMINAL);
}

/* A shell joins lines that end in a backslash, so even a word can be split. */
static void put_word(struct line *line, const char *word)
{
	size_t limit = line->out->columns - strlen(" \\");
	AUTO_FREE char *whole = quote_for_shell(word, strlen(word));
	bool is_split = strlen(INDENT INDENT) + shorten_width(whole) > limit;

	put(line, line->used + 1 + (is_split ? 0 : shorten_width(whole)) > limit
			  ? " \\\n" INDENT INDENT
			  : " ");
	if (!is_split) {
		put(line, whole);
		return;
	}
	for (size_t length; *word; word += length) {
		length = strnlen(word, PIECE_BYTES);
		while (length > PIECE_BYTES - 3 && (word[length] & 0xc0) == 0x80)
			length--;

		AUTO_FREE char *piece = quote_for_shell(word, length);

		put(line, line->used + shorten_width(piece) > limit ? "\\\n" : "");
		put(line, piece);
	}
}

void summary_findings_text(struct output *out, const struct finding *finding)
{
	struct line line = { out, 0 };

	put(&line, terminal_colour(out, COLOUR_BOLD COLOUR_RED));
	put(&line, summary_finding_titles[finding->kind]);
	put(&line, ":");
	put(&line, terminal_colour(out, COLOUR_RESET));
	put_sentence(&line, finding->text);
	put(&line, "\n" INDENT "$");
	array_for_each(word, &finding->command)
		put_word(&line, *word);
	put(&line, "\n");
}

void summary_findings_markdown(struct output *out, const struct finding *finding)
{
	AUTO_FREE char *text = memory_string(finding->text);
	bool is_name = false;

	output_format(out, "- **%s:** ", summary_finding_titles[finding->kind]);
	for (char *rest = text, *piece; (piece = strsep(&rest, quote)); is_name = !is_name) {
		if (is_name)
			output_escaped(out, piece, TEXT_MARKDOWN);
		else
			output_string(out, piece);
	}

	/* A code span would have to change a bar or a backtick, and the command with it. */
	output_string(out, ".\n  ```sh\n ");
	array_for_each(word, &finding->command) {
		AUTO_FREE char *quoted = quote_for_shell(*word, strlen(*word));

		output_format(out, " %s", quoted);
	}
	output_string(out, "\n  ```\n");
}
