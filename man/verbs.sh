#!/usr/bin/env bash
# Prints the help of each of profctl's verbs as scdoc. Usage: verbs.sh PROFCTL
set -eu -o pipefail
profctl=$1
export LC_ALL=C

# The selectors and the options that every verb has are described once, in the page's own text.
shared='socket|db|help|since|until|window|focus|ignore|label|recording|thread|host|kind'

"$profctl" --help | sed -nE '/^Options:/q; s/^  ([a-z]+) .*/\1/p' | while read -r verb; do
	"$profctl" "$verb" --help | sed -E 's/[\\*_]/\\&/g' | awk -v verb="$verb" -v shared="^(-., )?--($shared)(=|$)" '
		NR == 1 { sub(/^Usage: profctl [a-z]+/, ""); printf "## %s\n\n*profctl %s*%s\n", verb, verb, $0; next }
		/^Options:/ { part = "options"; next }
		/^Example:/ { part = "example"; if (selects) print "It also takes the *SELECTORS*.\n"; print "```"; next }
		part == "example" { print; next }
		part == "options" && /^  -/ {
			sub(/^ +/, "")
			name = $0; sub(/  .*/, "", name)
			text = substr($0, length(name) + 1); sub(/^ +/, "", text)
			if (name ~ /^--since/) selects = 1
			if (name !~ shared) printf "*%s*\n\t%s\n\n", name, text
			next
		}
		part != "options" { sub(/^ +/, ""); sub(/^[-.#|\[\];:`]/, "\\\\&"); print }
		END { print "```\n" }'
done
