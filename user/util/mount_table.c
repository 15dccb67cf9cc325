// SPDX-License-Identifier: GPL-2.0
#include "user/util/mount_table.h"

#include <errno.h>
#include <limits.h>
#include <mntent.h>
#include <stdio.h>
#include <string.h>

int mount_table_find(const char *path, struct mount_type *type)
{
	FILE *table = setmntent(MOUNT_TABLE, "re");
	char line[10 * PATH_MAX];
	struct mntent entry;
	int found = 0;

	if (!table)
		return -errno;
	while (getmntent_r(table, &entry, line, sizeof(line))) {
		if (strcmp(entry.mnt_dir, path))
			continue;
		snprintf(type->text, sizeof(type->text), "%s", entry.mnt_type);
		found = 1;
	}
	endmntent(table);
	return found;
}
