# SPDX-License-Identifier: GPL-2.0
#
# Makes scaling.json of the samples and the settings that "scaling" passes.

include "statistics";

def sample:
	split(" ") as [$round, $target, $bytes, $ms]
	| { round: ($round | tonumber), target: $target,
	    mib_per_second: (($bytes | tonumber) / 1048576 / ($ms | tonumber) * 1000) };

def goal($target; $base; $factor; $least):
	(.medians[$target].mib_per_second / .medians[$base].mib_per_second / $factor) as $ratio
	| .goals[$target] = { against: $base, factor: $factor, ratio: $ratio,
			      at_least: $least, met: ($ratio >= $least) };

{
	version: 1,
	date: (now | todate),
	emulated: ($accel == "tcg"),
	settings: { rounds: $rounds, runtime: $runtime, link_kib: $link_kib },
	samples: [$samples | split("\n")[] | select(. != "") | sample]
}
| .medians = (.samples | by(.target;
	map(.mib_per_second) | { mib_per_second: median, spread: spread }))
| goal("read-2"; "read-1"; 2; 0.85)
| goal("read-3"; "read-1"; 3; 0.85)
| goal("write-3"; "link"; 1; 0.7)
