/* SPDX-License-Identifier: GPL-2.0 */
/* Small files, read and written whole. All return 0 or a negative errno. */
#ifndef USER_UTIL_FILE_H
#define USER_UTIL_FILE_H

#include <stddef.h>
#include <sys/types.h>

/*
 * The caller frees *@data, which has a NUL behind its *@len bytes. More than
 * @max bytes give -EFBIG.
 */
int file_read(const char *path, size_t max, char **data, size_t *len);

/*
 * Readers see, and a crash leaves, the old contents or the new. The file keeps
 * its mode. Callers must not replace one file from two processes at once.
 */
int file_replace(const char *path, const void *data, size_t len);

/* Makes the entries of the directory that holds @path stable. */
int file_sync_parent(const char *path);

/* A failure may leave a part written. */
int file_write_zeros(int fd, off_t pos, size_t len);

/* Like "mkdir -p". */
int file_make_dirs(const char *path);

#endif
