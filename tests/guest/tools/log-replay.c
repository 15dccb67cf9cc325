// SPDX-License-Identifier: GPL-2.0
/*
 * log-replay LOG IMAGE SEED POINT POINTS: makes IMAGE, which is all zeros, what
 * a power cut would have left of the disk that dm-log-writes logged into LOG.
 * Prints the last mark before the cut, and then words on where that is.
 *
 * The log has FUA writes and marks in the order in which they ended. It holds
 * other writes back until a flush, and lists them right before it: its *batch*.
 * A cut comes during a flush. All before the batch is on the disk then, and any
 * part of the batch.
 *
 * The flushes that follow the first mark are cut into POINTS equal ranges, and
 * POINT, from 0, picks a flush in its own. Marks must be numbers.
 */
#include <ctype.h>
#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/guest/tools/dice.h"

#define LOG_MAGIC 0x6a736677736872ULL
#define LOG_VERSION 1
#define SECTOR 512

/* A disk writes this many sectors, or none of them. */
#define ATOM_SECTORS 8

#define ENTRY_FLUSH 1
#define ENTRY_FUA 2
#define ENTRY_DISCARD 4
#define ENTRY_MARK 8

struct log_super {
	__le64 magic;
	__le64 version;
	__le64 nr_entries;
	__le32 sector_size;
};

/* It takes a sector, and a write's data follows that. */
struct log_entry {
	__le64 sector;
	__le64 nr_sectors;
	__le64 flags;
	__le64 mark_len;
	char mark[];
};

struct entry {
	u64 sector, nr_sectors, flags;
	const u8 *data;
	long mark; /* the latest so far, or -1 */
};

struct mapping {
	u8 *bytes;
	u64 nr_sectors;
};

/* How much of its batch a cut leaves. */
enum kept {
	KEPT_NONE,
	KEPT_FIRST,
	KEPT_SOME,
	NR_KEPT
};

static const char *const kept_names[NR_KEPT] = { "none", "the first", "some" };

static struct entry *entries;
static u32 nr_entries;
static struct dice dice;

static void *allocate(size_t nr, size_t size)
{
	void *memory = calloc(nr, size);

	if (!memory)
		err(1, "%zu times %zu bytes", nr, size);
	return memory;
}

static struct mapping map_file(const char *path, bool writable)
{
	int fd = open(path, writable ? O_RDWR : O_RDONLY);
	struct stat st;
	u8 *bytes;

	if (fd < 0 || fstat(fd, &st))
		err(1, "%s", path);
	bytes = mmap(NULL, st.st_size, PROT_READ | (writable ? PROT_WRITE : 0),
		     MAP_SHARED, fd, 0);
	if (bytes == MAP_FAILED)
		err(1, "%s", path);
	close(fd);
	return (struct mapping){ bytes, st.st_size / SECTOR };
}

/* The kernel adds a mark of its own at the end. */
static long read_mark(const struct log_entry *logged, long previous)
{
	char text[16] = "";

	memcpy(text, logged->mark,
	       min_t(u64, le64_to_cpu(logged->mark_len), sizeof(text) - 1));
	return isdigit(*text) ? atol(text) : previous;
}

static void read_log(struct mapping log, u64 disk_sectors)
{
	const struct log_super *super = (void *)log.bytes;
	long mark = -1;
	u64 at = 1;

	if (!log.nr_sectors || le64_to_cpu(super->magic) != LOG_MAGIC ||
	    le64_to_cpu(super->version) != LOG_VERSION ||
	    le32_to_cpu(super->sector_size) != SECTOR ||
	    le64_to_cpu(super->nr_entries) >= log.nr_sectors)
		errx(1, "not a log of version %d with sectors of %d bytes",
		     LOG_VERSION, SECTOR);
	nr_entries = le64_to_cpu(super->nr_entries);
	entries = allocate(nr_entries, sizeof(*entries));

	for (u32 i = 0; i < nr_entries; i++) {
		const struct log_entry *logged;
		struct entry *entry = &entries[i];

		if (at >= log.nr_sectors)
			errx(1, "the log ends before entry %u", i);
		logged = (void *)(log.bytes + at++ * SECTOR);
		entry->sector = le64_to_cpu(logged->sector);
		entry->nr_sectors = le64_to_cpu(logged->nr_sectors);
		entry->flags = le64_to_cpu(logged->flags);
		entry->data = log.bytes + at * SECTOR;
		if (entry->flags & ENTRY_DISCARD)
			errx(1, "entry %u is a discard; turn those off", i);
		if (entry->nr_sectors > log.nr_sectors - at ||
		    entry->sector > disk_sectors ||
		    entry->nr_sectors > disk_sectors - entry->sector)
			errx(1, "entry %u exceeds the log or the image", i);
		if (entry->flags & ENTRY_MARK)
			mark = read_mark(logged, mark);
		entry->mark = mark;
		at += entry->nr_sectors;
	}
}

