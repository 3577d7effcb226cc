/* Marks what a signal handler may reach: it never waits, its loops are bounded, and it reads the host through peek.h.
 */
#pragma once

#define SIGNAL_SAFE
