/* One-line messages for people. */
#include "common/log.h"

#include <stdatomic.h>
#include <stdio.h>

#include "common/text.h"

static log_sink *_Atomic current_sink;
static atomic_int level = LOG_INFO;

void log_set_sink(log_sink *sink)
{
	current_sink = sink;
}

void log_set_level(int priority)
{
	level = priority;
}

void log_about(int priority, pid_t pid, const char *format, ...)
{
	if (priority > level)
		return;
	va_list args;
	va_start(args, format);
	g_autofree char *raw = g_strdup_vprintf(format, args);
	va_end(args);
	g_autofree char *message = text_printable(raw);
	log_sink *sink = current_sink;
	if (sink)
		sink(priority, pid, message);
	else
		fprintf(stderr, "%s: %s\n", program_invocation_short_name, message);
}

void log_error(int priority, struct error *err)
{
	if (err)
		log_about(priority, 0, "%s", error_message(err));
	error_free(err);
}
