/* What clients have asked to have recorded, remembered so that the next daemon can resume it. */
#pragma once

#include "daemon/control/request.h"
#include "daemon/recording/recorder.h"

struct roster;
struct roster *roster_new(sd_event *event, struct recorder *recorder);
/* Call it once the recorder has no more callbacks to make. Accepts NULL. */
void roster_free(struct roster *roster);

/* Replaces the budget of later attachments that have not lifted theirs. */
void roster_set_budget(struct roster *roster, uint32_t budget_ppm);

/* Keeps the roster in the file at path from now on. With resume, first takes up what it lists for this database. */
void roster_keep(struct roster *roster, const char *path, const char *database, bool resume);
/* Saves it for the last time, so that the detaching that follows is not remembered. */
void roster_freeze(struct roster *roster);

/* As recorder_attach(), but ended is not called. The ticket is the client's name for it: a random number. */
void roster_attach(struct roster *roster, const struct attach_request *attach, int64_t ticket);

/* These finish the request once the recordings have ended. pid 0 is all. */
void roster_await(struct roster *roster, int64_t ticket, struct request *request);
MUST_USE struct error *roster_release(struct roster *roster, int64_t ticket, const char *reason,
				      struct request *request);
void roster_detach(struct roster *roster, pid_t pid, struct request *request);
