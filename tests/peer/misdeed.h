/* SPDX-License-Identifier: GPL-2.0 */
/* Named ways to break the rules on an established connection. */
#ifndef PEER_MISDEED_H
#define PEER_MISDEED_H

#include "session.h"

struct misdeed;

const struct misdeed *misdeed_find(const char *name);
void misdeed_list(void);

void misdeed_prepare(const struct misdeed *misdeed, struct session *session);
/* Returns false if it must be tried again later.  @idle: our work is done. */
bool misdeed_commit(const struct misdeed *misdeed, struct session *session,
		    bool idle);

#endif
