/* SPDX-License-Identifier: GPL-2.0 */
/* The two file systems, and what is open on each. */
#ifndef DIFFER_SIDE_H
#define DIFFER_SIDE_H

#include "tests/differ/base.h"

#define FILES 8
#define MAPPINGS 4
#define USERS 4

struct mapping {
	char *start; /* NULL in a free slot */
	off_t offset;
	size_t len;
	bool writable;
	int inode_fd; /* O_PATH, and only on the reference */
};

struct side {
	const char *path;
	int top;
	int root; /* of the round, in @top */
	int fds[FILES]; /* -1 in a free slot */
	bool was_mapped[FILES];
	struct mapping mappings[MAPPINGS];
};

struct user {
	uid_t uid;
	gid_t gid;
	gid_t other_gid;
};

/* The first is root. */
extern const struct user users[USERS];
extern struct side reference, subject;
/* The one that was last entered. */
extern struct side *side;
/* /proc, which paths cannot reach from within a side. */
extern int proc_fd;

static inline bool on_reference(void)
{
	return side == &reference;
}

void sides_open(const char *reference_path, const char *subject_path);
/* Makes the directory @name the root of both sides. */
void sides_begin(const char *name, bool create);
void sides_end(void);

/* Changes the process's root, so that no ".." or link leads anywhere else. */
void side_enter(struct side *which);
void side_leave(void);
/* Closes and unmaps everything. */
void side_release(void);
int side_close(int slot);
int side_unmap(int slot);

void become(const struct user *user);
void forget_cached(void);
/* Relative to proc_fd, and valid until the next call. */
const char *proc_path_of(int fd);

#endif
