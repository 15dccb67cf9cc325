// SPDX-License-Identifier: GPL-2.0
#include "user/meta/reserve.h"

#include <sys/stat.h>

#include "user/util/file.h"

#define PAGES_MIN 32
#define PAGES_MAX 1024

/* Enough for an intent and its bookkeeping, and too little for an inode. */
#define SMALL_GROWTH 128

/* A commit copies at worst every page, and the copies of three can be in use. */
static u64 full_size(const struct reserve *reserve, u64 used)
{
	return min_t(u64, 4 * used + PAGES_MIN * reserve->page_size,
		     PAGES_MAX * reserve->page_size);
}

static int measure(struct reserve *reserve)
{
	struct stat st;

	if (fstat(reserve->fd, &st))
		return -errno;
	reserve->file_size = st.st_size;
	return 0;
}

/*
 * Written, and not only allocated: a flush of pages that the file system has on
 * its disk already needs no commit of its journal.
 */
int reserve_fill(struct reserve *reserve, u64 used)
{
	u64 size = full_size(reserve, used), least = used + size;
	u64 end = (least + size / 4) / reserve->page_size * reserve->page_size;
	int ret;

	if (reserve->file_size >= least)
		return 0;
	ret = measure(reserve);
	if (ret || reserve->file_size >= least)
		return ret;
	ret = file_write_zeros(reserve->fd, reserve->file_size,
			       end - reserve->file_size);
	return measure(reserve) ?: reserve->file_size >= least ? 0 : ret;
}

/* A truncation grows a little, like much else. So that gets only one half. */
bool reserve_admits(const struct reserve *reserve, u64 used, s64 growth)
{
	if (growth > SMALL_GROWTH)
		return false;
	return growth <= 0 ||
	       reserve->file_size >= used + full_size(reserve, used) / 2;
}
