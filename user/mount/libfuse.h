/* SPDX-License-Identifier: GPL-2.0 */
/*
 * libfuse, with the interface of 3.17 on releases back to 3.14. What those cannot
 * pass on to the kernel is never agreed to, or does nothing.
 */
#ifndef USER_MOUNT_LIBFUSE_H
#define USER_MOUNT_LIBFUSE_H

#define FUSE_USE_VERSION 317
#include <fuse_lowlevel.h>
#include <stdbool.h>

#ifndef FUSE_CAP_HANDLE_KILLPRIV_V2
#define FUSE_CAP_HANDLE_KILLPRIV_V2 0
#endif

#ifndef FUSE_CAP_DIRECT_IO_ALLOW_MMAP
#define FUSE_CAP_DIRECT_IO_ALLOW_MMAP 0
#endif

#if FUSE_VERSION >= 317

#define LIBFUSE_HAS_PASSTHROUGH true

/* Sets a member of one of libfuse's structures that older releases lack. */
#define libfuse_set_recent(member, value) ((member) = (value))

#else

#define LIBFUSE_HAS_PASSTHROUGH false
#define FUSE_CAP_PASSTHROUGH 0
#define FUSE_BACKING_STACKED_UNDER 0

#define libfuse_set_recent(member, value) ((void)#member, (void)(value))
#define fuse_session_custom_io(session, io, size, fd) \
	((void)(size), fuse_session_custom_io(session, io, fd))

static inline bool fuse_set_feature_flag(struct fuse_conn_info *conn,
					 unsigned int flag)
{
	conn->want |= conn->capable & flag;
	return conn->capable & flag;
}

static inline void fuse_unset_feature_flag(struct fuse_conn_info *conn,
					   unsigned int flag)
{
	conn->want &= ~flag;
}

#endif

#endif