static u32 batch_start(u32 flush)
{
	while (flush && !(entries[flush - 1].flags &
			  (ENTRY_FLUSH | ENTRY_FUA | ENTRY_MARK)))
		flush--;
	return flush;
}

/*
 * Lists the flushes from the first mark to the first one after the last. With
 * @fresh, only those that are the first after a mark: a promise that came too
 * early shows there.
 */
static u32 list_flushes(u32 *flushes, bool fresh)
{
	long mark = -1;
	u32 nr = 0;

	for (u32 i = 0; i < nr_entries; i++) {
		if (!(entries[i].flags & ENTRY_FLUSH) || entries[i].mark < 0)
			continue;
		if (!fresh || entries[i].mark != mark)
			flushes[nr++] = i;
		mark = entries[i].mark;
		if (mark == entries[nr_entries - 1].mark)
			break;
	}
	return nr;
}

static u32 choose_flush(u32 point, u32 nr_points, bool fresh)
{
	u32 *flushes = allocate(nr_entries, sizeof(*flushes));
	u64 nr = list_flushes(flushes, fresh);
	u32 first = nr * point / nr_points, end = nr * (point + 1) / nr_points;
	u32 flush;

	if (first == end)
		errx(1, "%llu flushes are too few for %u points", nr,
		     nr_points);
	flush = flushes[first + dice_roll(&dice, end - first)];
	free(flushes);
	return flush;
}

/*
 * Applies the entries before @end, and of those from @torn on only half of the
 * atoms. It goes backwards, to write each sector once.
 */
static void replay(struct mapping image, u32 torn, u32 end)
{
	bool *written = allocate(image.nr_sectors, sizeof(*written));

	while (end--) {
		const struct entry *entry = &entries[end];
		bool lost = false;

		for (u64 i = 0; i < entry->nr_sectors; i++) {
			u64 sector = entry->sector + i;

			if (end >= torn && (!i || !(sector % ATOM_SECTORS)))
				lost = dice_roll(&dice, 2);
			if (lost || written[sector])
				continue;
			memcpy(image.bytes + sector * SECTOR,
			       entry->data + i * SECTOR, SECTOR);
			written[sector] = true;
		}
	}
	free(written);
}

int main(int argc, char **argv)
{
	u32 point, nr_points, flush, start, end;
	struct mapping image;
	enum kept kept;

	if (argc != 6)
		errx(2, "usage: log-replay LOG IMAGE SEED POINT POINTS");
	point = atoi(argv[4]);
	nr_points = atoi(argv[5]);
	if (point >= nr_points)
		errx(2, "POINT must be less than POINTS");
	dice = dice_create(strtoul(argv[3], NULL, 0), 1 + point);
	image = map_file(argv[2], true);
	read_log(map_file(argv[1], false), image.nr_sectors);

	kept = point % NR_KEPT;
	flush = choose_flush(point, nr_points, kept == KEPT_NONE);
	start = batch_start(flush);
	end = kept == KEPT_NONE ? start : flush;
	if (kept == KEPT_FIRST && start < flush)
		end -= dice_roll(&dice, flush - start);
	replay(image, kept == KEPT_SOME ? start : end, end);
	printf("%ld entry %u of %u, with %s of %u unflushed writes\n",
	       entries[flush].mark, flush, nr_entries, kept_names[kept],
	       flush - start);
	free(entries);
	return 0;
}
