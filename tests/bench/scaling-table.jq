# SPDX-License-Identifier: GPL-2.0
#
# Prints scaling.json as a table.

include "text";

def verdict:
	if . == null then "", "", "", "" else
		"\(.factor) x \(.against)", (.ratio | times), (.at_least | times),
		if .met then "met" else "missed" end
	end;

"Soft-RoCE between four guests\(if .emulated then ", under emulation" else "" end);"
+ " each server's link carries \(.settings.link_kib) KiB/s.",
"Rounds: \(.settings.rounds), of \(.settings.runtime) s.",
"",
([["", "MiB/s", "Spread", "Against", "Ratio", "At least", ""],
  (.goals as $goals | .medians | to_entries[]
   | ["  " + .key, (.value.mib_per_second | fixed(2)),
      (.value.spread * 100 | fixed(0)) + "%", ($goals[.key] | verdict)])]
 | aligned)
