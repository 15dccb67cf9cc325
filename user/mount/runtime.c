// SPDX-License-Identifier: GPL-2.0
#include "user/mount/runtime.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

int runtime_find(struct runtime_path *file, const char *kind, const char *path,
		 bool of_root)
{
	const char *parent = of_root ? "/run" : getenv("XDG_RUNTIME_DIR");
	struct statx st;
	size_t len;

	if (!parent || *parent != '/')
		return -ENOENT;
	if (statx(AT_FDCWD, path, AT_STATX_DONT_SYNC, 0, &st))
		return -errno;
	len = snprintf(file->text, sizeof(file->text), "%s/riofs/%s-%u:%u",
		       parent, kind, st.stx_dev_major, st.stx_dev_minor);
	return len < sizeof(file->text) ? 0 : -ENAMETOOLONG;
}

int runtime_claim(struct runtime_path *file, const char *kind, const char *path)
{
	int ret = runtime_find(file, kind, path, !geteuid());
	struct runtime_path dir;

	if (ret)
		return ret;
	dir = *file;
	*strrchr(dir.text, '/') = '\0';
	/* Whatever the umask, every user has to reach the sockets. */
	if ((mkdir(dir.text, 0755) || chmod(dir.text, 0755)) && errno != EEXIST)
		return -errno;
	unlink(file->text);
	return 0;
}
