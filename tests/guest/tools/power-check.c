// SPDX-License-Identifier: GPL-2.0
/*
 * power-check DIR SEED STEPS DONE: judges DIR after a power cut that came when
 * DONE steps of the plan had returned, and the next may have begun.
 *
 * - The names are as some step left them, from the last sync on.
 * - Each byte, and each size, is what its last promise or a later step made it.
 *   Syncs promise, and so do shrinking, for what it removes, and punching, for
 *   its whole blocks.
 * - A file that grows gains only zeros.
 *
 * It grows and then removes every file.
 */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/guest/tools/power-plan.h"

/* For each byte of a file, steps; step 0 made it zero. */
struct history {
	u16 latest[FILE_BYTES_MAX];
	u16 promised[FILE_BYTES_MAX];
	u32 size_min, size_max;
};

static struct plan plan;
static u32 done, begun;

static void print_steps_of(u32 file)
{
	for (u32 i = 1; i <= begun; i++)
		if (plan.steps[i].file == file)
			step_print(&plan, i);
}

static void keep_promise(struct history *history, const struct step *step)
{
	u32 pos = step->pos, len = step->len;

	if (step->action == FSYNC || step->action == FDATASYNC) {
		len = FILE_BYTES_MAX;
		history->size_min = step->size;
		history->size_max = step->size;
	} else if (step->action == TRUNCATE && len) {
		history->size_max = step->size;
	} else if (step_writes(step) && step_syncs(step)) {
		history->size_min = max_t(u32, history->size_min, pos + len);
	} else if (step->action == PUNCH) {
		u32 end = (pos + len) / PAGE * PAGE;

		pos = DIV_ROUND_UP(pos, PAGE) * PAGE;
		len = pos < end ? end - pos : 0;
	} else {
		return;
	}
	memcpy(history->promised + pos, history->latest + pos,
	       len * sizeof(*history->latest));
}

static void trace_file(struct history *history, u32 file)
{
	memset(history, 0, sizeof(*history));
	for (u32 i = 1; i <= begun; i++) {
		const struct step *step = &plan.steps[i];

		if (step->file != file)
			continue;
		for (u32 pos = step->pos; pos < step->pos + step->len; pos++)
			history->latest[pos] = i;
		history->size_min = min_t(u32, history->size_min, step->size);
		history->size_max = max_t(u32, history->size_max, step->size);
		if (i <= done)
			keep_promise(history, step);
	}
}

static u8 byte_of(u32 number, u32 pos)
{
	return step_writes(&plan.steps[number]) ? step_byte(number, pos) : 0;
}

static bool is_allowed(const struct history *history, u32 file, u32 pos,
		       u8 byte)
{
	if (byte == byte_of(history->promised[pos], pos))
		return true;
	for (u32 i = history->latest[pos]; i > history->promised[pos]; i--) {
		const struct step *step = &plan.steps[i];

		if (step->file == file && pos - step->pos < step->len &&
		    byte == byte_of(i, pos))
			return true;
	}
	return false;
}

static void check_file(const char *path, u32 file, off_t size)
{
	static struct history history;
	static u8 bytes[FILE_BYTES_MAX];
	int fd = open(path, O_RDWR);

	trace_file(&history, file);
	if (size < history.size_min || size > history.size_max) {
		print_steps_of(file);
		errx(1, "%s has %ld bytes, not %u to %u", path, size,
		     history.size_min, history.size_max);
	}
	errno = 0;
	if (fd < 0 ||
	    (size < FILE_BYTES_MAX && ftruncate(fd, FILE_BYTES_MAX)) ||
	    read(fd, bytes, sizeof(bytes)) != sizeof(bytes) || close(fd))
		err(1, "growing and reading %s", path);

	for (u32 pos = 0; pos < FILE_BYTES_MAX; pos++) {
		if (pos < size ? is_allowed(&history, file, pos, bytes[pos]) :
				 !bytes[pos])
			continue;
		print_steps_of(file);
		errx(1,
		     "%s, grown from %ld bytes, has %u at %u; step %u was promised there, and %u is the latest",
		     path, size, bytes[pos], pos, history.promised[pos],
		     history.latest[pos]);
	}
}

static void check_names(const u16 *names)
{
	u32 i;

	for (i = begun;; i--) {
		const struct step *step = &plan.steps[i];

		if (!memcmp(step->names, names, sizeof(step->names)))
			return;
		if (!i || (i <= done && step_syncs_names(step)))
			break;
	}
	for (u32 name = 0; name < NR_NAMES; name++)
		warnx("%s is file %u, and was %u", name_path(name), names[name],
		      plan.steps[i].names[name]);
	errx(1, "no step from %u to %u left these names", i, begun);
}

static void check_links(const u16 *names, u32 name, nlink_t nr_links)
{
	u32 nr_names = 0;

	for (u32 other = 0; other < NR_NAMES; other++)
		nr_names += names[other] == names[name];
	if (nr_names != nr_links)
		errx(1, "%s has %lu links, and %u names", name_path(name),
		     nr_links, nr_names);
}

int main(int argc, char **argv)
{
	bool checked[FILES_MAX + 1] = {};
	struct stat found[NR_NAMES];
	u16 names[NR_NAMES] = {};

	if (argc != 5)
		errx(2, "usage: power-check DIR SEED STEPS DONE");
	plan_create(&plan, argv[2], argv[3]);
	done = min_t(u32, atoi(argv[4]), plan.nr_steps);
	begun = min_t(u32, done + 1, plan.nr_steps);
	if (chdir(argv[1]))
		err(1, "%s", argv[1]);

	for (u32 i = 0; i < NR_NAMES; i++) {
		if (!stat(name_path(i), &found[i]))
			names[i] = found[i].st_mode & FILES_MAX;
		else if (errno != ENOENT)
			err(1, "%s", name_path(i));
	}
	check_names(names);
	for (u32 i = 0; i < NR_NAMES; i++) {
		if (!names[i])
			continue;
		check_links(names, i, found[i].st_nlink);
		if (!checked[names[i]])
			check_file(name_path(i), names[i], found[i].st_size);
		checked[names[i]] = true;
		if (unlink(name_path(i)))
			err(1, "removing %s", name_path(i));
	}
	for (u32 i = 0; i < NR_DIRS; i++)
		if (rmdir(dir_path(i)))
			err(1, "removing %s", dir_path(i));
	return 0;
}
