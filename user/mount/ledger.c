// SPDX-License-Identifier: GPL-2.0
/*
 * The ledger is a file in memory, made of slabs: one for the head, and the
 * others for entries of one kind each. An empty slab becomes a hole.
 */
#include "user/mount/ledger.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#define SLAB_SIZE (256U << 10)

/* In the file. The slots follow. */
struct slab_label {
	u32 kind;
	u32 slot_size;
};

struct slot {
	struct slab *slab; /* NULL while it is free */
	union {
		struct slot *next_free;
		u64 ino; /* the start of the entry */
	};
};

struct slab {
	struct list_head link; /* in @roomy or @holes, or in neither if full */
	struct slab *next; /* of all */
	off_t offset;
	struct slab_label *label; /* the mapping; NULL for a hole */
	u32 fresh; /* where the slots begin that were never used */
	u32 nr_used;
	struct slot *free;
};

struct ledger {
	int fd;
	struct ledger_head *head;

	pthread_mutex_t lock;
	off_t size;
	struct slab *slabs;
	struct list_head roomy[LEDGER_KINDS];
	struct list_head holes;
};

static_assert(sizeof(struct ledger_head) == 328,
	      "this needs a new LEDGER_VERSION");

static void *map(struct ledger *ledger, off_t offset)
{
	void *memory;

	if (offset == ledger->size) {
		if (ftruncate(ledger->fd, offset + SLAB_SIZE))
			return NULL;
		ledger->size += SLAB_SIZE;
	}
	memory = mmap(NULL, SLAB_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED,
		      ledger->fd, offset);
	return memory == MAP_FAILED ? NULL : memory;
}

struct ledger *ledger_create(void)
{
	struct ledger *ledger = calloc(1, sizeof(*ledger));
	int error;

	if (!ledger)
		return NULL;
	pthread_mutex_init(&ledger->lock, NULL);
	INIT_LIST_HEAD(&ledger->holes);
	for (u32 kind = 0; kind < LEDGER_KINDS; kind++)
		INIT_LIST_HEAD(&ledger->roomy[kind]);
	ledger->fd = memfd_create("riofs-ledger", MFD_CLOEXEC);
	if (ledger->fd >= 0)
		ledger->head = map(ledger, 0);
	if (ledger->head)
		return ledger;
	error = errno;
	ledger_destroy(ledger);
	errno = error;
	return NULL;
}

void ledger_destroy(struct ledger *ledger)
{
	while (ledger->slabs) {
		struct slab *slab = ledger->slabs;

		ledger->slabs = slab->next;
		if (slab->label)
			munmap(slab->label, SLAB_SIZE);
		free(slab);
	}
	if (ledger->head)
		munmap(ledger->head, SLAB_SIZE);
	if (ledger->fd >= 0)
		close(ledger->fd);
	free(ledger);
}

struct ledger_head *ledger_head(struct ledger *ledger)
{
	return ledger->head;
}

int ledger_fd(const struct ledger *ledger)
{
	return ledger->fd;
}

void ledger_note_root(struct ledger *ledger, const struct stat *st)
{
	struct fuse_attr root = {
		.ino = st->st_ino,
		.size = st->st_size,
		.blocks = st->st_blocks,
		.atime = st->st_atim.tv_sec,
		.mtime = st->st_mtim.tv_sec,
		.ctime = st->st_ctim.tv_sec,
		.atimensec = st->st_atim.tv_nsec,
		.mtimensec = st->st_mtim.tv_nsec,
		.ctimensec = st->st_ctim.tv_nsec,
		.mode = st->st_mode,
		.nlink = st->st_nlink,
		.uid = st->st_uid,
		.gid = st->st_gid,
		.blksize = st->st_blksize,
	};

	pthread_mutex_lock(&ledger->lock);
	ledger->head->root = root;
	pthread_mutex_unlock(&ledger->lock);
}

void ledger_note_usage(struct ledger *ledger, const struct statvfs *st)
{
	struct fuse_kstatfs usage = {
		.blocks = st->f_blocks,
		.bfree = st->f_bfree,
		.bavail = st->f_bavail,
		.bsize = st->f_bsize,
		.namelen = st->f_namemax,
		.frsize = st->f_frsize,
	};

	pthread_mutex_lock(&ledger->lock);
	ledger->head->usage = usage;
	pthread_mutex_unlock(&ledger->lock);
}

static struct slab *find_hole(struct ledger *ledger)
{
	struct slab *slab = list_first_entry_or_null(&ledger->holes,
						     struct slab, link);

