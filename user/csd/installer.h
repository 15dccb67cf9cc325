/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Makes a new slice stable, and only then the member's view. It has a thread of
 * its own, since a busy disk must not keep a server from its heartbeats.
 */
#ifndef USER_CSD_INSTALLER_H
#define USER_CSD_INSTALLER_H

#include "user/csd/member.h"

struct installer;

/* The installer's from installer_submit() until @status is no longer negative. */
struct installation {
	struct csd_view *view;
	struct list_head link;
	atomic_int status;
};

/* Gives @member the slice that is in the store at @dir, if there is one. */
int installer_start(struct csd_member *member, const char *dir,
		    struct installer **installer, struct error *err);

/* Finishes what has been submitted. @installer may be NULL. */
void installer_stop(struct installer *installer);

/* Takes the view's reference. The member's bells ring at the end. */
void installer_submit(struct installer *installer, struct installation *job);

#endif
