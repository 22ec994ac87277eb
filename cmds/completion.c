/* Completion scripts: a fixed part for each shell, and a part from the commands' option tables. */
#include <ctype.h>

#include "cmds/command.h"

static const char bash_start[] =
	"# bash completion for xtrace, from `xtrace completion bash`.\n"
	"\n"
	"# For the command $1, sets `options`, the `actions` that can be its first argument, and\n"
	"# what else it `takes`. For its option $2, sets `value` to what that takes.\n"
	"_xtrace_describe() {\n"
	"\toptions='' actions='' takes='' value=''\n"
	"\tcase $1 in\n";

static const char bash_end[] =
	"\tesac\n"
	"}\n"
	"\n"
	"_xtrace_offer() {\n"
	"\tcase $1 in\n"
	"\tfiles) compopt -o default ;;\n"
	"\tfolders) compopt -o dirnames ;;\n"
	"\tprograms) compopt -o filenames -o default\n"
	"\t\tmapfile -t COMPREPLY < <(compgen -c -- \"$2\") ;;\n"
	"\tone-of*) mapfile -t COMPREPLY < <(compgen -W \"${1#one-of}\" -- \"$2\") ;;\n"
	"\tesac\n"
	"}\n"
	"\n"
	"_xtrace() {\n"
	"\tlocal line=${COMP_LINE:0:COMP_POINT} words=() options actions takes value\n"
	"\tlocal i word command program=programs arguments=0 ended=\n"
	"\n"
	"\t# bash splits words at = and : too.\n"
	"\tfor word in \"${COMP_WORDS[@]:0:COMP_CWORD+1}\"; do\n"
	"\t\t[[ ${#words[@]} != 0 && $line != [[:space:]]* ]] || words+=('')\n"
	"\t\tline=${line#\"${line%%[![:space:]]*}\"}\n"
	"\t\twords[-1]+=${line:0:${#word}}\n"
	"\t\tline=${line:${#word}}\n"
	"\tdone\n"
	"\tcase ${words[1]} in\n"
	"\t-* | */*) command=live i=1 ;;\n"
	"\t*) command=${words[1]} i=2 ;;\n"
	"\tesac\n"
	"\t((i < ${#words[@]})) || command='' i=1\n"
	"\n"
	"\tfor (( ; i < ${#words[@]} - 1; i++)); do\n"
	"\t\tword=${words[i]}\n"
	"\t\t_xtrace_describe \"$command\" \"$word\"\n"
	"\t\tif [[ $ended || $word != -?* ]]; then\n"
	"\t\t\t((++arguments))\n"
	"\t\t\t[[ $takes != program ]] || ended=1\n"
	"\t\t\t[[ ! $ended ]] || program=files\n"
	"\t\telif [[ $word == -- ]]; then\n"
	"\t\t\tended=1\n"
	"\t\telif [[ $word == --python || $word == --python=* ]]; then\n"
	"\t\t\tprogram=files\n"
	"\t\telif [[ $value ]] && ((++i == ${#words[@]} - 1)); then\n"
	"\t\t\t_xtrace_offer \"$value\" \"$2\"\n"
	"\t\t\treturn\n"
	"\t\telif [[ $value == last ]]; then\n"
	"\t\t\tended=1 program=files\n"
	"\t\tfi\n"
	"\tdone\n"
	"\n"
	"\tword=${words[-1]}\n"
	"\t_xtrace_describe \"$command\" \"${word%%=*}\"\n"
	"\tif [[ ! $ended && $word == --*=* ]]; then\n"
	"\t\t_xtrace_offer \"$value\" \"$2\"\n"
	"\telif [[ ! $ended && ($word == -* || $takes == nothing) ]]; then\n"
	"\t\t_xtrace_offer \"one-of $options\" \"$2\"\n"
	"\telif [[ $actions ]] && ((!arguments)); then\n"
	"\t\t_xtrace_offer \"one-of $actions\" \"$2\"\n"
	"\telif [[ $takes == program || ($takes == dashes && $ended) ]]; then\n"
	"\t\t_xtrace_offer $program \"$2\"\n"
	"\telse\n"
	"\t\t_xtrace_offer files\n"
	"\tfi\n"
	"}\n"
	"\n"
	"complete -F _xtrace xtrace\n";

