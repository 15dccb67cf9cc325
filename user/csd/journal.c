// SPDX-License-Identifier: GPL-2.0
#include "user/csd/journal.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "user/csd/dir.h"
#include "user/util/crc32c.h"

#define RESERVE_STEP (1U << 20)

struct file_name {
	char text[sizeof(DISK_JOURNAL_PREFIX) + 16];
};

enum scan_result {
	SCAN_RECORD,
	SCAN_END,
	SCAN_TORN,
	SCAN_DAMAGED,
};

static struct file_name name_of(u64 start)
{
	struct file_name name;

	snprintf(name.text, sizeof(name.text), DISK_JOURNAL_PREFIX "%016llx",
		 start);
	return name;
}

static struct journal_file *last_file(struct journal *journal)
{
	return &journal->files[journal->nr_files - 1];
}

static int open_file(int dir_fd, u64 start, int flags)
{
	int fd = openat(dir_fd, name_of(start).text, O_RDWR | O_CLOEXEC | flags,
			0600);

	return fd < 0 ? -errno : fd;
}

static int open_next_file(struct journal *journal, int flags)
{
	int fd = open_file(journal->dir_fd, journal->end, flags);

	if (fd < 0)
		return fd;
	journal->files[journal->nr_files++] =
		(struct journal_file){ fd, journal->end };
	return 0;
}

/* A file that stays behind is removed at the next start. */
static void remove_file(struct journal *journal, struct journal_file *file)
{
	unlinkat(journal->dir_fd, name_of(file->start).text, 0);
	close(file->fd);
	journal->nr_files--;
}

static __le32 record_crc(const struct record *record, u64 position)
{
	__le64 seed = cpu_to_le64(position);
	u32 skip = sizeof(record->head.crc);

	return cpu_to_le32(crc32c_extend(crc32c(&seed, sizeof(seed)),
					 (const u8 *)record + skip,
					 record_size(record) - skip));
}

int journal_create(int dir_fd)
{
	int fd = open_file(dir_fd, 0, O_CREAT);

	if (fd < 0)
		return fd;
	close(fd);
	return 0;
}

static enum scan_result scan_record(FILE *stream, u64 position,
				    struct record *record)
{
	size_t size = fread(record, 1, sizeof(record->head), stream);

	if (size < sizeof(record->head))
		return size ? SCAN_TORN : SCAN_END;
	size = record_size(record);
	if ((record->head.size ^ record->head.size_inverted) != 0xffff ||
	    size < sizeof(record->head) || size > sizeof(*record))
		return SCAN_DAMAGED;
	size -= sizeof(record->head);
	if (fread(record->blocks, 1, size, stream) < size)
		return SCAN_TORN;
	if (record->head.crc != record_crc(record, position))
		return SCAN_DAMAGED;
	return SCAN_RECORD;
}

static bool wants_more(const struct journal *journal,
		       const struct journal_replay *replay)
{
	return replay->trust_tail || journal->end < replay->stable;
}

/* Returns what ended the last file's records, or a negative errno. */
static int replay_file(struct journal *journal, struct journal_replay *replay)
{
	struct file_name name = name_of(journal->end);
	int fd = openat(journal->dir_fd, name.text, O_RDONLY | O_CLOEXEC);
	int ret = SCAN_RECORD;
	struct record record;
	FILE *stream;

	if (fd < 0)
		return -errno;
	stream = fdopen(fd, "r");
	if (!stream) {
		close(fd);
		return -ENOMEM;
	}
	setvbuf(stream, (char *)journal->buffer, _IOFBF, JOURNAL_BUFFER_SIZE);
	while (ret == SCAN_RECORD && wants_more(journal, replay)) {
		ret = scan_record(stream, journal->end, &record);
		if (ret == SCAN_RECORD)
			ret = replay->apply(replay->arg, &record);
		if (ret == SCAN_RECORD)
			journal->end += record_size(&record);
	}
	if (ferror(stream))
		ret = -EIO;
	fclose(stream);
	return ret;
}

static int replay_files(struct journal *journal, struct journal_replay *replay)
{
	int ret;

	do {
		ret = open_next_file(journal, 0);
		if (ret == -ENOENT)
			return journal->nr_files ? SCAN_END : -EBADMSG;
		if (!ret)
			ret = replay_file(journal, replay);
	} while (ret == SCAN_END && journal->end > replay->start &&
		 journal->nr_files < ARRAY_SIZE(journal->files));
	return ret;
}

static int remove_if_stray(const char *name, void *arg)
{
	struct journal *journal = arg;

	if (strncmp(name, DISK_JOURNAL_PREFIX, strlen(DISK_JOURNAL_PREFIX)) ||
	    strlen(name) != strlen(name_of(0).text))
		return 0;
	for (u32 i = 0; i < journal->nr_files; i++)
		if (!strcmp(name, name_of(journal->files[i].start).text))
			return 0;
	return unlinkat(journal->dir_fd, name, 0) ? -errno : 0;
}

