/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The roll of mounts, which says what the servers know each one by. A mount that
 * has lost its hold while it had claims or locks is *expelled*: others fence it
 * on the servers, and only then release those.
 */
#ifndef USER_META_ROLL_H
#define USER_META_ROLL_H

#include "user/meta/meta.h"

#define META_EXPELLED (-EIDRM)

/*
 * After meta_become_mount(), and again to learn the outcome of a lapse. After
 * META_EXPELLED every change gives -EIO.
 */
int meta_enrol(struct meta *meta, u64 origin);

/* How often this process's holds have run out, and been taken again. */
u32 meta_lapses(struct meta *meta);

struct meta_remains {
	u64 origin; /* to fence; 0 if there is no need */
	bool locks; /* it may have some */
};

/* Expels @mount, or strikes it off if it has left nothing. -EBUSY if it lives. */
int meta_judge_mount(struct meta *meta, u64 mount,
		     struct meta_remains *remains);

/* It is fenced, and its claims and locks are gone. */
int meta_strike_off(struct meta *meta, u64 mount);

/* This mount has ended. If it still has claims, it stays for others, with its locks. */
int meta_leave_roll(struct meta *meta);

#endif
