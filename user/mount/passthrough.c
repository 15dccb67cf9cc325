// SPDX-License-Identifier: GPL-2.0
#include "user/mount/passthrough.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "user/mount/fuse_abi.h"
#include "user/mount/libfuse.h"
#include "user/util/file.h"

#define KERNEL_CONFIG_MAX (4U << 20)

/* On a device that has no mount, a kernel that knows the call refuses it. */
static bool kernel_is_too_old(void)
{
	int fuse = open("/dev/fuse", O_RDWR | O_CLOEXEC);
	uint32_t id = 0;
	bool unknown;

	if (fuse < 0)
		return false;
	unknown = ioctl(fuse, FUSE_DEV_IOC_BACKING_CLOSE, &id) &&
		  errno == ENOTTY;
	close(fuse);
	return unknown;
}

int passthrough_check(struct error *err)
{
	if (kernel_is_too_old())
		return error_set(
			err, -EOPNOTSUPP,
			"this kernel has no FUSE passthrough; use Linux 6.12 or later%s",
			LIBFUSE_HAS_PASSTHROUGH ?
				"" :
				", and build riofs with libfuse 3.17 or later");
	if (!LIBFUSE_HAS_PASSTHROUGH)
		return error_set(
			err, -EOPNOTSUPP,
			"riofs was built with libfuse %d.%d, which has no FUSE passthrough; build it with libfuse 3.17 or later",
			FUSE_MAJOR_VERSION, FUSE_MINOR_VERSION);
	return 0;
}

static bool is_configured_without_passthrough(const char *release)
{
	char path[PATH_MAX], *text;
	bool without;
	size_t len;

	snprintf(path, sizeof(path), "/boot/config-%s", release);
	if (file_read(path, KERNEL_CONFIG_MAX, &text, &len))
		return false;
	without = strstr(text, "# CONFIG_FUSE_PASSTHROUGH is not set");
	free(text);
	return without;
}

int passthrough_check_release(struct error *err)
{
	struct utsname host;

	uname(&host);
	if (is_configured_without_passthrough(host.release))
		return error_set(
			err, -EOPNOTSUPP,
			"this kernel has no FUSE passthrough; use one with CONFIG_FUSE_PASSTHROUGH");
	/* Distributions backport, so a module that is loaded has the last word. */
	if (access("/sys/module/kio", F_OK) &&
	    strverscmp(host.release, "6.12") < 0)
		return error_set(
			err, -EOPNOTSUPP,
			"this kernel is too old for kio.ko; use Linux 6.12 or later");
	return 0;
}
