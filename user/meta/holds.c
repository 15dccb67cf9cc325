// SPDX-License-Identifier: GPL-2.0
/*
 * A lock for each number would be simpler, but the kernel walks all of a file's
 * locks to change one.
 *
 * A table is locked exclusively while it is cleared, and shared from then on.
 * The lock leaves its last byte out, or the kernel would merge two neighbours.
 * A hold never moves, so others read the tables while they change.
 */
#include "user/meta/holds.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "user/util/file.h"

/* Every user locks the byte at this offset, in the room before the tables. */
#define VERSION 1

#define TABLE_BYTES_MIN (64ULL << 10)
#define FILE_END (1ULL << 62)
#define BUCKET_HOLDS 16
#define BUCKET_BYTES (BUCKET_HOLDS * sizeof(struct hold))
#define IN_USE (1ULL << 63)

/* So that a few more processes can start when the disk is full. */
#define SPARE_TABLES 4

struct hold {
	_Atomic u64 tag; /* the number and IN_USE, or 0 */
	u64 count; /* for the owner alone */
};

static u64 table_bytes(u32 index)
{
	return TABLE_BYTES_MIN << 2 * index;
}

/* The index of the first hold of @id's bucket, in a table of @bytes. */
static size_t bucket_of(u64 id, u64 bytes)
{
	u64 hash = id * 0x9e3779b97f4a7c15ULL >> 32;

	return (hash * (bytes / BUCKET_BYTES) >> 32) * BUCKET_HOLDS;
}

static struct hold *search(struct hold *bucket, u64 tag)
{
	for (u32 i = 0; i < BUCKET_HOLDS; i++)
		if (bucket[i].tag == tag)
			return &bucket[i];
	return NULL;
}

/* In the buckets where @id belongs. */
static struct hold *find(struct holds *holds, u64 id, u64 tag)
{
	struct hold *hold = NULL;

	for (u32 i = 0; !hold && i < holds->nr_tables; i++)
		hold = search(holds->tables[i] + bucket_of(id, table_bytes(i)),
			      tag);
	return hold;
}

static int set_lock(int fd, short type, u64 start, u64 len)
{
	struct flock lock = { .l_type = type, .l_start = start, .l_len = len };

	return fcntl(fd, F_OFD_SETLK, &lock) ? -errno : 0;
}

/* Returns 1 if another has a lock between @from and @to, and any one of them. */
static int find_lock(int fd, u64 from, u64 to, struct flock *lock)
{
	*lock = (struct flock){
		.l_type = F_WRLCK,
		.l_start = from,
		.l_len = to - from,
	};
	if (from >= to)
		return 0;
	if (fcntl(fd, F_OFD_GETLK, lock))
		return -errno;
	if (lock->l_type == F_UNLCK)
		return 0;
	/* A lock without an end is some other program's. */
	return lock->l_len ? 1 : -ENOLCK;
}

/* Locks the first room for a table at or behind @start, and moves that there. */
static int claim(int fd, u64 *start, u64 bytes)
{
	for (;;) {
		struct flock other;
		int ret = set_lock(fd, F_WRLCK, *start, bytes - 1);

		if (ret != -EAGAIN)
			return ret;
		ret = find_lock(fd, *start, *start + bytes, &other);
		if (ret < 0)
			return ret;
		if (ret)
			*start = DIV_ROUND_UP(other.l_start + other.l_len,
					      TABLE_BYTES_MIN) *
				 TABLE_BYTES_MIN;
	}
}

static int map_table(int fd, u64 start, u64 bytes, struct hold **table)
{
	*table = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd,
		      start);
	return *table == MAP_FAILED ? -errno : 0;
}

static int add_table(struct holds *holds)
{
	u64 start = holds->end, bytes = table_bytes(holds->nr_tables);
	int ret;

	if (holds->nr_tables == HOLD_TABLES_MAX)
		return -ENFILE;
	ret = claim(holds->fd, &start, bytes);
	if (ret)
		return ret;
	ret = file_write_zeros(holds->fd, start, bytes)		     ?:
		      set_lock(holds->fd, F_RDLCK, start, bytes - 1) ?:
		      map_table(holds->fd, start, bytes,
				&holds->tables[holds->nr_tables]);
	if (ret) {
		set_lock(holds->fd, F_UNLCK, start, bytes - 1);
		return ret;
	}
	holds->nr_tables++;
	holds->end = start + bytes;
	return 0;
}

static int check_version(int fd)
{
	struct flock other;
	int ret = set_lock(fd, F_RDLCK, VERSION, 1) ?:
			  find_lock(fd, VERSION + 1, TABLE_BYTES_MIN, &other);

	return ret > 0 ? -EPROTONOSUPPORT : ret;
}

int holds_open(struct holds *holds, const char *path)
{
	*holds = (struct holds){
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.end = TABLE_BYTES_MIN,
	};
	holds->fd = open(path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
	if (holds->fd < 0)
		return -errno;
	fallocate(holds->fd, FALLOC_FL_KEEP_SIZE, holds->end,
		  SPARE_TABLES * TABLE_BYTES_MIN);
	return check_version(holds->fd);
}

void holds_close(struct holds *holds)
{
	for (u32 i = 0; i < holds->nr_tables; i++)
		munmap(holds->tables[i], table_bytes(i));
	if (holds->fd >= 0)
		close(holds->fd);
}

int holds_take(struct holds *holds, u64 id)
{
	struct hold *hold;
	int ret = 0;

	pthread_mutex_lock(&holds->lock);
	hold = find(holds, id, id | IN_USE) ?: find(holds, id, 0);
	if (!hold) {
		ret = add_table(holds);
		hold = find(holds, id, 0);
	}
	if (hold && !hold->count++)
		hold->tag = id | IN_USE;
	pthread_mutex_unlock(&holds->lock);
	return ret;
}

void holds_drop(struct holds *holds, u64 id)
{
	struct hold *hold;

	pthread_mutex_lock(&holds->lock);
	hold = find(holds, id, id | IN_USE);
	if (hold && !--hold->count)
		hold->tag = 0;
	pthread_mutex_unlock(&holds->lock);
}

static bool table_has(int fd, const struct flock *lock, u64 id)
{
	struct hold bucket[BUCKET_HOLDS];
	u64 pos = lock->l_start +
		  bucket_of(id, lock->l_len + 1) * sizeof(*bucket);

	return pread(fd, bucket, sizeof(bucket), pos) != sizeof(bucket) ||
	       search(bucket, id | IN_USE);
}

static bool others_have(int fd, u64 from, u64 to, u64 id)
{
	struct flock lock;
	int ret;

	while ((ret = find_lock(fd, from, to, &lock)) > 0) {
		if ((lock.l_type == F_RDLCK && table_has(fd, &lock, id)) ||
		    others_have(fd, from, lock.l_start, id))
			return true;
		from = lock.l_start + lock.l_len + 1;
	}
	return ret;
}

bool holds_taken(struct holds *holds, u64 id)
{
	bool ours;

	pthread_mutex_lock(&holds->lock);
	ours = find(holds, id, id | IN_USE);
	pthread_mutex_unlock(&holds->lock);
	return ours || others_have(holds->fd, TABLE_BYTES_MIN, FILE_END, id);
}
