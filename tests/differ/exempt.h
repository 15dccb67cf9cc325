/* SPDX-License-Identifier: GPL-2.0 */
/* Where the subject may differ from ext4. exempt.c has the reasons. */
#ifndef DIFFER_EXEMPT_H
#define DIFFER_EXEMPT_H

#include "tests/differ/base.h"

enum exemption {
	EXEMPT_DIRECTORY_SIZE,
	EXEMPT_BLOCKS,
	EXEMPT_LISTING_ORDER,
	EXEMPT_HOLE_BORDERS,
	EXEMPT_DIRECT_ALIGNMENT,
	EXEMPT_MOVING_RANGES,
	EXEMPT_EMPTY_CHOWN,
	EXEMPT_SETID_WITH_CAPABILITY,
	EXEMPT_IDLE_ALLOCATION,
	EXEMPT_MAPPED_TIMES,
	EXEMPT_STORE_PAST_END,
	EXEMPT_MAPPED_LOCKS,
	EXEMPT_FAILED_WHITEOUT,
	EXEMPT_LINK_AFTER_WRITE,
	EXEMPTIONS
};

/* True, unless it has been withdrawn. */
bool exempt(enum exemption which);
/* Returns whether there is one of that name. */
bool exemption_withdraw(const char *name);
void exemptions_print(void);

#endif
