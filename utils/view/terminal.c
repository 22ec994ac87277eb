#include "utils/view/terminal.h"

#include <errno.h>
#include <langinfo.h>
#include <locale.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "utils/base/memory.h"
#include "utils/base/text.h"

/* Quit if it fits, pass colours through, and leave the text on the screen. */
#define DEFAULT_PAGER "if command -v less >/dev/null; then exec less -FRX; else exec cat; fi"

#define SHELL_CANNOT_RUN 126
#define USUAL_COLUMNS 80

static bool is_set(const char *variable)
{
	const char *value = getenv(variable);

	return value && *value;
}

bool terminal_is_capable(int fd)
{
	const char *type = getenv("TERM");

	return isatty(fd) && !(type && strcmp(type, "dumb") == 0);
}

static bool locale_is_utf8(void)
{
	locale_t locale = newlocale(LC_CTYPE_MASK, "", NULL);
	bool is_utf8 = locale && strcmp(nl_langinfo_l(CODESET, locale), "UTF-8") == 0;

	if (locale)
		freelocale(locale);
	return is_utf8;
}

static size_t count_columns(void)
{
	const char *variable = getenv("COLUMNS");
	unsigned long asked = variable ? strtoul(variable, NULL, 10) : 0;
	struct winsize window;

	if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &window) != 0)
		return 0;
	if (asked && asked <= UINT16_MAX)
		return asked;
	return window.ws_col ? window.ws_col : USUAL_COLUMNS;
}

struct terminal *terminal_open(const struct terminal_options *options)
{
	struct terminal *terminal = memory_zeroed(1, sizeof(*terminal));
	const char *pager = getenv("PAGER");
	bool capable = terminal_is_capable(STDOUT_FILENO);

	terminal->out.colour = options->colour == COLOUR_AUTO ? capable && !is_set("NO_COLOR")
							      : options->colour == COLOUR_ALWAYS;
	terminal->out.is_utf8 = locale_is_utf8();
	terminal->out.columns = count_columns();
	if (capable && !options->no_pager && (!pager || *pager)) {
		setenv("LESS", "FRX", 0);
		/* NOLINTNEXTLINE(cert-env33-c): PAGER is a shell command by convention. */
		terminal->pager = popen(pager ? pager : DEFAULT_PAGER, "w");
	}
	terminal->out.fd = terminal->pager ? fileno(terminal->pager) : STDOUT_FILENO;

	/* A reader that leaves early is no failure, and there may be files to clean up. */
	signal(SIGPIPE, SIG_IGN);
	return terminal;
}

bool terminal_close(struct terminal *terminal, struct error *error)
{
	output_flush(&terminal->out);

	int cause = terminal->out.error, status = 0;

	if (terminal->pager) {
		/* Ctrl-C is for the pager now, or it would be left fighting the shell for input. */
		signal(SIGINT, SIG_IGN);
		status = pclose(terminal->pager);
	}
	free(terminal);
	if (WIFEXITED(status) && WEXITSTATUS(status) >= SHELL_CANNOT_RUN &&
	    WEXITSTATUS(status) < 128)
		return error_set(error, "cannot run the pager; check PAGER, or add --no-pager");
	return !cause || cause == EPIPE ||
	       error_set(error, "cannot write the output: %s", strerror(cause));
}

const char *terminal_kind_colour(const struct output *out, enum function_kind kind)
{
	return terminal_colour(out, kind == FUNCTION_KIND_NATIVE    ? "\033[33m"
				    : kind == FUNCTION_KIND_BUILTIN ? "\033[36m"
				    : kind == FUNCTION_KIND_SAMPLED ? "\033[35m"
				    : kind == FUNCTION_KIND_AWAIT   ? "\033[34m"
								    : "");
}

void terminal_note(struct output *out, const char *note)
{
	size_t room = out->columns > strlen("# ") ? out->columns - strlen("# ") : SIZE_MAX;

	do {
		const char *end = text_line_end(note, room);

		output_format(out, "%s# %.*s%s\n", terminal_colour(out, COLOUR_DIM),
			      (int)(end - note), note, terminal_colour(out, COLOUR_RESET));
		note = end + (*end == ' ');
	} while (*note);
}
