// SPDX-License-Identifier: GPL-2.0
/*
 * power-work DIR SEED STEPS DEVICE: runs the plan in DIR. After each step it
 * puts that step's number as a mark into the log of DEVICE, a dm-log-writes.
 * Mark 0 follows the set-up.
 *
 * Closing a file commits it, so descriptors stay open until a step closes them.
 * The file that last lost its last name stays open too.
 */
#include <fcntl.h>
#include <linux/dm-ioctl.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/guest/tools/power-plan.h"

static const int open_flags[NR_ACTIONS] = {
	[APPEND] = O_APPEND,
	[WRITE_DIRECT] = O_DIRECT,
	[WRITE_SYNC] = O_SYNC,
	[WRITE_DIRECT_SYNC] = O_DIRECT | O_DSYNC,
};

static struct plan plan;
static int fds[FILES_MAX + 1][NR_ACTIONS]; /* 0 if not open */
static u32 orphan;

static void put_mark(int control, const char *device, u32 number)
{
	struct {
		struct dm_ioctl head;
		u64 sector;
		char text[32];
	} message = {
		.head.version = { DM_VERSION_MAJOR },
		.head.data_size = sizeof(message),
		.head.data_start = sizeof(message.head),
	};

	snprintf(message.head.name, sizeof(message.head.name), "%s", device);
	snprintf(message.text, sizeof(message.text), "mark %u", number);
	if (ioctl(control, DM_TARGET_MSG, &message))
		err(1, "%s: %s", device, message.text);
}

static int descriptor(const struct step *step)
{
	int flags = open_flags[step->action];
	int *fd = &fds[step->file][flags ? step->action : WRITE];

	if (step->action == CREATE)
		flags = O_CREAT | O_EXCL;
	if (!*fd)
		*fd = open(name_path(step->name), O_RDWR | flags, step->file);
	if (*fd < 0)
		err(1, "opening %s", name_path(step->name));
	return *fd;
}

static int close_file(u32 file)
{
	for (int *fd = fds[file]; fd < fds[file] + NR_ACTIONS; fd++) {
		if (*fd && close(*fd))
			return -1;
		*fd = 0;
	}
	return 0;
}

/* @file, if any, has lost a name in @step. */
static int note_unlink(const struct step *step, u32 file)
{
	u32 older = orphan;

	for (u32 name = 0; name < NR_NAMES; name++)
		if (step->names[name] == file)
			return 0;
	orphan = file;
	return close_file(older);
}

static void fill(u8 *bytes, u32 number)
{
	const struct step *step = &plan.steps[number];

	for (u32 i = 0; i < step->len; i++)
		bytes[i] = step_byte(number, step->pos + i);
}

static int write_bytes(u32 number)
{
	static u8 bytes[WRITE_BYTES_MAX] __attribute__((aligned(PAGE)));
	const struct step *step = &plan.steps[number];

	fill(bytes, number);
	return pwrite(descriptor(step), bytes, step->len,
		      step->action == APPEND ? 0 : step->pos) != step->len;
}

static int write_mapped(u32 number)
{
	const struct step *step = &plan.steps[number];
	u32 lead = step->pos % PAGE, len = lead + step->len;
	u8 *map = mmap(NULL, len, PROT_READ | PROT_WRITE, MAP_SHARED,
		       descriptor(step), step->pos - lead);

	if (map == MAP_FAILED)
		return -1;
	fill(map + lead, number);
	return (step_syncs(step) && msync(map, len, MS_SYNC)) ||
	       munmap(map, len);
}

static int sync_dir(const char *path)
{
	int fd = open(path, O_RDONLY | O_DIRECTORY);

	return fd < 0 || fsync(fd) || close(fd);
}

/* Fails with errno set. */
static int run_step(u32 number)
{
	const struct step *step = &plan.steps[number];
	const char *path = name_path(step->name);

	switch (step->action) {
	case CREATE:
		return descriptor(step) < 0;
	case LINK:
		return link(path, name_path(step->new_name));
	case RENAME:
		return rename(path, name_path(step->new_name)) ||
		       note_unlink(step, step[-1].names[step->new_name]);
	case UNLINK:
		return unlink(path) || note_unlink(step, step->file);
	case CLOSE:
		return close_file(step->file);
	case TRUNCATE:
		return ftruncate(descriptor(step), step->size);
	case PUNCH:
		return fallocate(descriptor(step),
				 FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
				 step->pos, step->len);
	case WRITE_MAPPED:
	case WRITE_MSYNC:
		return write_mapped(number);
	case FSYNC:
		return fsync(descriptor(step));
	case FDATASYNC:
		return fdatasync(descriptor(step));
	case FSYNC_DIR:
		return sync_dir(dir_path(step->name));
	default:
		return write_bytes(number);
	}
}

int main(int argc, char **argv)
{
	int control;

	if (argc != 5)
		errx(2, "usage: power-work DIR SEED STEPS DEVICE");
	plan_create(&plan, argv[2], argv[3]);
	control = open("/dev/mapper/control", O_RDWR);
	if (control < 0)
		err(1, "/dev/mapper/control");
	umask(0);
	if (chdir(argv[1]))
		err(1, "%s", argv[1]);
	for (u32 i = 0; i < NR_DIRS; i++)
		if (mkdir(dir_path(i), 0755) || sync_dir("."))
			err(1, "%s", dir_path(i));

	put_mark(control, argv[4], 0);
	for (u32 i = 1; i <= plan.nr_steps; i++) {
		if (run_step(i)) {
			warn("failed");
			step_print(&plan, i);
			return 1;
		}
		put_mark(control, argv[4], i);
	}
	return 0;
}