	if (slab)
		return slab;
	slab = calloc(1, sizeof(*slab));
	if (!slab)
		return NULL;
	slab->offset = ledger->size;
	slab->next = ledger->slabs;
	ledger->slabs = slab;
	list_add(&slab->link, &ledger->holes);
	return slab;
}

static struct slab *add_slab(struct ledger *ledger, enum ledger_kind kind,
			     u32 size)
{
	struct slab *slab = find_hole(ledger);

	if (slab)
		slab->label = map(ledger, slab->offset);
	if (!slab || !slab->label)
		return NULL;
	slab->label->slot_size = offsetof(struct slot, ino) +
				 DIV_ROUND_UP(size, sizeof(u64)) * sizeof(u64);
	atomic_signal_fence(memory_order_release);
	slab->label->kind = kind;
	slab->fresh = sizeof(*slab->label);
	slab->free = NULL;
	list_move_tail(&slab->link, &ledger->roomy[kind]);
	return slab;
}

static struct slot *take_slot(struct slab *slab)
{
	u32 size = slab->label->slot_size;
	struct slot *slot = slab->free;

	if (slot) {
		slab->free = slot->next_free;
		memset(slot, 0, size);
	} else {
		slot = (void *)slab->label + slab->fresh;
		slab->fresh += size;
	}
	slab->nr_used++;
	if (!slab->free && slab->fresh + size > SLAB_SIZE)
		list_del_init(&slab->link);
	atomic_signal_fence(memory_order_release);
	slot->slab = slab;
	return slot;
}

void *ledger_alloc(struct ledger *ledger, enum ledger_kind kind, u32 size)
{
	struct slot *slot = NULL;
	struct slab *slab;

	pthread_mutex_lock(&ledger->lock);
	slab = list_first_entry_or_null(&ledger->roomy[kind], struct slab, link) ?:
		       add_slab(ledger, kind, size);
	if (slab)
		slot = take_slot(slab);
	pthread_mutex_unlock(&ledger->lock);
	return slot ? &slot->ino : NULL;
}

/* The last slab with room stays, or one entry could make and drop it for ever. */
static void drop_if_spare(struct ledger *ledger, struct slab *slab)
{
	struct list_head *roomy = &ledger->roomy[slab->label->kind];

	if (slab->nr_used || roomy->next == roomy->prev ||
	    madvise(slab->label, SLAB_SIZE, MADV_REMOVE))
		return;
	munmap(slab->label, SLAB_SIZE);
	slab->label = NULL;
	list_move_tail(&slab->link, &ledger->holes);
}

void ledger_free(struct ledger *ledger, void *entry)
{
	struct slot *slot = container_of(entry, struct slot, ino);
	struct slab *slab = slot->slab;

	pthread_mutex_lock(&ledger->lock);
	slot->slab = NULL;
	atomic_signal_fence(memory_order_release);
	slot->next_free = slab->free;
	slab->free = slot;
	slab->nr_used--;
	if (list_empty(&slab->link))
		list_add_tail(&slab->link, &ledger->roomy[slab->label->kind]);
	drop_if_spare(ledger, slab);
	pthread_mutex_unlock(&ledger->lock);
}

int ledger_read_head(int fd, struct ledger_head *head)
{
	return pread(fd, head, sizeof(*head), 0) == sizeof(*head) ? 0 : -EIO;
}

static int read_slab(const struct slab_label *label, u32 size,
		     int (*visit)(void *arg, const void *entry), void *arg)
{
	size_t step = label->slot_size;
	int ret = 0;

	if (step < offsetof(struct slot, ino) + size || step % sizeof(u64))
		return -EUCLEAN;
	for (size_t at = sizeof(*label); !ret && at + step <= SLAB_SIZE;
	     at += step) {
		const struct slot *slot = (const void *)label + at;

		if (slot->slab && slot->ino)
			ret = visit(arg, &slot->ino);
	}
	return ret;
}

int ledger_read(int fd, enum ledger_kind kind, u32 size,
		int (*visit)(void *arg, const void *entry), void *arg)
{
	struct slab_label *label = malloc(SLAB_SIZE);
	int ret = label ? 0 : -ENOMEM;

	for (off_t offset = SLAB_SIZE; !ret; offset += SLAB_SIZE) {
		ssize_t len = pread(fd, label, SLAB_SIZE, offset);

		if (!len)
			break;
		if (len != SLAB_SIZE)
			ret = -EIO;
		else if (label->kind == kind)
			ret = read_slab(label, size, visit, arg);
	}
	free(label);
	return ret;
}
