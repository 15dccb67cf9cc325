// SPDX-License-Identifier: GPL-2.0
/*
 * fileops PATH STEP...: system calls on one descriptor, in order. A shell cannot
 * do this: each of its redirections closes a copy, which commits the file.
 *
 *   open[:FLAGS]        O_RDWR|O_CREAT, and a(ppend), d(irect), s(ync)
 *   append, no-append   set and clear O_APPEND
 *   write:POS:LEN:BYTE  read:POS:LEN:BYTE checks what is there
 *   map:LEN             shared; store:POS:LEN:BYTE writes through it
 *   load:POS:LEN:BYTE   checks what the mapping has
 *   tail:POS            checks that a read there finds the end
 *   flock               an exclusive one
 *   truncate:SIZE       size:SIZE checks fstat
 *   mtime:SECONDS       sets it
 *   rename:NEW          with RENAME_NOREPLACE
 *   fsync, close, unmap
 *   close-copy          closes a duplicate; a failure is only printed
 *   stop                waits for SIGCONT
 */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

struct step {
	const char *text;
	const char *argument;
	long number; /* the first: a position, a size or a time */
	long len;
	long byte;
};

static const char *path;
static int fd = -1;
static char *mapping;
static size_t mapping_len;

static bool is(const struct step *step, const char *name)
{
	return strcspn(step->text, ":") == strlen(name) &&
	       !strncmp(step->text, name, strlen(name));
}

static int do_open(const char *letters)
{
	int flags = O_RDWR | O_CREAT;

	flags |= strchr(letters, 'a') ? O_APPEND : 0;
	flags |= strchr(letters, 'd') ? O_DIRECT : 0;
	flags |= strchr(letters, 's') ? O_SYNC : 0;
	fd = open(path, flags, 0644);
	return fd;
}

static int transfer(const struct step *step, bool writes)
{
	char *buf = valloc(step->len);
	ssize_t done;

	if (!buf)
		return -1;
	memset(buf, writes ? step->byte : ~step->byte, step->len);
	done = writes ? pwrite(fd, buf, step->len, step->number) :
			pread(fd, buf, step->len, step->number);
	if (done >= 0 && done != step->len)
		errx(1, "%s: only %zd bytes", step->text, done);
	for (ssize_t i = 0; i < done; i++)
		if (buf[i] != (char)step->byte)
			errx(1, "%s: byte %zd is %d", step->text, i, buf[i]);
	free(buf);
	return done < 0 ? -1 : 0;
}

static int check_size(const struct step *step)
{
	struct stat st;

	if (fstat(fd, &st))
		return -1;
	if (st.st_size != step->number)
		errx(1, "%s: it is %ld", step->text, st.st_size);
	return 0;
}

static int do_map(size_t len)
{
	mapping = mmap(NULL, len, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	mapping_len = len;
	return mapping == MAP_FAILED ? -1 : 0;
}

static int check_mapping(const struct step *step)
{
	for (long i = step->number; i < step->number + step->len; i++)
		if (mapping[i] != (char)step->byte)
			errx(1, "%s: byte %ld is %d", step->text, i,
			     mapping[i]);
	return 0;
}

static int check_tail(const struct step *step)
{
	char byte;
	ssize_t done = pread(fd, &byte, 1, step->number);

	if (done > 0)
		errx(1, "%s: the file goes on", step->text);
	return done;
}

static int set_mtime(time_t seconds)
{
	struct timespec times[] = { { .tv_nsec = UTIME_OMIT }, { seconds, 0 } };

	return futimens(fd, times);
}

static int close_copy(void)
{
	if (close(dup(fd)))
		warn("close-copy");
	return 0;
}

static int run(const struct step *step)
{
	if (is(step, "open"))
		return do_open(step->argument);
	if (is(step, "append"))
		return fcntl(fd, F_SETFL, fcntl(fd, F_GETFL) | O_APPEND);
	if (is(step, "no-append"))
		return fcntl(fd, F_SETFL, fcntl(fd, F_GETFL) & ~O_APPEND);
	if (is(step, "write") || is(step, "read"))
		return transfer(step, is(step, "write"));
	if (is(step, "map"))
		return do_map(step->number);
	if (is(step, "store"))
		return !memset(mapping + step->number, step->byte, step->len);
	if (is(step, "load"))
		return check_mapping(step);
	if (is(step, "tail"))
		return check_tail(step);
	if (is(step, "flock"))
		return flock(fd, LOCK_EX);
	if (is(step, "unmap"))
		return munmap(mapping, mapping_len);
	if (is(step, "truncate"))
		return ftruncate(fd, step->number);
	if (is(step, "size"))
		return check_size(step);
	if (is(step, "mtime"))
		return set_mtime(step->number);
	if (is(step, "rename"))
		return renameat2(AT_FDCWD, path, AT_FDCWD, step->argument,
				 RENAME_NOREPLACE);
	if (is(step, "fsync"))
		return fsync(fd);
	if (is(step, "close"))
		return close(fd);
	if (is(step, "close-copy"))
		return close_copy();
	if (is(step, "stop"))
		return raise(SIGSTOP);
	errx(2, "%s: no such step", step->text);
}

static long next_number(const char **text)
{
	char *end;
	long number = strtol(*text, &end, 0);

	*text = end + (*end == ':');
	return number;
}

int main(int argc, char **argv)
{
	if (argc < 3)
		errx(2, "usage: fileops PATH STEP...");
	path = argv[1];
	for (int i = 2; i < argc; i++) {
		const char *colon = strchr(argv[i], ':');
		const char *rest = colon ? colon + 1 : "";
		struct step step = { .text = argv[i], .argument = rest };

		step.number = next_number(&rest);
		step.len = next_number(&rest);
		step.byte = next_number(&rest);
		if (run(&step) < 0)
			err(1, "%s", step.text);
	}
	return 0;
}
