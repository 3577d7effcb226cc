/* Sends the log to systemd's journal, with fields to search by. */
#pragma once

/* Does so only if stderr leads to the journal anyway. */
void journal_take_over_log(void);
