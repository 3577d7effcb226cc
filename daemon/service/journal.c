/* Sends the log to systemd's journal. */
#include "daemon/service/journal.h"

#include <stdint.h>
#include <stdio.h>
#include <sys/stat.h>
#define SD_JOURNAL_SUPPRESS_LOCATION
#include <systemd/sd-journal.h>

#include "common/log.h"

/* Given OBJECT_PID, the journal adds the target's name and unit, and "journalctl -u UNIT" shows the line too. */
static void send_to_journal(int priority, pid_t pid, const char *message)
{
	if (sd_journal_send("MESSAGE=%s", message, "PRIORITY=%d", priority, "SYSLOG_IDENTIFIER=profd",
			    pid ? "OBJECT_PID=%d" : NULL, pid, NULL) < 0)
		fprintf(stderr, "<%d>%s\n", priority, message);
}

void journal_take_over_log(void)
{
	struct stat file;
	if (fstat(STDERR_FILENO, &file))
		return;
	g_autofree char *stream = g_strdup_printf("%ju:%ju", (uintmax_t)file.st_dev, (uintmax_t)file.st_ino);
	if (!g_strcmp0(stream, g_getenv("JOURNAL_STREAM")))
		log_set_sink(send_to_journal);
}
