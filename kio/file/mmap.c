// SPDX-License-Identifier: GPL-2.0
/* Mappings of a file. Only single pages become writable; split.c says why. */
#include <linux/backing-dev.h>
#include <linux/mm.h>
#include <linux/pagemap.h>

#include "kio/file/inode.h"

/* An append must be able to clean the last page and drop it. */
static vm_fault_t kio_dirty_single_page(struct vm_fault *vmf)
{
	struct address_space *mapping = vmf->vma->vm_file->f_mapping;
	vm_fault_t ret;

	filemap_invalidate_lock_shared(mapping);
	ret = filemap_page_mkwrite(vmf);
	filemap_invalidate_unlock_shared(mapping);
	return ret;
}

static vm_fault_t kio_page_mkwrite(struct vm_fault *vmf)
{
	struct inode *inode = file_inode(vmf->vma->vm_file);
	struct folio *folio = page_folio(vmf->page);
	loff_t start = folio_pos(folio);
	size_t size = folio_size(folio);
	bool locked;

	if (size == PAGE_SIZE)
		return kio_dirty_single_page(vmf);

	/* An error waits in the mapping. */
	filemap_fdatawrite_range(inode->i_mapping, start, start + size - 1);

	/* A fault must not wait for i_rwsem; without it, we read again. */
	locked = inode_trylock_shared(inode);
	kio_folio_split(inode, folio,
			locked && !atomic_read(&inode->i_dio_count));
	if (locked)
		inode_unlock_shared(inode);
	return VM_FAULT_NOPAGE;
}

static const struct vm_operations_struct kio_vm_ops = {
	.fault = filemap_fault,
	.map_pages = filemap_map_pages,
	.page_mkwrite = kio_page_mkwrite,
};

int kio_file_mmap(struct file *file, struct vm_area_struct *vma)
{
	/* Every miss reads a whole window, so undo kio_cache_read_wide(). */
	file->f_ra.ra_pages = inode_to_bdi(file_inode(file))->ra_pages;
	vma->vm_ops = &kio_vm_ops;
	return 0;
}
