/* Counts the threads inside the agent, so that the last one out, and no other, tears it down. */
#pragma once

#include "agent/signal/state.h"

/* Only between a true gate_enter() and gate_leave() are agent_live's mappings and the socket there. */
SIGNAL_SAFE bool gate_enter(void);
SIGNAL_SAFE void gate_leave(void);
/* Called from inside. */
SIGNAL_SAFE void gate_close(void);

void gate_open(void);
/* Whether a teardown is waiting for a thread, or under way. */
bool gate_is_closing(void);
/* Undoes whatever is set up. No thread may be inside. */
SIGNAL_SAFE void gate_tear_down(void);
