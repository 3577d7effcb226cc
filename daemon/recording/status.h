/* Describes a running recording to people. */
#pragma once

#include "daemon/recording/recording.h"

/* A new array with a sentence for each thing that degrades it. */
json_t *status_notes(struct recording *recording);
/* A new object, as recorder.h lists it. */
json_t *status_describe(struct recording *recording, pid_t root_pid);
/* Appends a sentence, which may hold any bytes. */
void status_note(json_t *notes, const char *format, ...) G_GNUC_PRINTF(2, 3);
