/* SPDX-License-Identifier: GPL-2.0 */
/* Finding the name that a misspelt word was meant to be. */
#ifndef USER_UTIL_SUGGEST_H
#define USER_UTIL_SUGGEST_H

/* Set @word, then offer every valid name. */
struct suggestion {
	const char *word;
	const char *nearest;
	unsigned int distance; /* in edits, whatever the letter case */
};

void suggestion_offer(struct suggestion *suggestion, const char *name);

#endif