static int drop_tail(struct journal *journal)
{
	struct journal_file *file = last_file(journal);
	off_t size = journal->end - file->start;
	struct stat st;

	/* A needless truncation would give the reserved space away. */
	if (fstat(file->fd, &st) ||
	    (st.st_size != size && ftruncate(file->fd, size)))
		return -errno;
	journal->reserved_end = journal->end;
	journal_reserve(journal, 0, JOURNAL_SPARE_ALL);
	return store_dir_list(journal->dir_fd, remove_if_stray, journal);
}

int journal_open(struct journal *journal, int dir_fd,
		 struct journal_replay *replay, struct error *err)
{
	int ret;

	journal->dir_fd = dir_fd;
	journal->end = replay->start;
	ret = replay_files(journal, replay);
	if (ret == -EBADMSG || (ret >= 0 && journal->end < replay->stable))
		return error_set(
			err, -EBADMSG,
			"the journal is damaged or missing at position %#llx, and was flushed up to %#llx; %s",
			journal->end, replay->stable, DIR_REMEDY);
	if (ret < 0)
		return error_sys(err, ret, "cannot replay the journal");
	replay->tail_damaged = ret == SCAN_DAMAGED;
	ret = drop_tail(journal);
	return ret ? error_sys(err, ret, "cannot trim the journal") : 0;
}

void journal_close(struct journal *journal)
{
	while (journal->nr_files)
		close(journal->files[--journal->nr_files].fd);
}

/* The size stays, so the end of the file is still the end of the records. */
static int reserve_until(struct journal *journal, u64 position)
{
	struct journal_file *file = last_file(journal);

	if (fallocate(file->fd, FALLOC_FL_KEEP_SIZE,
		      journal->reserved_end - file->start,
		      position - journal->reserved_end) &&
	    errno != EOPNOTSUPP)
		return errno == EDQUOT ? -ENOSPC : -errno;
	journal->reserved_end = position;
	return 0;
}

int journal_reserve(struct journal *journal, u32 size, enum journal_spare spare)
{
	u64 needed = journal->end + size + spare;

	if (needed <= journal->reserved_end ||
	    !reserve_until(journal, needed + RESERVE_STEP))
		return 0;
	return reserve_until(journal, needed);
}

int journal_write(struct journal *journal)
{
	struct journal_file *file = last_file(journal);
	const u8 *next = journal->buffer;

	while (journal->buffered) {
		off_t offset = journal->end - journal->buffered - file->start;
		ssize_t done = pwrite(file->fd, next, journal->buffered,
				      offset);

		if (done <= 0)
			return done ? -errno : -EIO;
		next += done;
		journal->buffered -= done;
	}
	return 0;
}

int journal_append(struct journal *journal, struct record *record)
{
	u32 size = record_size(record);

	if (journal->buffered + size > sizeof(journal->buffer)) {
		int ret = journal_write(journal);

		if (ret)
			return ret;
	}
	record->head.size_inverted = ~record->head.size;
	record->head.crc = record_crc(record, journal->end);
	memcpy(journal->buffer + journal->buffered, record, size);
	journal->buffered += size;
	journal->end += size;
	return 0;
}

int journal_add_file(struct journal *journal)
{
	u64 reserved_end = journal->reserved_end;
	int ret = open_next_file(journal, O_CREAT | O_TRUNC);

	if (ret)
		return ret;
	journal->reserved_end = journal->end;
	ret = journal_reserve(journal, 0, JOURNAL_SPARE_ALL);
	if (ret) {
		remove_file(journal, last_file(journal));
		journal->reserved_end = reserved_end;
	}
	return ret;
}

void journal_drop_older_file(struct journal *journal)
{
	remove_file(journal, &journal->files[0]);
	journal->files[0] = journal->files[1];
}

int journal_open_piece(const struct journal *journal,
		       struct journal_piece *piece, u32 size)
{
	const struct journal_file *last =
		&journal->files[journal->nr_files - 1];
	const struct journal_file *file = piece->position < last->start ?
						  journal->files :
						  last;
	u64 end = file == last ? journal->end : last->start;
	struct file_name name = name_of(file->start);

	piece->position = max_t(u64, piece->position, file->start);
	piece->skip = (piece->position - file->start) % DISK_BLOCK;
	piece->offset = piece->position - file->start - piece->skip;
	piece->len = min_t(u64, end - file->start - piece->offset, size);
	piece->ends_file = piece->offset + piece->len == end - file->start;
	piece->ends_journal = piece->ends_file && file == last;
	if (!store_dir_has(journal->dir_fd, name.text, file->fd))
		return -ENOENT;
	piece->fd = store_dir_open_uncached(journal->dir_fd, name.text);
	return piece->fd < 0 ? piece->fd : 0;
}

int journal_verify_piece(struct journal_piece *piece, u8 *bytes, u32 len)
{
	enum scan_result result;
	struct record record;
	FILE *stream;

	if (len < piece->len)
		return -EBADMSG;
	stream = fmemopen(bytes + piece->skip, piece->len - piece->skip, "r");
	if (!stream)
		return -ENOMEM;
	while ((result = scan_record(stream, piece->position, &record)) ==
	       SCAN_RECORD)
		piece->position += record_size(&record);
	fclose(stream);
	if (result == SCAN_DAMAGED || (result == SCAN_TORN && piece->ends_file))
		return -EBADMSG;
	return 0;
}
