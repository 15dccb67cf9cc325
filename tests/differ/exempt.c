// SPDX-License-Identifier: GPL-2.0
#include "tests/differ/exempt.h"

/*
 * Every deliberate difference, and docs/semantics.md has each that users can
 * meet. "--strict NAME" withdraws one, to show what it covers.
 *
 * Besides, the operations stay within ext4's own limits, where riofs has wider
 * ones: files of 16 TiB, a block of attributes, and the years 1901 to 2446.
 */
static const struct {
	const char *name;
	const char *reason;
} table[EXEMPTIONS] = {
	[EXEMPT_DIRECTORY_SIZE] = {
		"directory_size",
		"A directory's size says nothing about its entries.",
	},
	[EXEMPT_BLOCKS] = {
		"blocks",
		"st_blocks counts what the servers store, and fallocate reserves nothing.",
	},
	[EXEMPT_LISTING_ORDER] = {
		"listing_order",
		"Entries and attributes are listed in another order.",
	},
	[EXEMPT_HOLE_BORDERS] = {
		"hole_borders",
		"Zeros may count as data or as a hole.",
	},
	[EXEMPT_DIRECT_ALIGNMENT] = {
		"direct_alignment",
		"O_DIRECT takes any alignment, so the reference does without it.",
	},
	[EXEMPT_MOVING_RANGES] = {
		"moving_ranges",
		"FUSE does not pass on the collapsing or inserting of a range.",
	},
	[EXEMPT_EMPTY_CHOWN] = {
		"empty_chown",
		"Anybody's chown(-1, -1) clears the set-id bits of a file that is open for writing.",
	},
	[EXEMPT_SETID_WITH_CAPABILITY] = {
		"setid_with_capability",
		"Root's write to a file with capabilities clears its set-id bits too.",
	},
	[EXEMPT_IDLE_ALLOCATION] = {
		"idle_allocation",
		"An fallocate that changes neither size nor bytes may leave the times.",
	},
	[EXEMPT_MAPPED_TIMES] = {
		"mapped_times",
		"A store to a mapping moves the times at any moment up to msync.",
	},
	[EXEMPT_STORE_PAST_END] = {
		"store_past_end",
		"What is stored behind the end of a file may show when it grows, on ext4 too.",
	},
	[EXEMPT_MAPPED_LOCKS] = {
		"mapped_locks",
		"A mapping may not keep the locks of its closed descriptor.",
	},
	[EXEMPT_FAILED_WHITEOUT] = {
		"failed_whiteout",
		"A rename with a whiteout that fails leaves its directory's times.",
	},
	[EXEMPT_LINK_AFTER_WRITE] = {
		"link_after_write",
		"Linking a descriptor may go by set-id bits that a direct write has cleared.",
	},
};

static bool withdrawn[EXEMPTIONS];

bool exempt(enum exemption which)
{
	return !withdrawn[which];
}

bool exemption_withdraw(const char *name)
{
	for (int i = 0; i < EXEMPTIONS; i++) {
		if (!strcmp(table[i].name, name)) {
			withdrawn[i] = true;
			return true;
		}
	}
	return false;
}

void exemptions_print(void)
{
	for (int i = 0; i < EXEMPTIONS; i++)
		printf("%-22s %s\n", table[i].name, table[i].reason);
}
