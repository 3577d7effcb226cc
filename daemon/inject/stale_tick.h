/*
 * A timer that expires while its thread is in the kernel sends its signal only on the way back to user mode. A stop
 * puts a sleeping thread on that way, and the tick's handler would then end the sleep with EINTR.
 */
#pragma once

#include "daemon/inject/tracee.h"

/*
 * Takes such a tick from a held thread that has its own registers and mask. Returns the stop at which the thread then
 * is. With STOP_TIMEOUT it has gone on, and stays traced until the tracer ends.
 */
struct stop stale_tick_drop(const struct tracee *tracee);
