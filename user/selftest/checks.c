// SPDX-License-Identifier: GPL-2.0
/* Every change is also made to a model in memory, which the file must then equal. */
#include "user/selftest/checks.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "user/selftest/content.h"

#define CHECK_SIZE_MAX (64U << 20)
/* Direct I/O is in multiples of this, which suits any page size. */
#define BLOCK (64U << 10)
#define PIECE_MAX (1U << 20)
#define NR_CHANGES 32

struct trial {
	const struct workplace *place;
	const char *name;
	struct error *err;
	int fd;
	u64 random;
	u64 room;
	u8 *model; /* of @room bytes; zeros from @size on */
	u64 size;
	u8 *buf; /* of PIECE_MAX bytes */
};

static u64 below(struct trial *trial, u64 limit)
{
	return content_random(&trial->random) % limit;
}

/* From 1 to @most, with as many short ones as long ones. */
static u64 any_length(struct trial *trial, u64 most)
{
	u64 scale = PIECE_MAX >> below(trial, 18);

	return 1 + below(trial, min_t(u64, most, scale));
}

static int failed(struct trial *trial, const char *call)
{
	return error_sys(trial->err, -errno, "%s", call);
}

static const u8 *change_model(struct trial *trial, u64 pos, u64 len)
{
	content_fill(trial->model + pos, len, pos,
		     content_random(&trial->random));
	trial->size = max_t(u64, trial->size, pos + len);
	return trial->model + pos;
}

/* With O_APPEND, the kernel has to find @pos by itself. */
static int put(struct trial *trial, u64 pos, u64 len)
{
	bool appends = fcntl(trial->fd, F_GETFL) & O_APPEND;
	const u8 *data = change_model(trial, pos, len);

	for (u64 done = 0; done < len;) {
		ssize_t ret = appends ? write(trial->fd, data + done,
					      len - done) :
					pwrite(trial->fd, data + done,
					       len - done, pos + done);

		if (ret <= 0)
			return error_sys(trial->err, ret ? -errno : -EIO,
					 "write at byte %llu", pos + done);
		done += ret;
	}
	return 0;
}

static int put_anywhere(struct trial *trial, u64 unit)
{
	u64 pos = below(trial, trial->room / unit) * unit;
	u64 len = any_length(trial, trial->room - pos);

	return put(trial, pos, DIV_ROUND_UP(len, unit) * unit);
}

static int resize(struct trial *trial, u64 size)
{
	if (size < trial->size)
		memset(trial->model + size, 0, trial->size - size);
	trial->size = size;
	return ftruncate(trial->fd, size) ? failed(trial, "ftruncate") : 0;
}

static int verify_reads(struct trial *trial, int fd, u64 piece)
{
	for (u64 pos = 0; pos < trial->size; pos += piece) {
		u64 wanted = min_t(u64, piece, trial->size - pos);
		ssize_t len;
		int ret;

		/* So that a read which leaves it alone cannot pass for a hole. */
		memset(trial->buf, 0xa5, piece);
		len = pread(fd, trial->buf, piece, pos);
		if (len < 0)
			return error_sys(trial->err, -errno, "at byte %llu",
					 pos);
		if ((u64)len != wanted)
			return error_set(
				trial->err, -EILSEQ,
				"wrong data: %zd bytes at byte %llu, and should be %llu",
				len, pos, wanted);
		ret = content_compare(trial->buf, trial->model + pos, len, pos,
				      trial->err);
		if (ret)
			return ret;
	}
	return 0;
}

static int verify_mapping(struct trial *trial, int fd)
{
	u8 *map = mmap(NULL, trial->size, PROT_READ, MAP_SHARED, fd, 0);
	int ret;

	if (map == MAP_FAILED)
		return failed(trial, "mmap");
	ret = content_compare(map, trial->model, trial->size, 0, trial->err);
	munmap(map, trial->size);
	return ret;
}

static const struct reader {
	const char *name;
	int flags;
	u64 piece; /* 0 for a mapping */
} readers[] = {
	{ "a direct read", O_DIRECT, PIECE_MAX },
	{ "a buffered read", 0, 100003 },
	{ "a mapping", 0, 0 },
};

static int verify_by(struct trial *trial, int dir, const struct reader *reader)
{
	int fd = openat(dir, trial->name, O_RDONLY | O_CLOEXEC | reader->flags);
	struct stat st;
	int ret;

	if (fd < 0)
		return failed(trial, "open");
	if (fstat(fd, &st))
		ret = failed(trial, "fstat");
	else if ((u64)st.st_size != trial->size)
		ret = error_set(
			trial->err, -EILSEQ,
			"wrong data: the size is %llu, and should be %llu",
			(u64)st.st_size, trial->size);
	else if (reader->piece)
		ret = verify_reads(trial, fd, reader->piece);
	else
		ret = verify_mapping(trial, fd);
	close(fd);
	return ret;
}

static int verify(struct trial *trial, bool other, size_t nr_readers)
{
	const struct workplace *place = trial->place;

	for (size_t i = 0; i < nr_readers; i++) {
		int ret = verify_by(trial,
				    other ? place->other_dir : place->dir,
				    &readers[i]);

		if (ret)
			return error_prefix(trial->err, ret,
					    "%s in the %s mount",
					    readers[i].name,
					    other ? "second" : "writer's");
	}
	return 0;
}

