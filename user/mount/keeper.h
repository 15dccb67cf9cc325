/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The keeper: a child of the daemon that sleeps with copies of the mount's
 * descriptors. If the daemon dies, it keeps the mount until another takes over,
 * or until the mount is gone. It listens on a socket named after the mount.
 */
#ifndef USER_MOUNT_KEEPER_H
#define USER_MOUNT_KEEPER_H

#include <sys/types.h>

#include "user/config/config.h"

/* In the order of closing. The slow path has no KEPT_KIO, which is then -1. */
enum kept_fd {
	KEPT_LISTENER,
	KEPT_FUSE,
	KEPT_KIO,
	KEPT_HOLDS, /* after the last write has left kio.ko */
	KEPT_LEDGER,
	KEPT_LEFTOVERS, /* the keeper's own: a file of struct leftover */
	KEPT_FDS,
};

/* What the kernel gave up while there was no daemon. */
struct leftover {
	u64 ino;
	u64 opcode; /* FUSE_FORGET, FUSE_FLUSH or FUSE_RELEASE */
	u64 lookups;
	u64 handle;
	u64 owner;
};

enum keeper_word {
	/* Requests */
	KEEPER_ARM = 1, /* from its daemon, with descriptors */
	KEEPER_ASK,
	KEEPER_TAKE,
	KEEPER_LEAVE, /* after KEEPER_GRANTED; the answer is the end of file */
	/* Answers */
	KEEPER_SERVED, /* its daemon lives, or another is taking over */
	KEEPER_WAITING,
	KEEPER_GRANTED, /* with descriptors */
};

struct keeper_message {
	u32 version;
	u32 word;
	s32 pid; /* the sender's */
	u32 fds; /* a bit for each enum kept_fd that comes with it */
};

/* keeper_link.c. @fds, of KEPT_FDS entries, may be NULL. */
int keeper_send(int socket, enum keeper_word word, const int *fds);
int keeper_receive(int socket, struct keeper_message *message, int *fds);
void keeper_close_fds(int *fds);

/* Both return a socket, for the mount that has @path in it. */
int keeper_listen(const char *path);
int keeper_connect(const char *path);

/* Whether the other end is this user's. */
bool keeper_trusts(int socket);

/* keeper.c: the process, from its fork on. @daemon is the socket to its parent. */
void keeper_run(int daemon, const char *mountpoint,
		const struct config *config);

/* The daemon's side of it. */
struct keeper {
	pid_t pid; /* 0 once it is dismissed */
	int socket;
};

/* Can be repeated. When it returns, the keeper has closed everything. */
void keeper_dismiss(struct keeper *keeper);

#endif
