// SPDX-License-Identifier: GPL-2.0
/* Mappings, which outlive their descriptors, their names and their bytes. */
#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>

#include "tests/differ/ops.h"

static sigjmp_buf on_bus_error;

static void catch_bus_error(int signal)
{
	siglongjmp(on_bus_error, 1);
}

void map_init(void)
{
	struct sigaction action = { .sa_handler = catch_bus_error };

	must(!sigaction(SIGBUS, &action, NULL), "sigaction");
}

static bool try_copy(char *to, const char *from, size_t len)
{
	if (sigsetjmp(on_bus_error, 1))
		return false;
	memcpy(to, from, len);
	return true;
}

/* Page by page, up to the first SIGBUS. */
static size_t copy_pages(char *to, const char *from, size_t len, off_t pos)
{
	size_t done, piece;

	for (done = 0; done < len; done += piece) {
		piece = least(len - done, PAGE - (pos + done) % PAGE);
		if (!try_copy(to + done, from + done, piece))
			break;
	}
	observe("bytes before SIGBUS", done);
	return done;
}

static size_t draw_part(const struct mapping *mapping, off_t file_size,
			off_t *pos)
{
	long in_file = least(file_size - mapping->offset, mapping->len);
	long skip = draw(in_file > 0 && !one_in(8) ? (size_t)in_file :
						     mapping->len);
	size_t len;

	if (one_in(2))
		skip -= skip % PAGE;
	len = least(draw_length(), mapping->len - skip);
	*pos = mapping->offset + skip;
	describe(" %ld+%zu", *pos, len);
	return len;
}

static void load(const struct mapping *mapping, off_t file_size)
{
	off_t pos;
	size_t len = draw_part(mapping, file_size, &pos);
	char *buffer = draw_buffer(len);

	len = copy_pages(buffer, mapping->start + (pos - mapping->offset), len,
			 pos);
	observe_bytes("data", buffer, len, pos);
}

static void store(const struct mapping *mapping, off_t file_size)
{
	off_t last_page_end = (file_size + PAGE - 1) / PAGE * PAGE;
	off_t pos;
	size_t len = draw_part(mapping, file_size, &pos);

	if (pos < last_page_end && exempt(EXEMPT_STORE_PAST_END))
		len = least(len, most(file_size - pos, 0));
	copy_pages(mapping->start + (pos - mapping->offset), draw_bytes(), len,
		   pos);
}

static bool map(struct mapping *mapping, const struct target *file,
		bool writable, int flags)
{
	off_t pos = draw_offset(file->st.st_size);
	void *start;

	mapping->offset = one_in(3) ? 0 : most(pos - pos % PAGE - PAGE, 0);
	mapping->len = IO_MAX / (1 + draw(8));
	mapping->writable = writable;
	describe(" %s at %ld+%zu", writable ? "rw" : "r", mapping->offset,
		 mapping->len);
	start = mmap(NULL, mapping->len,
		     PROT_READ | (writable ? PROT_WRITE : 0), flags,
		     fd_of(file), mapping->offset);
	if (!observe_call("mmap", start == MAP_FAILED ? -1 : 0))
		return false;
	mapping->start = start;
	return true;
}

static void do_mmap(const struct target *on)
{
	int slot = draw(MAPPINGS);
	struct mapping *mapping = &side->mappings[slot];

	describe(" as map%d", slot);
	observe_call("munmap", side_unmap(slot));
	if (!map(mapping, on, !one_in(5), MAP_SHARED))
		return;
	side->was_mapped[on->slot] = true;
	if (!on_reference())
		return;
	mapping->inode_fd = openat(proc_fd, proc_path_of(fd_of(on)), O_PATH);
	must(mapping->inode_fd >= 0, "O_PATH");
}

static void do_munmap(const struct target *on)
{
	observe_call("munmap", side_unmap(on->slot));
}

static void do_load(const struct target *on)
{
	load(&side->mappings[on->slot], on->st.st_size);
}

static void do_store(const struct target *on)
{
	const struct mapping *mapping = &side->mappings[on->slot];

	if (!mapping->writable) {
		do_load(on);
		return;
	}
	if (exempt(EXEMPT_MAPPED_TIMES))
		inspect_unsettle_times(on->st.st_ino);
	store(mapping, on->st.st_size);
}

static void do_msync(const struct target *on)
{
	static const int choices[] = { MS_SYNC, MS_ASYNC,
				       MS_SYNC | MS_INVALIDATE };
	const struct mapping *mapping = &side->mappings[on->slot];

	observe_call("msync",
		     msync(mapping->start, mapping->len, DRAW_FROM(choices)));
}

/* After msync the times must have moved. */
static void do_store_synced(const struct target *on)
{
	struct mapping mapping;

	if (!map(&mapping, on, true, MAP_SHARED))
		return;
	store(&mapping, on->st.st_size);
	observe_call("msync", msync(mapping.start, mapping.len, MS_SYNC));
	munmap(mapping.start, mapping.len);
}

static void do_map_private(const struct target *on)
{
	struct mapping mapping;

	if (!map(&mapping, on, true, MAP_PRIVATE))
		return;
	store(&mapping, on->st.st_size);
	load(&mapping, on->st.st_size);
	munmap(mapping.start, mapping.len);
}

struct op map_ops[] = {
	{ "mmap", "map", 15, do_mmap, .wants = { READER } },
	{ "munmap", "map", 3, do_munmap, .wants = { MAPPING } },
	{ "load", "map", 40, do_load, .wants = { MAPPING } },
	{ "store", "map", 40, do_store, .wants = { MAPPING } },
	{ "msync", "map", 5, do_msync, .wants = { MAPPING } },
	{ "store_synced", "map", 5, do_store_synced, .wants = { WRITER } },
	{ "map_private", "map", 6, do_map_private, .wants = { READER } },
	{}
};