static const char zsh_start[] =
	"#compdef xtrace\n"
	"# zsh completion for xtrace, from `xtrace completion zsh`.\n"
	"\n"
	"_xtrace_program() {\n"
	"\tif (( $+opt_args[--python] || $+opt_args[-m] || $+opt_args[-c] )); then\n"
	"\t\t_files\n"
	"\telse\n"
	"\t\t_normal\n"
	"\tfi\n"
	"}\n"
	"\n"
	"_xtrace() {\n"
	"\tlocal -A opt_args\n"
	"\tlocal -a summaries\n"
	"\tlocal -i dashes\n"
	"\n"
	"\tif [[ $words[2] == (-*|*/*) ]]; then\n"
	"\t\twords[1]=live\n"
	"\telif (( CURRENT > 2 )); then\n"
	"\t\tshift words\n"
	"\t\t(( CURRENT-- ))\n"
	"\telse\n"
	"\t\twords[1]=\n"
	"\tfi\n"
	"\tdashes=${words[(i)--]}\n"
	"\tcase $words[1] in\n";

static const char zsh_end[] = "\tesac\n"
			      "}\n"
			      "\n"
			      "if [[ $zsh_eval_context[-1] == loadautofunc ]]; then\n"
			      "\t_xtrace \"$@\"\n"
			      "else\n"
			      "\tcompdef _xtrace xtrace\n"
			      "fi\n";

/* What a value is, by its name in the help. */
static const struct value_kind {
	const char *name;
	const char *bash;
	const char *zsh;
} value_kinds[] = {
	{ "DIR", "folders", "_files -/" },
	{ "FILE", "files", "_files" },
	{ "EXE", "programs", " _command_names -e" },
	{ NULL, "text", " " },
};

static const struct option_row help_row = { .letter = 'h', .name = "help", .help = "show help" };

static const struct value_kind *kind_of(const struct option_row *row)
{
	const struct value_kind *kind = value_kinds;

	while (kind->name && strcmp(kind->name, row->value) != 0)
		kind++;
	return kind;
}

/* The row that stands for "-- COMMAND". */
static bool is_of_dashes(const struct option_row *row)
{
	return row->name && !*row->name;
}

/* Returns whether there is also a row of dashes, which is not visited. */
static bool visit_options(struct output *out, const struct subcommand *command,
			  void (*visit)(struct output *, const struct option_row *))
{
	bool has_dashes = false;

	for (const struct option_row *const *table = command->tables; *table; table++) {
		for (const struct option_row *row = *table; row->help; row++) {
			has_dashes |= is_of_dashes(row);
			if (visit && !is_of_dashes(row) && row->type != OPTION_HEADING)
				visit(out, row);
		}
	}
	if (visit)
		visit(out, &help_row);
	return has_dashes;
}

static void put_choices(struct output *out, const struct option_row *row)
{
	for (const char *const *choice = row->choices; *choice; choice++)
		output_format(out, " %s", *choice);
}

/* The lower-case words that follow the command's name in its usage, as in "ctl start|stop". */
static char *find_actions(const struct subcommand *command)
{
	AUTO_FREE char *start = memory_format("xtrace %s ", command->name);
	char *actions = memory_zeroed(strlen(command->usage) + 1, 1), *end = actions;

	for (const char *at = command->usage; (at = strstr(at, start));) {
		at += strlen(start);
		if (islower((unsigned char)*at))
			end = mempcpy(stpcpy(end, " "), at, strcspn(at, " \n"));
	}
	for (char *bar = actions; (bar = strchr(bar, '|'));)
		*bar = ' ';
	return actions;
}

static void put_bash_name(struct output *out, const struct option_row *row)
{
	if (row->letter)
		output_format(out, " -%c", row->letter);
	if (row->name)
		output_format(out, " --%s", row->name);
}

static void put_bash_value(struct output *out, const struct option_row *row)
{
	if (!row->value)
		return;
	output_string(out, "\t\t");
	if (row->letter)
		output_format(out, "-%c%s", row->letter, row->name ? " | " : "");
	if (row->name)
		output_format(out, "--%s", row->name);
	if (row->choices) {
		output_string(out, ") value='one-of");
		put_choices(out, row);
		output_string(out, "' ;;\n");
	} else {
		output_format(out, ") value=%s ;;\n",
			      row->type == OPTION_FINAL ? "last" : kind_of(row)->bash);
	}
}

static void put_bash_command(struct output *out, const struct subcommand *command)
{
	AUTO_FREE char *actions = find_actions(command);

	output_format(out, "\t%s)\n\t\toptions='", command->name);

	bool has_dashes = visit_options(out, command, put_bash_name);

	output_format(out, "'\n\t\tactions='%s' takes=%s\n\t\tcase $2 in\n", actions,
		      command->runs_program  ? "program"
		      : has_dashes	     ? "dashes"
		      : command->takes_words ? "words"
					     : "nothing");
	visit_options(out, command, put_bash_value);
	output_string(out, "\t\tesac ;;\n");
}

