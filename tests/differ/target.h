/* SPDX-License-Identifier: GPL-2.0 */
/* What an operation acts on, chosen by looking at the reference. */
#ifndef DIFFER_TARGET_H
#define DIFFER_TARGET_H

#include "tests/differ/base.h"

/* Each is mostly what it says. The exceptions make for invalid calls. */
enum want {
	NOTHING,
	DESCRIPTOR,
	READER,
	WRITER,
	OPEN_DIR,
	MAPPING,
	OLD_PATH,
	NEW_PATH,
	ANY_PATH,
	FILE_PATH,
	DIR_PATH,
	LINK_PATH,
	INODE, /* a DESCRIPTOR or an OLD_PATH */
};

enum target_form {
	NO_TARGET,
	BY_DESCRIPTOR,
	BY_MAPPING,
	BY_PATH
};

struct target {
	enum target_form form;
	int slot;
	char path[PATH_MAX];
	char parent[PATH_MAX];
	struct stat
		st; /* on the reference, beforehand; zeros if there is none */
};

/* Fails if it needs a descriptor or a mapping and finds none. */
bool target_choose(struct target *target, enum want want);
void target_describe(const struct target *target);
/* On the current side. */
int fd_of(const struct target *target);

#endif
