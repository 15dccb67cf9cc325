/* SPDX-License-Identifier: GPL-2.0 */
/*
 * All that differs between kernels. RIOFS_HAVE_NAME is defined if probes/name.c
 * compiles; a version number would not tell, since distributions backport.
 *
 * This comes before the first line of every source file. So it has only macros
 * and includes nothing, which leaves pr_fmt() and the like to each file.
 */
#ifndef COMPAT_COMPAT_H
#define COMPAT_COMPAT_H

#ifndef __counted_by
#define __counted_by(...)
#endif

#ifdef RIOFS_HAVE_QUOTED_NAMESPACES
#define RIOFS_RIO "RIOFS_RIO"
#endif

/* MAX_ORDER itself has meant both this and one more. */
#ifndef RIOFS_HAVE_MAX_PAGE_ORDER
#define MAX_PAGE_ORDER ilog2(MAX_ORDER_NR_PAGES)
#endif

#ifndef RIOFS_HAVE_BVEC_PHYS
#define bvec_phys(bvec)                                                   \
	({                                                                \
		const struct bio_vec *__vec = (bvec);                     \
		PFN_PHYS(page_to_pfn(__vec->bv_page)) + __vec->bv_offset; \
	})
#endif

#ifndef RIOFS_HAVE_HRTIMER_SETUP
#define hrtimer_setup(timer, callback, clock, mode) \
	do {                                        \
		struct hrtimer *__timer = (timer);  \
		hrtimer_init(__timer, clock, mode); \
		__timer->function = (callback);     \
	} while (0)
#endif

#ifndef RIOFS_HAVE_INODE_STATE_READ
#define inode_state_read_once(inode) READ_ONCE((inode)->i_state)
#endif

#ifdef RIOFS_HAVE_FOLIO_ALLOC_POLICY
#define compat_filemap_alloc_folio(gfp, order) \
	filemap_alloc_folio(gfp, order, NULL)
#else
#define compat_filemap_alloc_folio(gfp, order) filemap_alloc_folio(gfp, order)
#endif

/* What the first argument of write_begin() and write_end() points to. */
#ifdef RIOFS_HAVE_WRITE_BEGIN_KIOCB
#define compat_writer const struct kiocb
#else
#define compat_writer struct file
#endif

#endif
