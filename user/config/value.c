// SPDX-License-Identifier: GPL-2.0
#include "user/config/value.h"

#include <strings.h>

struct unit {
	const char *names; /* each stands between spaces */
	u64 factor;
};

static const struct unit count_units[] = { { "  ", 1 }, {} };

static const struct unit size_units[] = {
	{ "  b byte bytes ", 1 },     { " k kb kib ", 1ULL << 10 },
	{ " m mb mib ", 1ULL << 20 }, { " g gb gib ", 1ULL << 30 },
	{ " t tb tib ", 1ULL << 40 }, {},
};

static const struct unit duration_units[] = {
	{ " ms msec ", 1 },
	{ "  s sec secs second seconds ", 1000 },
	{ " m min mins minute minutes ", 60 * 1000 },
	{ " h hour hours ", 60 * 60 * 1000 },
	{ " d day days ", 24 * 60 * 60 * 1000 },
	{},
};

static bool is_among(const char *word, const char *names)
{
	size_t len = strlen(word);

	if (strchr(word, ' '))
		return false;
	for (const char *at = names; at; at = strchr(at + 1, ' '))
		if (!strncasecmp(at + 1, word, len) && at[len + 1] == ' ')
			return true;
	return false;
}

/* Exact: the digits are read as an integer, to be divided by @scale. */
static const char *read_decimal(const char *text, u64 *digits, u64 *scale)
{
	bool seen_digit = false, seen_point = false;

	*digits = 0;
	*scale = 1;
	for (;; text++) {
		if (*text == '.' && !seen_point) {
			seen_point = true;
			continue;
		}
		if (*text < '0' || *text > '9')
			return seen_digit ? text : NULL;
		seen_digit = true;
		if (__builtin_mul_overflow(*digits, 10, digits) ||
		    __builtin_add_overflow(*digits, *text - '0', digits) ||
		    __builtin_mul_overflow(*scale, seen_point ? 10 : 1, scale))
			return NULL;
	}
}

static bool read_quantity(const char *text, const struct unit *unit, u64 *out)
{
	u64 digits, scale;

	text = read_decimal(text, &digits, &scale);
	if (!text)
		return false;
	text += strspn(text, " \t");
	while (unit->names && !is_among(text, unit->names))
		unit++;
	if (!unit->names ||
	    __builtin_mul_overflow(digits, unit->factor, &digits) ||
	    digits % scale)
		return false;
	*out = digits / scale;
	return true;
}

bool value_count(const char *text, u64 *count)
{
	return !strchr(text, '.') && read_quantity(text, count_units, count);
}

bool value_size(const char *text, u64 *bytes)
{
	return read_quantity(text, size_units, bytes);
}

bool value_duration(const char *text, u64 *ms)
{
	return read_quantity(text, duration_units, ms);
}

bool value_switch(const char *text, bool *on)
{
	*on = is_among(text, " on yes true 1 ");
	return *on || is_among(text, " off no false 0 ");
}
