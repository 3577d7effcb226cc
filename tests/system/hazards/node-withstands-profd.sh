#!/usr/bin/env bash
# Node computes right answers in its main thread, its thread pool and a worker.
# shellcheck source=tests/system/hazards/servers.sh
. "$SRCDIR/tests/system/hazards/servers.sh"

need node
use_test_server node "$SRCDIR/tests/targets/hazards/server.cjs"
withstands node 1
