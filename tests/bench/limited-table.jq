# SPDX-License-Identifier: GPL-2.0
#
# Prints the JSON of limited.jq as a table.

include "text";

def verdict:
	if . == null then "", "", "", "" else
		(if .factor > 1 then "\(.factor) x " else "" end) + .against,
	 (.ratio | times), (.at_least | times),
		if .met then "met" else "missed" end
	end;

"Soft-RoCE between \(.settings.guests) guests\(if .emulated then ", under emulation" else "" end);"
+ " a server's link carries at most \(.settings.link_kib) KiB/s.",
"Rounds: \(.settings.rounds), of \(.settings.runtime) s.",
"",
([["", "MiB/s", "Spread", "Against", "Ratio", "At least", ""],
  (.goals as $goals | .medians | to_entries[]
   | ["  " + .key, (.value.mib_per_second | fixed(2)),
      (.value.spread * 100 | fixed(0)) + "%", ($goals[.key] | verdict)])]
 | aligned)
