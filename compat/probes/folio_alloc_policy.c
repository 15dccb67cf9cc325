// SPDX-License-Identifier: GPL-2.0
#include <linux/pagemap.h>

static inline struct folio *probe(void)
{
	return filemap_alloc_folio(GFP_KERNEL, 0, NULL);
}
