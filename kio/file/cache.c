// SPDX-License-Identifier: GPL-2.0
/*
 * The page cache: readahead, buffered writes and writeback.
 *
 * Runs of folios are gathered into one I/O each, with one vector per folio. A
 * folio stays locked, or under writeback, until its I/O ends; that also keeps
 * the inode. The last one of a file is sent only as far as the file reaches.
 */
#include <linux/migrate.h>
#include <linux/pagemap.h>
#include <linux/writeback.h>

#include "kio/file/inode.h"

/* No folio may cross the end of a chunk. */
static_assert(PAGE_SHIFT <= LAYOUT_CHUNK_SHIFT_MIN);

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

	if (!io || kio_io_full(io) || io->pos + io->len != folio_pos(folio)) {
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

static int kio_write_begin(struct file *file, struct address_space *mapping,
			   loff_t pos, unsigned int len, struct folio **foliop,
			   void **fsdata)
{
	pgoff_t index = pos >> PAGE_SHIFT;
	struct folio *folio;

	for (;;) {
		folio = __filemap_get_folio(mapping, index, FGP_WRITEBEGIN,
					    mapping_gfp_mask(mapping));
		if (IS_ERR(folio))
			return PTR_ERR(folio);
		if (folio_test_uptodate(folio) ||
		    !kio_write_is_partial(folio, pos, len))
			break;

		folio_unlock(folio);
		folio_put(folio);
		if (fatal_signal_pending(current))
			return -EINTR;
		folio = read_mapping_folio(mapping, index, file);
		if (IS_ERR(folio))
			return PTR_ERR(folio);
		folio_put(folio);
	}
	*foliop = folio;
	return 0;
}

static int kio_write_end(struct file *file, struct address_space *mapping,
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

const struct address_space_operations kio_aops = {
	.read_folio = kio_read_folio,
	.readahead = kio_readahead,
	.write_begin = kio_write_begin,
	.write_end = kio_write_end,
	.writepages = kio_writepages,
	.dirty_folio = filemap_dirty_folio,
	.migrate_folio = filemap_migrate_folio,
	.error_remove_folio = generic_error_remove_folio,
};