static void put_bash(struct output *out)
{
	output_string(out, bash_start);
	output_string(out, "\t'')\n\t\tactions='");
	for (size_t i = 0; subcommands[i]; i++)
		output_format(out, " %s", subcommands[i]->name);
	output_string(out, "' ;;\n");
	for (size_t i = 0; subcommands[i]; i++)
		put_bash_command(out, subcommands[i]);
	output_string(out, bash_end);
}

/* Inside single quotes, and inside a specification for _arguments. */
static void put_zsh_text(struct output *out, const char *text)
{
	for (; *text; text++) {
		if (*text == '\'')
			output_string(out, "'\\''");
		else
			output_format(out, "%s%c", strchr("[]:\\", *text) ? "\\" : "", *text);
	}
}

static void put_zsh_spelling(struct output *out, const struct option_row *row, bool is_long)
{
	output_format(out, " \\\n\t\t\t'%s", row->type == OPTION_FINAL ? "(-)" : "*");
	if (is_long)
		output_format(out, "--%s%s[", row->name,
			      row->type == OPTION_OPTIONAL ? "=-"
			      : row->value		   ? "="
							   : "");
	else
		output_format(out, "-%c%s[", row->letter, row->value ? "+" : "");
	put_zsh_text(out, row->help);
	output_string(out, "]");
	if (row->value) {
		output_string(out, row->type == OPTION_OPTIONAL ? "::" : ":");
		put_zsh_text(out, row->value);
		output_format(out, ":%s", row->choices ? "(" : kind_of(row)->zsh);
	}
	if (row->choices)
		put_choices(out, row);
	output_string(out, row->choices ? ")'" : "'");
}

static void put_zsh_option(struct output *out, const struct option_row *row)
{
	if (row->letter)
		put_zsh_spelling(out, row, false);
	if (row->name)
		put_zsh_spelling(out, row, true);
}

static void put_zsh_command(struct output *out, const struct subcommand *command)
{
	AUTO_FREE char *actions = find_actions(command);

	output_format(out, "\t%s)\n", command->name);
	if (visit_options(out, command, NULL))
		output_string(out, "\t\tif (( dashes < CURRENT )); then\n"
				   "\t\t\tshift $dashes words\n"
				   "\t\t\t(( CURRENT -= dashes ))\n"
				   "\t\t\t_normal\n"
				   "\t\t\treturn\n"
				   "\t\tfi\n");
	output_string(out,
		      command->runs_program ? "\t\t_arguments -S -A '-*'" : "\t\t_arguments -S");
	visit_options(out, command, put_zsh_option);
	if (*actions)
		output_format(out, " \\\n\t\t\t'1:action:(%s)'", actions);
	if (command->runs_program || command->takes_words)
		output_format(out, " \\\n\t\t\t'%s'",
			      command->runs_program ? "*::: :_xtrace_program" : "*: :_files");
	output_string(out, " ;;\n");
}

static void put_zsh(struct output *out)
{
	output_string(out, zsh_start);
	output_string(out, "\t'')\n\t\tsummaries=(\n");
	for (size_t i = 0; subcommands[i]; i++) {
		output_format(out, "\t\t\t'%s:", subcommands[i]->name);
		put_zsh_text(out, subcommands[i]->summary);
		output_string(out, "'\n");
	}
	output_string(out, "\t\t)\n\t\t_describe command summaries ;;\n");
	for (size_t i = 0; subcommands[i]; i++)
		put_zsh_command(out, subcommands[i]);
	output_string(out, zsh_end);
}

static int run(struct settings *settings)
{
	const string_array *words = &settings->record.arguments;
	const char *shell = words->count == 1 ? words->items[0] : "";
	struct error error;

	if (strcmp(shell, "bash") != 0 && strcmp(shell, "zsh") != 0)
		return command_fail("give bash or zsh; see xtrace completion --help");

	struct terminal *terminal = terminal_open(&(struct terminal_options){ .no_pager = true });

	if (strcmp(shell, "bash") == 0)
		put_bash(&terminal->out);
	else
		put_zsh(&terminal->out);
	return terminal_close(terminal, &error) ? 0 : command_fail("%s", error.text);
}

const struct subcommand completion_command = {
	.name = "completion",
	.summary = "print a script that completes xtrace's words in a shell",
	.usage = "xtrace completion bash|zsh",
	.examples = "  xtrace completion bash > ~/.local/share/bash-completion/completions/xtrace\n"
		    "  source <(xtrace completion zsh)\n",
	.tables = (const struct option_row *const[]){ NULL },
	.takes_words = true,
	.run = run,
};
