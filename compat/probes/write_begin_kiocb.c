// SPDX-License-Identifier: GPL-2.0
#include <linux/fs.h>

static inline int probe(const struct kiocb *iocb, struct address_space *mapping)
{
	return mapping->a_ops->write_begin(iocb, mapping, 0, 0, NULL, NULL);
}
