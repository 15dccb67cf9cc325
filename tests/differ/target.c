// SPDX-License-Identifier: GPL-2.0
#include "tests/differ/target.h"

#include "tests/differ/draw.h"
#include "tests/differ/record.h"
#include "tests/differ/side.h"

#define DEPTH_MAX 4
#define TRIES 12

static bool descriptor_suits(int fd, mode_t mode, enum want want)
{
	int access = fcntl(fd, F_GETFL) & O_ACCMODE;

	switch (want) {
	case READER:
		return access != O_WRONLY && S_ISREG(mode);
	case WRITER:
		return access != O_RDONLY;
	case OPEN_DIR:
		return S_ISDIR(mode);
	default:
		return true;
	}
}

static bool choose_descriptor(struct target *target, enum want want)
{
	if (one_in(30))
		want = DESCRIPTOR;
	target->form = BY_DESCRIPTOR;
	for (int try = 0; try < TRIES; try++) {
		int fd;

		target->slot = draw(FILES);
		fd = reference.fds[target->slot];
		if (fd >= 0 && !fstat(fd, &target->st) &&
		    descriptor_suits(fd, target->st.st_mode, want))
			return true;
	}
	return false;
}

static bool choose_mapping(struct target *target)
{
	const struct mapping *mapping;

	target->form = BY_MAPPING;
	target->slot = draw(MAPPINGS);
	mapping = &reference.mappings[target->slot];
	return mapping->start && !fstat(mapping->inode_fd, &target->st);
}

static void look_at(struct target *target)
{
	if (lstat(target->path, &target->st))
		target->st = (struct stat){};
}

static void set_name(struct target *target, const char *name)
{
	strcpy(stpcpy(target->path, target->parent), name);
	look_at(target);
}

static bool path_suits(mode_t mode, enum want want)
{
	switch (want) {
	case OLD_PATH:
		return mode;
	case NEW_PATH:
		return !mode;
	case FILE_PATH:
		return S_ISREG(mode);
	case DIR_PATH:
		return S_ISDIR(mode);
	case LINK_PATH:
		return S_ISLNK(mode);
	default:
		return true;
	}
}

static bool choose_name(struct target *target, enum want want)
{
	for (int try = 0; try < TRIES; try++) {
		set_name(target, draw_name());
		if (path_suits(target->st.st_mode, want))
			return true;
	}
	return false;
}

static void choose_parent(struct target *target)
{
	strcpy(target->parent, "/");
	for (int depth = 0; depth < DEPTH_MAX && !one_in(3); depth++) {
		if (!choose_name(target, DIR_PATH))
			return;
		strcpy(stpcpy(target->parent, target->path), "/");
	}
}

static void spoil_path(struct target *target)
{
	static const char *const endings[] = { "/", "/.", "/..", "/a", "//b/" };

	if (one_in(6))
		set_name(target, letters(NAME_MAX + 1 + draw(2) * 1000));
	else
		strcat(target->path, DRAW_FROM(endings));
	look_at(target);
}

static bool choose_path(struct target *target, enum want want)
{
	target->form = BY_PATH;
	if (one_in(12))
		want = ANY_PATH;
	for (int try = 0; try < 5; try++) {
		choose_parent(target);
		if (choose_name(target, want))
			break;
	}
	if (one_in(20))
		spoil_path(target);
	return true;
}

bool target_choose(struct target *target, enum want want)
{
	target->st = (struct stat){};
	if (want == INODE)
		want = one_in(3) ? DESCRIPTOR : OLD_PATH;
	switch (want) {
	case NOTHING:
		target->form = NO_TARGET;
		return true;
	case DESCRIPTOR:
	case READER:
	case WRITER:
	case OPEN_DIR:
		return choose_descriptor(target, want);
	case MAPPING:
		return choose_mapping(target);
	default:
		return choose_path(target, want);
	}
}

void target_describe(const struct target *target)
{
	const struct stat *st = &target->st;

	if (target->form == BY_PATH)
		describe_path(target->path);
	else if (target->form != NO_TARGET)
		describe(" %s%d", target->form == BY_MAPPING ? "map" : "fd",
			 target->slot);
	if (st->st_mode)
		describe("(%o %u:%u size %ld)", st->st_mode, st->st_uid,
			 st->st_gid, st->st_size);
}

int fd_of(const struct target *target)
{
	return side->fds[target->slot];
}
