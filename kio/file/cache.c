// SPDX-License-Identifier: GPL-2.0
/*
 * The page cache: readahead, buffered writes and writeback.
 *
 * Runs of folios are gathered into one I/O each, with one vector per folio. A
 * folio stays locked, or under writeback, until its I/O ends; that also keeps
 * the inode. The last one of a file is sent only as far as the file reaches.
 * split.c says when a folio may be large.
 */
#include <linux/migrate.h>
#include <linux/pagemap.h>
#include <linux/sizes.h>
#include <linux/writeback.h>

#include "kio/file/inode.h"

/* A reader has up to two such windows in flight. */
#define KIO_READAHEAD_MAX SZ_64M

static_assert(PAGE_SHIFT <= LAYOUT_CHUNK_SHIFT_MIN);

/* Folios are aligned to their size, so one of this size fits a single I/O. */
static u32 kio_folio_size_max(const struct layout *layout)
{
	return min(1U << layout->chunk_shift, RPC_IO_MAX);
}

/* How much of @folio lies within the file. The rest is zeroed. */
static size_t kio_folio_clip(struct folio *folio)
{
	loff_t left = i_size_read(folio->mapping->host) - folio_pos(folio);
	size_t len = clamp_t(loff_t, left, 0, folio_size(folio));

	if (len < folio_size(folio))
		folio_zero_segment(folio, len, folio_size(folio));
	return len;
}

static void kio_run_submit(struct kio_io **run)
{
	if (*run)
		kio_io_submit(*run, NULL);
	*run = NULL;
}

/* Add to the run if @folio continues it; otherwise send the run off. */
static bool kio_run_extend(struct kio_io **run, struct folio *folio, size_t len)
{
	struct kio_io *io = *run;

	if (!io || kio_io_full(io) || len > io->max_len - io->len ||
	    io->pos + io->len != folio_pos(folio)) {
		kio_run_submit(run);
		return false;
	}
	kio_io_add(io, &folio->page, len, 0);
	return true;
}

static struct kio_io *kio_run_start(struct folio *folio, size_t len,
				    enum rpc_type type, kio_io_fn end)
{
	struct inode *inode = folio->mapping->host;
	struct kio_io *io;

	io = kio_io_alloc(&KIO_I(inode)->object, type, folio_pos(folio), end,
			  GFP_NOFS);
	io->priv = inode;
	kio_io_add(io, &folio->page, len, 0);
	return io;
}

static void kio_cache_read_end(struct kio_io *io)
{
	for (u32 i = 0; i < io->nr_vecs; i++)
		folio_end_read(page_folio(io->vec[i].bv_page), !io->err);
	kio_io_free(io);
}

static void kio_cache_read(struct kio_io **run, struct folio *folio)
{
	size_t len = kio_folio_clip(folio);

	if (!len)
		folio_end_read(folio, true);
	else if (!kio_run_extend(run, folio, len))
		*run = kio_run_start(folio, len, RPC_READ, kio_cache_read_end);
}

static int kio_read_folio(struct file *file, struct folio *folio)
{
	struct kio_io *run = NULL;

	/* Only a failure, as of its readahead, leaves a large folio unread. */
	if (folio_test_large(folio)) {
		kio_folio_split_unread(folio);
		return AOP_TRUNCATED_PAGE;
	}
	kio_cache_read(&run, folio);
	kio_run_submit(&run);
	return 0;
}

static void kio_readahead(struct readahead_control *rac)
{
	struct kio_io *run = NULL;
	struct folio *folio;

	while ((folio = readahead_folio(rac)))
		kio_cache_read(&run, folio);
	kio_run_submit(&run);
}

/* Not at open, after which the VFS sets the window to that of the bdi. */
void kio_cache_read_wide(struct file *file)
{
	struct inode *inode = file_inode(file);
	const struct layout *layout = &KIO_I(inode)->object.layout;
	u64 window = (u64)(layout->nr_stripes - 1) << layout->chunk_shift;
	unsigned int pages;

	window += kio_folio_size_max(layout);
	pages = min_t(u64, window, KIO_READAHEAD_MAX) >> PAGE_SHIFT;
	if (file->f_ra.ra_pages && file->f_ra.ra_pages < pages)
		file->f_ra.ra_pages = pages;
}

static void kio_cache_write_end(struct kio_io *io)
{
	struct inode *inode = io->priv;

	mapping_set_error(inode->i_mapping, io->err);
	up(&KIO_SB(inode->i_sb)->writeback_slots);
	for (u32 i = 0; i < io->nr_vecs; i++)
		folio_end_writeback(page_folio(io->vec[i].bv_page));
	kio_io_free(io);
}

