/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The journal: one endless sequence of records, addressed by byte position. It
 * lies in one file, or in two during a compaction, each named by the position
 * at which it begins. Syncing is left to the caller.
 */
#ifndef USER_CSD_JOURNAL_H
#define USER_CSD_JOURNAL_H

#include "user/csd/disk.h"
#include "user/util/error.h"

#define JOURNAL_BUFFER_SIZE (64U << 10)

/*
 * Disk space is held ahead of the journal's end. A record must leave this much
 * of it, so that on a full disk the last goes to those that free data.
 */
enum journal_spare {
	JOURNAL_SPARE_NONE = 0,
	JOURNAL_SPARE_SOME = 256 << 10,
	JOURNAL_SPARE_ALL = 1 << 20,
};

struct journal_file {
	int fd;
	u64 start;
};

struct journal {
	int dir_fd; /* borrowed */
	struct journal_file files[2]; /* the older first */
	u32 nr_files;
	u64 end; /* buffered records included */
	u64 reserved_end;
	u32 buffered;
	u8 buffer[JOURNAL_BUFFER_SIZE];
};

struct journal_replay {
	u64 start;
	u64 stable; /* damage before this is an error */
	bool trust_tail; /* go on behind it, while the records are whole */
	int (*apply)(void *arg, const struct record *record);
	void *arg;
	bool tail_damaged; /* out: it ended in more than a torn record */
};

/* A part of one file, to be read again from the disk. */
struct journal_piece {
	u64 position; /* of a record */
	int fd;
	u64 offset; /* in the file, of the block that has @position */
	u32 len; /* from there */
	u32 skip; /* from there to @position */
	bool ends_file;
	bool ends_journal;
};

/* Makes the empty journal of a new store. */
int journal_create(int dir_fd);

/*
 * Replays, then drops whatever was not replayed. An error from the replay
 * leaves the files as they were. @journal starts zeroed, and needs closing.
 */
int journal_open(struct journal *journal, int dir_fd,
		 struct journal_replay *replay, struct error *err);
void journal_close(struct journal *journal);

int journal_reserve(struct journal *journal, u32 size,
		    enum journal_spare spare);

/* Seals and buffers a record. After an error from these two, stop for good. */
int journal_append(struct journal *journal, struct record *record);
int journal_write(struct journal *journal);

/* With one file and nothing buffered: go on in a second, if it can be made. */
int journal_add_file(struct journal *journal);
void journal_drop_older_file(struct journal *journal);

/*
 * With nothing buffered: describes at most @size bytes from @piece->position, or
 * from the journal's start if that is later. The caller reads and closes the
 * descriptor. -ENOENT says that the file is not under its name any more.
 */
int journal_open_piece(const struct journal *journal,
		       struct journal_piece *piece, u32 size);

/* Moves the position past the good records in the @len bytes that were read. */
int journal_verify_piece(struct journal_piece *piece, u8 *bytes, u32 len);

#endif
