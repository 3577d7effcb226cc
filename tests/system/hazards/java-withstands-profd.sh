#!/usr/bin/env bash
# Java computes right answers while it compiles, collects garbage and takes its own SIGSEGVs.
# shellcheck source=tests/system/hazards/servers.sh
. "$SRCDIR/tests/system/hazards/servers.sh"

need java javac
javac -J-XX:TieredStopAtLevel=1 -d . "$SRCDIR/tests/targets/hazards/Server.java"
use_test_server java -Xmx64m -XX:-UsePerfData -Dsun.net.httpserver.nodelay=true -cp . Server
withstands java 1