static int kio_writepages(struct address_space *mapping,
			  struct writeback_control *wbc)
{
	struct kio_super *super = KIO_SB(mapping->host->i_sb);
	struct folio *folio = NULL;
	struct kio_io *run = NULL;
	int err = 0;

	while ((folio = writeback_iter(mapping, wbc, folio, &err))) {
		size_t len = kio_folio_clip(folio);

		folio_start_writeback(folio);
		folio_unlock(folio);
		if (!len) {
			folio_end_writeback(folio);
		} else if (!kio_run_extend(&run, folio, len)) {
			/* Every holder of a slot has a deadline. */
			down(&super->writeback_slots);
			run = kio_run_start(folio, len, RPC_WRITE,
					    kio_cache_write_end);
		}
	}
	kio_run_submit(&run);
	return err;
}

/* Whether a write leaves some of the file's bytes in @folio as they were. */
static bool kio_write_is_partial(struct folio *folio, loff_t pos, size_t len)
{
	loff_t start = folio_pos(folio);
	loff_t end = min_t(loff_t, start + folio_size(folio),
			   i_size_read(folio->mapping->host));

	return start < end && (pos > start || pos + len < end);
}

/* Whether a write would make pages dirty that it does not touch. */
static bool kio_write_needs_split(struct folio *folio, loff_t pos, size_t len)
{
	return folio_test_large(folio) && !folio_test_dirty(folio) &&
	       (pos > folio_pos(folio) || len < folio_size(folio));
}

static int kio_write_begin(compat_writer *writer, struct address_space *mapping,
			   loff_t pos, unsigned int len, struct folio **foliop,
			   void **fsdata)
{
	pgoff_t index = pos >> PAGE_SHIFT;
	fgf_t flags = FGP_WRITEBEGIN;
	struct folio *folio;
	bool split;

	/* A new folio is as large as the write can fill. */
	if (PAGE_ALIGNED(pos))
		flags |= fgf_set_order(len);

	for (;;) {
		folio = __filemap_get_folio(mapping, index, flags,
					    mapping_gfp_mask(mapping));
		if (IS_ERR(folio))
			return PTR_ERR(folio);
		split = kio_write_needs_split(folio, pos, len);
		if (!split && (folio_test_uptodate(folio) ||
			       !kio_write_is_partial(folio, pos, len)))
			break;

		folio_unlock(folio);
		if (split)
			kio_folio_split(mapping->host, folio, true);
		folio_put(folio);
		if (fatal_signal_pending(current))
			return -EINTR;
		if (split)
			continue;
		folio = read_mapping_folio(mapping, index, NULL);
		if (IS_ERR(folio))
			return PTR_ERR(folio);
		folio_put(folio);
	}
	*foliop = folio;
	return 0;
}

static int kio_write_end(compat_writer *writer, struct address_space *mapping,
			 loff_t pos, unsigned int len, unsigned int copied,
			 struct folio *folio, void *fsdata)
{
	size_t from = offset_in_folio(folio, pos);

	if (!folio_test_uptodate(folio)) {
		/* We did not read what a short copy left out: start over. */
		if (copied < len) {
			copied = 0;
		} else {
			folio_zero_segments(folio, 0, from, from + len,
					    folio_size(folio));
			folio_mark_uptodate(folio);
		}
	}
	if (copied) {
		if (pos + copied > i_size_read(mapping->host))
			kio_inode_extend(mapping->host, pos + copied);
		folio_mark_dirty(folio);
	}
	folio_unlock(folio);
	folio_put(folio);
	return copied;
}

static const struct address_space_operations kio_aops = {
	.read_folio = kio_read_folio,
	.readahead = kio_readahead,
	.write_begin = kio_write_begin,
	.write_end = kio_write_end,
	.writepages = kio_writepages,
	.dirty_folio = filemap_dirty_folio,
	.migrate_folio = filemap_migrate_folio,
	.error_remove_folio = generic_error_remove_folio,
};

void kio_cache_init(struct inode *inode)
{
	struct kio_object *object = &KIO_I(inode)->object;
	struct address_space *mapping = inode->i_mapping;
	u32 largest = kio_folio_size_max(&object->layout);

	mapping->a_ops = &kio_aops;
	mapping_set_folio_order_range(mapping, 0, get_order(largest));
	if (object->cluster->checksum)
		mapping_set_stable_writes(mapping);
}
