// SPDX-License-Identifier: GPL-2.0
/* What a mount needs of the kernel: FUSE, passthrough and our modules. */
#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "uapi/kio.h"
#include "user/doctor/exam.h"
#include "user/mount/passthrough.h"

#define FUSE_DEVICE "/dev/fuse"

/* No mount has the origin 0, so this is refused, after the check of its version. */
static bool speaks_our_version(int fd)
{
	struct kio_attach request = { .version = KIO_API_VERSION };

	return ioctl(fd, KIO_IOC_ATTACH, &request) && errno == EINVAL;
}

/* For what leaves a mount only the slow path. */
static enum finding_level slow_path_level(const struct exam *exam)
{
	return exam->config.mount.fastpath == CONFIG_FASTPATH_REQUIRE ?
		       FINDING_FAILURE :
		       FINDING_WARNING;
}

static void examine_module(struct exam *exam, const char *release)
{
	int fd;

	if (access("/sys/module/kio", F_OK)) {
		exam_fail(
			exam, "module", "kio.ko",
			"not loaded, so there is no fast path; run \"modprobe kio\". If that fails, install the modules for Linux %s, and sign them if Secure Boot is on. To do without them, set \"fastpath = off\" in the config",
			release);
		return;
	}
	fd = open(KIO_DEVICE, O_RDWR | O_CLOEXEC);
	if (fd < 0 && (errno == EACCES || errno == EPERM))
		findings_add(
			&exam->findings, slow_path_level(exam), "module",
			"kio.ko",
			"loaded, but this user may not open %s, so has no fast path, and its version is not checked; mount, and run riofs doctor, as root",
			KIO_DEVICE);
	else if (fd < 0)
		exam_fail(
			exam, "module", "kio.ko",
			"loaded, but %s cannot be opened (%m); in a container, pass that device in",
			KIO_DEVICE);
	else if (!speaks_our_version(fd))
		exam_fail(
			exam, "module", "kio.ko",
			"from another release of riofs; install the matching modules, and reload them");
	else
		exam_ok(exam, "module", "kio.ko",
			"loaded with rio.ko, and suits this program");
	if (fd >= 0)
		close(fd);
}

void examine_kernel(struct exam *exam)
{
	enum config_fastpath fastpath = exam->config.mount.fastpath;
	struct utsname host;
	char name[sizeof("Linux ") + sizeof(host.release)];
	struct error why;

	uname(&host);
	snprintf(name, sizeof(name), "Linux %s", host.release);
	if (exam->only_serves) {
		exam_ok(exam, "kernel", name,
			"a host that only serves needs no FUSE and no module");
		return;
	}
	if (access(FUSE_DEVICE, R_OK | W_OK))
		exam_fail(
			exam, "kernel", FUSE_DEVICE,
			"%m, so nothing can be mounted; run \"modprobe fuse\", or in a container pass that device in");

	if (fastpath == CONFIG_FASTPATH_OFF) {
		exam_ok(exam, "kernel", name,
			"fastpath=off needs no FUSE passthrough and no module");
	} else if (passthrough_check(&why) || passthrough_check_release(&why)) {
		findings_add(
			&exam->findings, slow_path_level(exam), "kernel", name,
			"%s, or set \"fastpath = off\" in the config for the slow path",
			why.text);
	} else {
		exam_ok(exam, "kernel", name, "has FUSE passthrough");
		examine_module(exam, host.release);
	}
}
