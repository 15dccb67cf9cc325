// SPDX-License-Identifier: GPL-2.0
#include <linux/pagemap.h>

const void *probe = mapping_set_folio_order_range;
