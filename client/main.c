/* profctl: finds the verb, runs it, and turns its outcome into an exit status. */
#include <stdlib.h>
#include <string.h>

#include "client/verb.h"
#include "common/log.h"

#define HEADING(text)
#define VERB(name) extern const struct verb verb_##name;
#include "client/verbs.def"
#undef HEADING
#undef VERB

static const struct {
	const char *heading;
	const struct verb *verb;
} verbs[] = {
#define HEADING(text) {text, NULL},
#define VERB(name) {NULL, &verb_##name},
#include "client/verbs.def"
};

static void print_help(void)
{
	puts("Usage: profctl [--socket PATH] [--db PATH] VERB [OPTION...]\n\n"
	     "Profiles running processes, and reads the history that profd keeps.");
	for (size_t i = 0; i < G_N_ELEMENTS(verbs); i++) {
		if (verbs[i].heading)
			printf("\n%s:\n", verbs[i].heading);
		else
			printf("  %-10s %s\n", verbs[i].verb->name, verbs[i].verb->summary);
	}
	puts("\nOptions:\n"
	     "  --socket PATH   The daemon's socket (PROFD_SOCKET)\n"
	     "  --db PATH       The database (PROFD_DB)\n"
	     "  --version       Show the version\n"
	     "  -h, --help      Show this help; 'profctl VERB --help' shows a verb's\n\n"
	     "Example:\n"
	     "  profctl run -- gzip -k big.log\n"
	     "  profctl report --tree");
}

static struct error *run_verb(struct invocation *call)
{
	for (size_t i = 0; i < G_N_ELEMENTS(verbs); i++)
		if (verbs[i].verb && !strcmp(verbs[i].verb->name, call->words[0])) {
			call->verb = verbs[i].verb;
			return call->verb->run(call);
		}
	return error_new(ERROR_USAGE, "there is no verb '%s'; see 'profctl --help'", call->words[0]);
}

static struct error *settle_path(const char *option, const char *variable, char **path)
{
	if (*path)
		return **path ? NULL : error_new(ERROR_USAGE, "%s needs a path", option);
	const char *inherited = getenv(variable);
	*path = inherited && *inherited ? g_strdup(inherited) : NULL;
	return NULL;
}

static struct error *run(struct invocation *call, int argc, char **argv)
{
	gboolean help = FALSE, version = FALSE;
	const GOptionEntry entries[] = {
		OPTION_TEXT("socket", &call->socket, NULL, NULL),
		OPTION_TEXT("db", &call->db, NULL, NULL),
		OPTION_FLAG("version", &version, NULL),
		{"help", 'h', 0, G_OPTION_ARG_NONE, &help, NULL, NULL},
		OPTION_END,
	};
	g_autoptr(GOptionContext) options = g_option_context_new(NULL);
	g_option_context_set_help_enabled(options, FALSE);
	g_option_context_set_strict_posix(options, TRUE);
	g_option_context_add_main_entries(options, entries, NULL);
	g_autoptr(GError) problem = NULL;
	if (!g_option_context_parse(options, &argc, &argv, &problem))
		return error_new(ERROR_USAGE, "%c%s; see 'profctl --help'", g_ascii_tolower(*problem->message),
				 problem->message + 1);
	TRY(settle_path("--socket", "PROFD_SOCKET", &call->socket));
	TRY(settle_path("--db", "PROFD_DB", &call->db));
	if (argc > 1 && !strcmp(argv[1], "help")) {
		help = TRUE;
		argc--;
		argv++;
	}
	if (version) {
		puts("profctl " PACKAGE_VERSION);
		return NULL;
	}
	if (argc < 2 && !help)
		return error_new(ERROR_USAGE, "a verb is needed; see 'profctl --help'");
	if (argc < 2) {
		print_help();
		return NULL;
	}
	call->words = g_strdupv(help ? (char *[]){argv[1], "--help", NULL} : argv + 1);
	return run_verb(call);
}

int main(int argc, char **argv)
{
	g_set_prgname("profctl");
	struct invocation call = {0};
	struct error *err = run(&call, argc, argv) ?: verb_flush_output();
	if (err)
		call.status = error_kind(err) == ERROR_USAGE ? 2 : 1;
	fflush(stdout);
	log_error(LOG_ERR, err);
	g_clear_pointer(&call.options, g_option_context_free);
	g_strfreev(call.words);
	g_strfreev(call.args);
	g_free(call.socket);
	g_free(call.db);
	return call.status;
}
