/* Holds one signal of the target's, and gives it back. */
#pragma once

#include "agent/signal/state.h"

/* Returns 0 or a negated errno. */
long disposition_take(int signal);
SIGNAL_SAFE enum agent_disposition disposition_check(void);
/* Only if it is still ours. Delete the timers first: this discards the ticks that they have already sent. */
SIGNAL_SAFE void disposition_restore(void);
