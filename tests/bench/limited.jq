# SPDX-License-Identifier: GPL-2.0
#
# Makes JSON of the samples and the settings that limited.sh passes.

include "statistics";

def sample:
	split(" ") as [$round, $target, $bytes, $ms]
	| { round: ($round | tonumber), target: $target,
	    mib_per_second: (($bytes | tonumber) / 1048576 / ($ms | tonumber) * 1000) };

# A target's rate against a multiple of the sum of others.
def goal($target; $bases; $factor; $least):
	.medians as $medians
	| ($bases | map($medians[.].mib_per_second) | add) as $base
	| ($medians[$target].mib_per_second / $base / $factor) as $ratio
	| .goals[$target] = { against: ($bases | join(" + ")), factor: $factor,
			      ratio: $ratio, at_least: $least, met: ($ratio >= $least) };

{
	version: 1,
	date: (now | todate),
	emulated: ($accel == "tcg"),
	settings: { rounds: $rounds, runtime: $runtime, link_kib: $link_kib,
		    guests: $guests },
	samples: [$samples | split("\n")[] | select(. != "") | sample]
}
| .medians = (.samples | by(.target;
	map(.mib_per_second) | { mib_per_second: median, spread: spread }))
| reduce $goals[] as [$target, $bases, $factor, $least]
	(.; goal($target; $bases; $factor; $least))
