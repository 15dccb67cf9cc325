// SPDX-License-Identifier: GPL-2.0
/* What lies on disks: a chunk server's store, and the metadata. */
#include "tests/fuzz/disk.h"

const struct fuzz_part fuzz_parts[] = {
	{ "store", fuzz_store, seed_store },
	{ "meta", fuzz_meta, seed_meta },
	{},
};
