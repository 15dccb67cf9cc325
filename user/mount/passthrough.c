// SPDX-License-Identifier: GPL-2.0
#include "user/mount/passthrough.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "user/mount/fuse_abi.h"
#include "user/mount/libfuse.h"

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
