// SPDX-License-Identifier: GPL-2.0
#include "user/util/suggest.h"

#include <ctype.h>

#include "proto/base.h"

/* Only this much of a word is compared. */
#define WORD_MAX 32

static unsigned int edit_distance(const char *a, const char *b)
{
	size_t len_a = strnlen(a, WORD_MAX), len_b = strnlen(b, WORD_MAX);
	unsigned int row[WORD_MAX + 1];

	for (size_t j = 0; j <= len_b; j++)
		row[j] = j;
	for (size_t i = 0; i < len_a; i++) {
		unsigned int diagonal = row[0]++;

		for (size_t j = 0; j < len_b; j++) {
			bool differ = tolower((u8)a[i]) != tolower((u8)b[j]);
			u32 skip = min_t(u32, row[j], row[j + 1]) + 1;
			u32 replace = diagonal + differ;

			diagonal = row[j + 1];
			row[j + 1] = min_t(u32, skip, replace);
		}
	}
	return row[len_b];
}

void suggestion_offer(struct suggestion *suggestion, const char *name)
{
	unsigned int distance = edit_distance(suggestion->word, name);

	if (!suggestion->nearest || distance < suggestion->distance) {
		suggestion->nearest = name;
		suggestion->distance = distance;
	}
}
