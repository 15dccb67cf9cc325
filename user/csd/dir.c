// SPDX-License-Identifier: GPL-2.0
#include "user/csd/dir.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>
#include <uuid/uuid.h>

#include "user/csd/journal.h"
#include "user/util/crc32c.h"

/* Made first and renamed last, so it marks a creation that was cut short. */
#define NEW_SUPER_NAME DISK_SUPER_NAME ".new"

static __le32 super_crc(const struct disk_super *super)
{
	return cpu_to_le32(crc32c(super, offsetof(struct disk_super, crc)));
}

int store_dir_write_super(struct store_dir *dir)
{
	ssize_t written;

	dir->super.crc = super_crc(&dir->super);
	written = pwrite(dir->super_fd, &dir->super, sizeof(dir->super), 0);
	if (written < 0)
		return -errno;
	return written == sizeof(dir->super) ? 0 : -EIO;
}

int store_dir_sync_super(struct store_dir *dir)
{
	int ret = store_dir_write_super(dir);

	if (!ret && fdatasync(dir->super_fd))
		return -errno;
	return ret;
}

int store_dir_list(int fd, int (*visit)(const char *name, void *arg), void *arg)
{
	int own_fd = openat(fd, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	struct dirent *entry;
	DIR *stream;
	int ret;

	if (own_fd < 0)
		return -errno;
	stream = fdopendir(own_fd);
	if (!stream) {
		close(own_fd);
		return -ENOMEM;
	}
	do {
		errno = 0;
		entry = readdir(stream);
		ret = entry ? visit(entry->d_name, arg) : -errno;
	} while (entry && !ret);
	closedir(stream);
	return ret;
}

static int refuse_name(const char *name, void *err)
{
	if (!strcmp(name, ".") || !strcmp(name, "..") ||
	    !strcmp(name, "lost+found"))
		return 0;
	return error_set(
		err, -ENOTEMPTY,
		"holds \"%s\" but no file \"%s\", so it is not a store; give the server an empty directory",
		name, DISK_SUPER_NAME);
}

static int open_file(struct store_dir *dir, const char *name, int flags)
{
	int fd = openat(dir->fd, name, O_RDWR | O_CLOEXEC | flags, 0600);

	return fd < 0 ? -errno : fd;
}

bool store_dir_has(int dir_fd, const char *name, int fd)
{
	struct stat named, held;

	return !fstatat(dir_fd, name, &named, 0) && !fstat(fd, &held) &&
	       named.st_dev == held.st_dev && named.st_ino == held.st_ino;
}

int store_dir_open_uncached(int dir_fd, const char *name)
{
	int fd = openat(dir_fd, name, O_RDONLY | O_CLOEXEC | O_DIRECT);

	if (fd < 0 && errno == EINVAL)
		fd = openat(dir_fd, name, O_RDONLY | O_CLOEXEC);
	return fd < 0 ? -errno : fd;
}

int store_dir_verify_super(const struct store_dir *dir, void *block)
{
	ssize_t size;
	int fd, ret = 0;

	if (!store_dir_has(dir->fd, DISK_SUPER_NAME, dir->super_fd))
		return -ENOENT;
	fd = store_dir_open_uncached(dir->fd, DISK_SUPER_NAME);
	if (fd < 0)
		return fd;
	size = pread(fd, block, DISK_BLOCK, 0);
	if (size < 0)
		ret = -errno;
	else if (size < (ssize_t)sizeof(dir->super) ||
		 memcmp(block, &dir->super, sizeof(dir->super)))
		ret = -EBADMSG;
	close(fd);
	return ret;
}

/* A sync may be on its way to the descriptor, so that keeps its number. */
int store_dir_remake_super(struct store_dir *dir)
{
	struct store_dir new = *dir;
	int ret;

	new.super_fd = open_file(dir, DISK_SUPER_NAME, O_CREAT);
	if (new.super_fd < 0)
		return new.super_fd;
	ret = store_dir_sync_super(&new);
	if (!ret && (fsync(dir->fd) ||
		     dup3(new.super_fd, dir->super_fd, O_CLOEXEC) < 0))
		ret = -errno;
	close(new.super_fd);
	return ret;
}

static int sync_parent(struct store_dir *dir)
{
	int fd = openat(dir->fd, "..", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	int ret;

	if (fd < 0)
		return syncfs(dir->fd) ? -errno : 0;
	ret = fsync(fd) ? -errno : 0;
	close(fd);
	return ret;
}

static int create_files(struct store_dir *dir)
{
	int ret;

	dir->super = (struct disk_super){
		.version = cpu_to_le32(DISK_VERSION),
		.state = cpu_to_le32(DISK_STOPPED),
		.loss_epoch = cpu_to_le32(1),
	};
	memcpy(dir->super.magic, DISK_MAGIC, sizeof(dir->super.magic));
	uuid_generate_random(dir->super.store);

	dir->super_fd = open_file(dir, NEW_SUPER_NAME, O_CREAT);
	if (dir->super_fd < 0)
		return dir->super_fd;
	ret = store_dir_sync_super(dir);
	if (ret)
		return ret;
	if (fsync(dir->fd))
		return -errno;
	ret = open_file(dir, DISK_DATA_NAME, O_CREAT);
	if (ret < 0)
		return ret;
	close(ret);
	ret = journal_create(dir->fd);
	if (ret)
		return ret;
	if (fsync(dir->fd) ||
	    renameat(dir->fd, NEW_SUPER_NAME, dir->fd, DISK_SUPER_NAME) ||
	    fsync(dir->fd))
		return -errno;
	return sync_parent(dir);
}

static int create_store(struct store_dir *dir, struct error *err)
{
	int ret = 0;

	if (faccessat(dir->fd, NEW_SUPER_NAME, F_OK, 0))
		ret = store_dir_list(dir->fd, refuse_name, err);
	if (ret == -ENOTEMPTY)
		return ret;
	if (!ret)
		ret = create_files(dir);
	return ret ? error_sys(err, ret, "cannot make a store") : 0;
}

static int read_super(struct store_dir *dir, struct error *err)
{
	struct disk_super *super = &dir->super;
	ssize_t size = pread(dir->super_fd, super, sizeof(*super), 0);
	u32 version = le32_to_cpu(super->version);
	u32 state = le32_to_cpu(super->state);

	if (size < 0)
		return error_sys(err, -errno, "cannot read the superblock");
	if (memcmp(super->magic, DISK_MAGIC, sizeof(super->magic)))
		return error_set(
			err, -EBADMSG,
			"\"%s\" is not a store's superblock; check the path, or else %s",
			DISK_SUPER_NAME, DIR_REMEDY);
	if (version > DISK_VERSION)
		return error_set(
			err, -EPROTONOSUPPORT,
			"the store has format %u, and this riofs knows only format %u; upgrade riofs",
			version, DISK_VERSION);
	if (size != sizeof(*super) || super->crc != super_crc(super) ||
	    state < DISK_STOPPED || state > DISK_SYNC_FAILED ||
	    !super->loss_epoch ||
	    le64_to_cpu(super->journal_start) > DISK_POSITION_MAX ||
	    le64_to_cpu(super->journal_start) >
		    le64_to_cpu(super->journal_stable))
		return error_set(err, -EBADMSG, "the superblock is damaged; %s",
				 DIR_REMEDY);
	return 0;
}

static int lock_directory(struct store_dir *dir, const char *path,
			  struct error *err)
{
	if (mkdir(path, 0700) && errno != EEXIST)
		return error_sys(err, -errno, "cannot make the directory");
	dir->fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (dir->fd < 0)
		return error_sys(err, -errno, "cannot open the directory");
	if (!flock(dir->fd, LOCK_EX | LOCK_NB))
		return 0;
	if (errno != EWOULDBLOCK)
		return error_sys(err, -errno, "cannot lock the directory");
	return error_set(
		err, -EBUSY,
		"another chunk server is using it; stop that one, or choose another directory");
}

static int open_data(struct store_dir *dir, struct error *err)
{
	dir->data_fd = open_file(dir, DISK_DATA_NAME, O_NOATIME);
	if (dir->data_fd == -EPERM)
		dir->data_fd = open_file(dir, DISK_DATA_NAME, 0);
	if (dir->data_fd == -ENOENT)
		return error_set(err, -EBADMSG, "\"%s\" is missing; %s",
				 DISK_DATA_NAME, DIR_REMEDY);
	if (dir->data_fd < 0)
		return error_sys(err, dir->data_fd, "cannot open \"%s\"",
				 DISK_DATA_NAME);
	dir->uncached_fd = store_dir_open_uncached(dir->fd, DISK_DATA_NAME);
	if (dir->uncached_fd < 0)
		return error_sys(err, dir->uncached_fd, "cannot open \"%s\"",
				 DISK_DATA_NAME);
	return 0;
}

int store_dir_open(struct store_dir *dir, const char *path, struct error *err)
{
	int ret;

	*dir = (struct store_dir){
		.fd = -1,
		.super_fd = -1,
		.data_fd = -1,
		.uncached_fd = -1,
	};
	ret = lock_directory(dir, path, err);
	if (ret)
		return ret;
	dir->super_fd = open_file(dir, DISK_SUPER_NAME, 0);
	if (dir->super_fd == -ENOENT)
		ret = create_store(dir, err);
	else if (dir->super_fd < 0)
		ret = error_sys(err, dir->super_fd, "cannot open \"%s\"",
				DISK_SUPER_NAME);
	else
		ret = read_super(dir, err);
	return ret ?: open_data(dir, err);
}

void store_dir_close(struct store_dir *dir)
{
	if (dir->uncached_fd >= 0)
		close(dir->uncached_fd);
	if (dir->data_fd >= 0)
		close(dir->data_fd);
	if (dir->super_fd >= 0)
		close(dir->super_fd);
	if (dir->fd >= 0)
		close(dir->fd);
}
