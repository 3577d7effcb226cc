/* Attaches to the processes that the config's rules match, as they appear. */
#pragma once

#include "daemon/recording/recorder.h"
#include "daemon/service/config.h"

struct rules;
struct rules *rules_new(sd_event *event, struct recorder *recorder);
/* Call it once the recorder has no more callbacks to make. Accepts NULL. */
void rules_free(struct rules *rules);

/* Takes a reference to an array of struct config_rule. What an altered or removed rule was recording is detached. */
void rules_set(struct rules *rules, GPtrArray *list);
/* Attaches to nothing more. */
void rules_stop(struct rules *rules);
