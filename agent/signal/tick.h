/* The signal handler. */
#pragma once

#include "agent/signal/state.h"

__attribute__((visibility("hidden"))) SIGNAL_SAFE void tick_handle(int signal, siginfo_t *info, void *context);
