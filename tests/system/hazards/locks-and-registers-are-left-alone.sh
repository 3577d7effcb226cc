#!/usr/bin/env bash
# A target inside its C library's locks or a restartable sequence goes on, with every register as it was.
# shellcheck source=tests/system/hazards/lib.sh
. "$SRCDIR/tests/system/hazards/lib.sh"

start_daemon
survives locks
survives registers
survives rseq
