// SPDX-License-Identifier: GPL-2.0
/*
 * flood write|map|check FILE MIB: makes FILE as fast as its pages can be dirtied,
 * by write() or through one mapping, and syncs it at the end; or verifies it.
 * flood hog FILE MIB: takes that much memory, creates FILE, and waits.
 */
#include <err.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "proto/base.h"

#define PIECE (1UL << 20)
#define PIECE_WORDS (PIECE / sizeof(u64))

static u64 buffer[PIECE_WORDS];

static u64 word_at(u64 piece, u64 word)
{
	return (piece * PIECE_WORDS + word + 1) * 0x9e3779b97f4a7c15ULL;
}

static void fill(u64 *words, u64 piece)
{
	for (u64 i = 0; i < PIECE_WORDS; i++)
		words[i] = word_at(piece, i);
}

static int write_file(int fd, u64 nr_pieces)
{
	for (u64 piece = 0; piece < nr_pieces; piece++) {
		fill(buffer, piece);
		if (write(fd, buffer, PIECE) != PIECE)
			return -1;
	}
	return fsync(fd);
}

static int map_file(int fd, u64 nr_pieces)
{
	u64 len = nr_pieces * PIECE;
	u64 *words = mmap(NULL, len, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	if (words == MAP_FAILED || ftruncate(fd, len))
		return -1;
	for (u64 piece = 0; piece < nr_pieces; piece++)
		fill(words + piece * PIECE_WORDS, piece);
	return msync(words, len, MS_SYNC) || munmap(words, len);
}

static int check_file(int fd, u64 nr_pieces)
{
	for (u64 piece = 0; piece < nr_pieces; piece++) {
		if (read(fd, buffer, PIECE) != PIECE)
			return -1;
		for (u64 i = 0; i < PIECE_WORDS; i++)
			if (buffer[i] != word_at(piece, i))
				errx(1, "wrong data at byte %llu",
				     piece * PIECE + i * sizeof(u64));
	}
	return 0;
}

static int hog(const char *path, u64 nr_pieces)
{
	void *memory = mmap(NULL, nr_pieces * PIECE, PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);

	return memory == MAP_FAILED || creat(path, 0644) < 0 || pause();
}

static int run(const char *action, const char *path, u64 nr_pieces)
{
	bool checks = !strcmp(action, "check");
	int fd;

	if (!strcmp(action, "hog"))
		return hog(path, nr_pieces);
	fd = open(path, checks ? O_RDONLY : O_RDWR | O_CREAT | O_EXCL, 0644);
	if (fd < 0)
		return -1;
	if (checks)
		return check_file(fd, nr_pieces) || close(fd);
	if (!strcmp(action, "map"))
		return map_file(fd, nr_pieces) || close(fd);
	if (!strcmp(action, "write"))
		return write_file(fd, nr_pieces) || close(fd);
	errx(2, "%s: no such action", action);
}

int main(int argc, char **argv)
{
	if (argc != 4)
		errx(2, "usage: flood write|map|check|hog FILE MIB");
	if (run(argv[1], argv[2], strtoul(argv[3], NULL, 0)))
		err(1, "%s %s", argv[1], argv[2]);
	return 0;
}
