// SPDX-License-Identifier: GPL-2.0
#include "user/mount/caller.h"

#include <stdio.h>
#include <stdlib.h>

struct rights {
	u64 capabilities;
	bool in_group;
};

static bool has_number(const char *text, u32 wanted)
{
	for (char *end;; text = end) {
		unsigned long number = strtoul(text, &end, 10);

		if (end == text || number == wanted)
			return end != text;
	}
}

/* Capabilities in another user namespace give no power over our files. */
static bool shares_our_users(pid_t pid)
{
	struct stat ours, theirs;
	bool has_ours = !stat("/proc/self/ns/user", &ours);
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/ns/user", pid);
	/* A kernel without user namespaces has neither file. */
	if (stat(path, &theirs))
		return errno == ENOENT && !has_ours;
	return has_ours && ours.st_ino == theirs.st_ino;
}

static struct rights read_rights(const struct fuse_ctx *caller, u32 gid)
{
	struct rights guessed = { .capabilities = caller->uid ? 0 : ~0ULL };
	struct rights found = {};
	char path[64], *line = NULL;
	u32 fsuid = ~0U;
	size_t size = 0;
	FILE *status;

	snprintf(path, sizeof(path), "/proc/%d/status", caller->pid);
	status = fopen(path, "re");
	if (!status)
		return guessed;
	while (getline(&line, &size, status) > 0) {
		if (sscanf(line, "CapEff: %llx", &found.capabilities) == 1)
			break;
		if (sscanf(line, "Uid: %*u %*u %*u %u", &fsuid) == 1)
			continue;
		if (!strncmp(line, "Groups:", strlen("Groups:")))
			found.in_group = has_number(strchr(line, ':') + 1, gid);
	}
	free(line);
	fclose(status);
	/* overlayfs acts with its mounter's credentials, not with the task's. */
	if (fsuid != caller->uid)
		return guessed;
	if (found.capabilities && !shares_our_users(caller->pid))
		found.capabilities = 0;
	return found;
}

bool caller_capable(fuse_req_t req, int capability)
{
	return read_rights(fuse_req_ctx(req), 0).capabilities >> capability & 1;
}

bool caller_keeps_sgid(fuse_req_t req, u32 gid)
{
	struct rights rights;

	if (fuse_req_ctx(req)->gid == gid)
		return true;
	rights = read_rights(fuse_req_ctx(req), gid);
	return rights.in_group || rights.capabilities >> CAP_FSETID & 1;
}
