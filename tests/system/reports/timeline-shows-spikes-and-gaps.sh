#!/usr/bin/env bash
# A timeline marks the one spike and the one gap of a noisy hour, and tells idleness from a gap.
# shellcheck source=tests/system/reports/lib.sh
. "$SRCDIR/tests/system/reports/lib.sh"

generate <<'AWK'
BEGIN {
	emit("recording r=1 from=" t0 " to=" t0 + 1800)
	emit("recording r=2 from=" t0 + 1950 " to=" t0 + 3600)
	for (t = 0; t < 3600; t += 10) {
		if ((t < 1800 || t >= 1950) && (t < 3000 || t >= 3060))
			emit("sample r=" (t < 1800 ? 1 : 2) " time=" t0 + t " count=" poisson(200) " stack=main;serve")
		if (t >= 720 && t < 780)
			emit("sample time=" t0 + t " count=700 stack=main;compact")
	}
	emit("marker r=2 time=" t0 + 1955 " name=deploy")
	emit("recording r=3 service=fine from=" t0 " to=" t0 + 2)
	for (t = 0; t < 200; t++)
		emit("sample r=3 keep=1 time=" t0 + t / 100 + 0.001)
}
AWK

profctl timeline --service api
expect "$((t0 + 720)) compact" '.[] | select(.spike) | .time, .cause' timeline --service api
expect '0 0 30' '.[] | select(.gap) | .recorded_seconds' timeline --service api
expect 'null null' '.[] | select(.recorded_seconds == 0) | .rate' timeline --service api
expect '0 false' ".[] | select(.time == $t0 + 3000) | .rate, .gap" timeline --service api
expect "$((t0 + 1920)) deploy" '.[] | select(.markers) | .time, .markers' timeline --service api
assert_between "$(ask '.[] | select(.markers).rate' timeline --service api)" 0.17 0.23 "cores in a half-recorded step"
expect '10' 'map(.seconds) | unique[]' timeline --service api --step 1s
noted 'rounded up'
expect '50 50 50 50' '.[].count' timeline --service fine --step 500ms
