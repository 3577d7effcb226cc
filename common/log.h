/* One-line messages for people: "program: message" on stderr, unless a sink is set. Safe from any thread. */
#pragma once

#include <sys/types.h>
#include <syslog.h>

#include "common/error.h"

/* pid is the target that the message is about, or 0. The message is already printable. */
typedef void log_sink(int priority, pid_t pid, const char *message);
void log_set_sink(log_sink *sink);
/* Messages less urgent than this syslog priority are dropped. The default is LOG_INFO. */
void log_set_level(int priority);

void log_about(int priority, pid_t pid, const char *format, ...) G_GNUC_PRINTF(3, 4);
#define log_debug(...) log_about(LOG_DEBUG, 0, __VA_ARGS__)
#define log_info(...) log_about(LOG_INFO, 0, __VA_ARGS__)
#define log_warning(...) log_about(LOG_WARNING, 0, __VA_ARGS__)

/* Ends an error's journey: logs it and frees it. Accepts NULL. */
void log_error(int priority, struct error *err);