static int fill_and_change(struct trial *trial, u64 unit)
{
	int ret = put(trial, 0, trial->room);

	for (int i = 0; !ret && i < NR_CHANGES; i++)
		ret = put_anywhere(trial, unit);
	return ret;
}

static int write_blocks(struct trial *trial)
{
	return fill_and_change(trial, BLOCK);
}

static int write_unaligned(struct trial *trial)
{
	return fill_and_change(trial, 1);
}

static int write_mapped(struct trial *trial)
{
	int ret = resize(trial, trial->room);
	u8 *map;

	if (ret)
		return ret;
	map = mmap(NULL, trial->room, PROT_READ | PROT_WRITE, MAP_SHARED,
		   trial->fd, 0);
	if (map == MAP_FAILED)
		return failed(trial, "mmap");
	memcpy(map, change_model(trial, 0, trial->room), trial->room);
	if (msync(map, trial->room, MS_SYNC))
		ret = failed(trial, "msync");
	for (int i = 0; !ret && i < NR_CHANGES; i++) {
		u64 pos = below(trial, trial->room);
		u64 len = any_length(trial, trial->room - pos);

		memcpy(map + pos, change_model(trial, pos, len), len);
	}
	if (!ret && msync(map, trial->room, MS_SYNC))
		ret = failed(trial, "msync");
	munmap(map, trial->room);
	return ret;
}

/* Each eighth has data in its first half, with a hole punched into that. */
static int make_holes(struct trial *trial)
{
	u64 part = trial->room / 8;
	int ret = 0;

	for (u64 start = 0; !ret && start < trial->room; start += part) {
		u64 pos = start + below(trial, part / 4);
		u64 len = 1 + below(trial, part / 8);

		ret = put(trial, start + below(trial, BLOCK / 8), part / 2);
		memset(trial->model + pos, 0, len);
		if (!ret &&
		    fallocate(trial->fd,
			      FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, pos,
			      len))
			ret = failed(trial, "punching a hole");
	}
	return ret ?: resize(trial, trial->room);
}

/* What was cut off must not return when the file grows again. */
static int truncate_and_grow(struct trial *trial)
{
	int ret = put(trial, 0, trial->room);

	for (u64 i = 4; !ret && i; i--) {
		u64 cut = trial->room / 5 * i - below(trial, BLOCK);

		ret = resize(trial, cut)				  ?:
			      put(trial, cut + below(trial, BLOCK), 1000) ?:
			      resize(trial, trial->room - below(trial, BLOCK));
		ret = ret ?: verify(trial, false, 1);
	}
	return ret;
}

static int append_records(struct trial *trial)
{
	int ret = 0;

	while (!ret && trial->size < trial->room)
		ret = put(trial, trial->size,
			  any_length(trial, trial->room - trial->size));
	return ret;
}

/* The file stays open, so only the sync can have taken the data to the servers. */
static int write_and_sync(struct trial *trial)
{
	u64 part = trial->room / 4;
	int ret = 0;

	for (int i = 0; !ret && i < 4; i++) {
		ret = put(trial, trial->size, part - below(trial, BLOCK));
		if (!ret && (i % 2 ? fdatasync : fsync)(trial->fd))
			ret = failed(trial, "fsync");
		ret = ret ?: verify(trial, true, 1);
	}
	return ret;
}

static const struct check {
	const char *name;
	int flags;
	int (*change)(struct trial *trial);
} checks[NR_CHECKS] = {
	{ "buffered", 0, write_blocks },
	{ "direct", O_DIRECT, write_blocks },
	{ "mapped", 0, write_mapped },
	{ "unaligned", 0, write_unaligned },
	{ "holes", 0, make_holes },
	{ "truncation", 0, truncate_and_grow },
	{ "appends", O_APPEND, append_records },
	{ "fsync", 0, write_and_sync },
};

const char *check_name(u32 index)
{
	return checks[index].name;
}

u64 check_size(const struct workplace *place)
{
	return min_t(u64, place->size / 8, CHECK_SIZE_MAX);
}

static int change_and_verify(struct trial *trial, const struct check *check)
{
	int ret;

	trial->fd = openat(trial->place->dir, check->name,
			   O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC | check->flags,
			   0600);
	if (trial->fd < 0)
		return failed(trial, "open");
	ret = check->change(trial) ?: verify(trial, false, ARRAY_SIZE(readers));
	if (close(trial->fd) && !ret)
		ret = failed(trial, "close");
	return ret ?: verify(trial, true, ARRAY_SIZE(readers));
}

int check_run(const struct workplace *place, u32 index, struct error *err)
{
	struct trial trial = {
		.place = place,
		.name = checks[index].name,
		.err = err,
		.random = place->seed + index,
		.room = check_size(place),
	};
	int ret;

	trial.model = aligned_alloc(BLOCK, trial.room + PIECE_MAX);
	if (!trial.model)
		return error_sys(err, -ENOMEM, "cannot keep a copy");
	memset(trial.model, 0, trial.room);
	trial.buf = trial.model + trial.room;
	ret = change_and_verify(&trial, &checks[index]);
	free(trial.model);
	return ret;
}
