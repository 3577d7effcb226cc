/* Puts a request about a live recording to whichever daemon has it. */
#pragma once

#include "client/connection.h"

/* Succeeds if any daemon does. Takes ask->params. */
MUST_USE struct error *daemons_ask_any(GPtrArray *daemons, const struct ask *ask);
