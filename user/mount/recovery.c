// SPDX-License-Identifier: GPL-2.0
#include "user/mount/recovery.h"

#include <sys/stat.h>

#include "user/meta/locks.h"
#include "user/meta/roll.h"
#include "user/mount/intents.h"
#include "user/util/log.h"

struct estate {
	u64 mount;
	struct meta_remains remains;
	bool fenced; /* on every server */
};

static int fence_everywhere(struct fs *fs, u64 origin)
{
	if (collector_misses_servers(fs))
		return -EHOSTDOWN;
	return client_fence_mount(fs->client, origin, NULL,
				  collector_cancel(fs));
}

/* So that a server that is down holds up only its own files. */
static int fence_on_file(struct fs *fs, const struct estate *estate, u64 ino)
{
	struct meta_inode inode;
	struct client_file file = { .inode = ino, .layout = &inode.layout };
	u64 origin = estate->remains.origin;
	int ret;

	if (estate->fenced)
		return 0;
	ret = meta_get(fs->meta, ino, &inode);
	if (ret || !S_ISREG(inode.mode))
		return ret == -ESTALE ? 0 : ret;
	if (drop_dead_stripes(fs, &inode.layout))
		return -EHOSTDOWN;
	file.generation = inode.generation;
	return client_fence_mount(fs->client, origin, &file,
				  collector_cancel(fs));
}

/* Takes the size from the chunks, if the dead mount has written behind it. */
static int recover_size(struct fs *fs, u64 ino)
{
	struct meta_inode inode;
	struct client_file file = { .inode = ino, .layout = &inode.layout };
	struct meta_writes writes = { .mtime = meta_now() };
	int ret = meta_get(fs->meta, ino, &inode);

	if (ret || !S_ISREG(inode.mode))
		return ret;
	if (drop_dead_stripes(fs, &inode.layout))
		return -EHOSTDOWN;
	/* A power cut can undo the end of a truncate that writes have followed. */
	if (!meta_size_follows(&inode, inode.generation))
		ret = meta_held(fs->meta, meta_cutter(ino)) ?
			      -EAGAIN :
			      intent_finish_cut(fs, &inode,
						collector_cancel(fs));
	if (ret)
		return ret;
	file.generation = inode.generation;
	writes.generation = inode.generation;
	ret = client_file_end(fs->client, &file, &writes.end,
			      collector_cancel(fs));
	/* Even without a new size: caches may be older than its writes. */
	if (!ret && writes.end <= inode.size)
		writes.mtime = inode.mtime;
	if (!ret)
		ret = meta_commit_writes(fs->meta, ino, &writes, &inode);
	if (!ret)
		recount_blocks(fs, &inode);
	return ret;
}

static int recover_claims(struct fs *fs, const struct estate *estate)
{
	u64 inos[META_CLAIM_BATCH], after = 0;
	int error = 0, nr;

	while ((nr = meta_list_claims(fs->meta, estate->mount, after, inos)) >
	       0) {
		u32 done = 0;

		after = inos[nr - 1];
		for (int i = 0; i < nr; i++) {
			int ret = fence_on_file(fs, estate, inos[i]) ?:
					  recover_size(fs, inos[i]);

			if (ret && ret != -ESTALE)
				error = ret;
			else
				inos[done++] = inos[i];
		}
		error = meta_drop_claims(fs->meta, estate->mount, inos, done) ?:
				error;
	}
	return nr ?: error;
}

/* Whoever gets a lock must find the size that the dead mount has left. */
static int release_locks(struct fs *fs, const struct estate *estate, bool sized)
{
	int error = 0, ret;
	u64 ino = 0;

	while (!(ret = meta_next_locked(fs->meta, estate->mount, ino, &ino))) {
		ret = fence_on_file(fs, estate, ino);
		if (!ret && !sized)
			ret = recover_size(fs, ino);
		if (!ret || ret == -ESTALE)
			ret = meta_drop_locks(fs->meta, ino, estate->mount, 0);
		error = ret ?: error;
	}
	return ret == -ENOENT ? error : ret;
}

static int recover(struct fs *fs, struct estate *estate)
{
	u64 origin = estate->remains.origin;
	int error = origin ? fence_everywhere(fs, origin) : 0, ret;

	estate->fenced = !error;
	ret = recover_claims(fs, estate);
	if (estate->remains.locks)
		ret = release_locks(fs, estate, !ret) ?: ret;
	error = meta_drop_receipts(fs->meta, estate->mount) ?: ret ?: error;
	if (error || !origin)
		return error;
	log_info(
		"mount %llx is dead; it is fenced, and its files and locks are released",
		estate->mount);
	return meta_strike_off(fs->meta, estate->mount);
}

bool recover_if_dead(struct fs *fs, u64 mount)
{
	struct estate estate = { .mount = mount };
	int ret;

	if (mount == fs->mount_id)
		return false;
	ret = meta_judge_mount(fs->meta, mount, &estate.remains);
	if (ret == -EBUSY)
		return false;
	ret = ret ?: recover(fs, &estate);
	if (ret && !collector_cancel(fs)->requested)
		log_warn_ratelimited(
			"releasing the files and locks of a dead mount: %s; it will be tried again",
			strerror(-ret));
	return true;
}

void recover_dead_mounts(struct fs *fs)
{
	for (u64 mount = 0; !meta_next_mount(fs->meta, mount, &mount);)
		recover_if_dead(fs, mount);
}

void recover_dead_neighbours(struct fs *fs)
{
	u64 mount = fs->mount_id;

	while (!meta_next_mount(fs->meta, mount, &mount))
		if (!recover_if_dead(fs, mount))
			return;
	for (mount = 0; !meta_next_mount(fs->meta, mount, &mount);)
		if (mount >= fs->mount_id || !recover_if_dead(fs, mount))
			return;
}
