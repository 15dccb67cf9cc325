// SPDX-License-Identifier: GPL-2.0
/*
 * Replacing a large folio with single pages.
 *
 * A folio is dirty, and has failed, as a whole. Writing back more than was
 * written would undo what another mount wrote nearby, and one damaged block
 * would make its neighbours unreadable. So a large folio gets dirty only by a
 * write() that covers it, is never mapped writable, and is read only once.
 *
 * Modules cannot split a folio in place, so its data is copied.
 */
#include <linux/highmem.h>
#include <linux/pagemap.h>

#include "kio/file/inode.h"

/* Pages that are not @copied stay empty, and are read one by one on demand. */
static void kio_folio_replace(struct folio *large, bool copied)
{
	struct address_space *mapping = large->mapping;
	gfp_t gfp = mapping_gfp_constraint(mapping, ~__GFP_FS);
	pgoff_t end = DIV_ROUND_UP_ULL(i_size_read(mapping->host), PAGE_SIZE);
	pgoff_t first = large->index;

	end = min(end, folio_next_index(large));
	generic_error_remove_folio(mapping, large);
	for (pgoff_t index = first; index < end; index++) {
		struct folio *small = compat_filemap_alloc_folio(gfp, 0);

		if (!small)
			return;
		if (!filemap_add_folio(mapping, small, index, gfp)) {
			if (copied) {
				copy_highpage(&small->page,
					      folio_page(large, index - first));
				flush_dcache_folio(small);
			}
			folio_end_read(small, copied);
		}
		folio_put(small);
	}
}

void kio_folio_split_unread(struct folio *folio)
{
	kio_folio_replace(folio, false);
	folio_unlock(folio);
}

void kio_folio_split(struct inode *inode, struct folio *folio, bool keep_data)
{
	struct address_space *mapping = inode->i_mapping;

	folio_wait_writeback(folio);
	/* Nobody may read, change and evict a page before its copy is in. */
	filemap_invalidate_lock(mapping);
	folio_lock(folio);
	if (folio->mapping == mapping && !folio_test_dirty(folio) &&
	    !folio_test_writeback(folio))
		kio_folio_replace(folio,
				  keep_data && folio_test_uptodate(folio));
	folio_unlock(folio);
	filemap_invalidate_unlock(mapping);
}
