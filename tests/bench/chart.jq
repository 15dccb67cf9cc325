# SPDX-License-Identifier: GPL-2.0
#
# Draws results.json as SVG: a panel for each load, with a bar for each target's
# median and a line from its worst round to its best.

include "text";

def row_height: 18;
def bar_width: 420;
def colours: { riofs: "#2166ac", variant: "#92c5de", peer: "#e08214", link: "#999999",
		disk: "#999999" };

def text($x; $y; $attributes): "<text x=\"\($x)\" y=\"\($y)\"\($attributes)>\(@html)</text>";

def panels:
	. as $results
	| .settings.loads[] as $load
	| { load: $load, bars: [.targets[] | .name as $name | {
		name: $name,
		colour: colours[if .kind == "riofs" and $name != $results.comparisons[0].target
				then "variant" else .kind end],
		rate: ($results.medians[$name][$load].ios_per_second | values),
		rounds: [$results.samples[] | select(.target == $name and .load == $load).ios_per_second]
	  }] }
	| select(.bars != []);

def bar($left; $y; $scale):
	def x: $left + . * $scale | round;
	(.name | text($left - 8; $y + 11; " text-anchor=\"end\"")),
	"<rect x=\"\($left)\" y=\"\($y)\" width=\"\((.rate | x) - $left)\" height=\"14\" fill=\"\(.colour)\"/>",
	"<path d=\"M\(.rounds | min | x) \($y + 7)H\(.rounds | max | x)\" stroke=\"black\"/>",
	((.rounds | max | x) as $right | .rate | fixed(0) | text($right + 6; $y + 11; ""));

def panel($left; $top):
	(bar_width / ([.bars[].rounds[]] | max)) as $scale
	| (.load | text(12; $top + 12; " font-weight=\"bold\"")),
	(.bars | to_entries[] | .key as $row | .value
	 | bar($left; $top + ($row + 1) * row_height; $scale));

def height: ((.bars | length) + 2) * row_height;

[panels] as $panels
| (40 + 7 * ([.targets[].name | length] | max)) as $left
| ([$left + bar_width + 80, 680] | max) as $width
| [foreach $panels[] as $panel (84; . + ($panel | height))] as $bottoms
| "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"\($width)\" height=\"\($bottoms[-1])\" font-family=\"sans-serif\" font-size=\"12\">",
"<rect width=\"100%\" height=\"100%\" fill=\"white\"/>",
("I/Os or entries per second: the median, and the range of the rounds"
 | text(12; 24; " font-size=\"15\" font-weight=\"bold\"")),
([conditions] | to_entries[] | .key as $line | .value | text(12; 44 + 16 * $line; "")),
($panels | to_entries[] | .key as $i | .value | panel($left; $bottoms[$i] - height)),
"</svg>"
