// SPDX-License-Identifier: GPL-2.0
#include "user/mount/takeover.h"

#include <fcntl.h>
#include <unistd.h>

#include "user/meta/kv.h"
#include "user/mount/fast.h"
#include "user/mount/file_parts.h"
#include "user/mount/ledger.h"
#include "user/mount/mount.h"
#include "user/mount/ops.h"
#include "user/mount/slow.h"
#include "user/mount/vigil.h"

#define LEFTOVERS_AT_ONCE 256

/* The keeper answers a stranger without reading, so the request may fail. */
static int ask(int keeper, enum keeper_word word, struct keeper_message *answer,
	       int *fds)
{
	int ret;

	keeper_send(keeper, word, NULL);
	ret = keeper_receive(keeper, answer, fds);
	return ret == -ECONNRESET ? keeper_receive(keeper, answer, fds) : ret;
}

pid_t mount_waiting_keeper(const char *path)
{
	struct keeper_message answer;
	int keeper = keeper_connect(path), ret;

	if (keeper < 0)
		return 0;
	ret = ask(keeper, KEEPER_ASK, &answer, NULL);
	close(keeper);
	return !ret && answer.word == KEEPER_WAITING ? answer.pid : 0;
}

static int refuse(const char *mountpoint, int code, const char *why,
		  struct error *err)
{
	return error_set(
		err, code,
		"%s: cannot take over the mount, whose daemon has died: %s",
		mountpoint, why);
}

static int inherit_head(struct takeover *takeover, struct fs *fs,
			const char *mountpoint, struct error *err)
{
	struct ledger_head *head = ledger_head(fs->ledger);
	int ret = ledger_read_head(takeover->fds[KEPT_LEDGER], head);

	if (ret)
		return refuse(mountpoint, ret, strerror(-ret), err);
	if (memcmp(head->meta_uuid, meta_cluster(fs->meta)->meta_uuid,
		   sizeof(head->meta_uuid)))
		return refuse(
			mountpoint, -EXDEV,
			"it is of another cluster; give that one's config, or unmount it",
			err);
	if (head->ro != fs->config->mount.ro)
		return refuse(mountpoint, -EINVAL,
			      head->ro ? "it is read-only; give -o ro" :
					 "it is writable; give -o rw",
			      err);
	return 0;
}

void takeover_init(struct takeover *takeover)
{
	memset(takeover, -1, sizeof(*takeover));
}

int takeover_begin(struct takeover *takeover, struct fs *fs,
		   const char *mountpoint, struct error *err)
{
	struct keeper_message answer;
	int ret;

	takeover->keeper = keeper_connect(mountpoint);
	ret = takeover->keeper < 0 ? takeover->keeper :
				     ask(takeover->keeper, KEEPER_TAKE, &answer,
					 takeover->fds);
	if (ret)
		return refuse(mountpoint, ret,
			      "its keeper does not answer; unmount it", err);
	if (answer.version != LEDGER_VERSION)
		return refuse(
			mountpoint, -EPROTONOSUPPORT,
			"that was a newer riofs; use that one, or unmount it",
			err);
	if (answer.word == KEEPER_WAITING)
		return refuse(mountpoint, -EPERM,
			      "only the user who mounted it can", err);
	if (answer.word != KEEPER_GRANTED)
		return refuse(mountpoint, -EBUSY,
			      "another daemon is doing that", err);
	ret = inherit_head(takeover, fs, mountpoint, err);
	if (ret)
		return ret;
	/* Before we read its receipts. */
	ret = kv_end_commits(fs->config, takeover->fds[KEPT_HOLDS]);
	return ret ? refuse(mountpoint, ret, "etcd does not answer; try again",
			    err) :
		     0;
}

static int inherit_node(void *arg, const void *entry)
{
	struct fs *fs = arg;
	struct node *node = node_find_or_add(&fs->nodes, *(const u64 *)entry);
	struct meta_inode inode;
	int ret = 0;

	if (!node)
		return -ENOMEM;
	memcpy(node, entry, NODE_KEPT_SIZE);
	node->claim_users = node->writers;
	node->claimed = node->writers;
	/* The kill may have come between a change of names and its note here. */
	if (node->attached && !file_read_record(fs, node, &inode))
		node->orphan = !inode.nlink && meta_held(fs->meta, node->ino);
	node->foreign_version = node->pages_stale ? node->path_version : 0;
	if (fs->path->fast && !node->opens && mappings_adopt(fs, node))
		ret = meta_hold(fs->meta, node->ino);
	for (u32 i = 0; !ret && i < node->opens + node->orphan; i++)
		ret = meta_hold(fs->meta, node->ino);
	/* One that was forgotten and not yet retired is forgotten once more. */
	if (!node->lookups)
		node->lookups = 1;
	node_put(&fs->nodes, node);
	return ret;
}

int takeover_nodes(struct takeover *takeover, struct fs *fs)
{
	int ledger = takeover->fds[KEPT_LEDGER];
	int ret = ledger_read(ledger, LEDGER_NODE, NODE_KEPT_SIZE, inherit_node,
			      fs);

	return ret || fs->path->fast ?
		       ret :
		       slow_inherit(fs->path, &fs->nodes, ledger);
}

int takeover_commit(struct takeover *takeover, struct fs *fs)
{
	int fuse = fuse_session_fd(fs->session);
	struct keeper_message answer;
	int ret = keeper_send(takeover->keeper, KEEPER_LEAVE, NULL);

	if (!ret)
		ret = keeper_receive(takeover->keeper, &answer, NULL);
	if (ret != -EPIPE && ret != -ECONNRESET)
		return ret ?: -EPROTO;
	if (fs->path->fast)
		fast_resend_upcalls(fs->path);
	/* Now, since only a request that nobody has read can be killed. */
	return fcntl(fuse, F_SETFL, 0) ? -errno : fuse_resend_requests(fuse);
}

static void apply(struct fs *fs, const struct leftover *leftover)
{
	if (leftover->opcode == FUSE_FORGET)
		entry_forget(fs, leftover->ino, leftover->lookups);
	else if (leftover->opcode == FUSE_FLUSH)
		handle_flush(fs, leftover->ino, leftover->handle,
			     leftover->owner);
	else
		handle_release(fs, leftover->ino, leftover->handle);
}

static int forget_again(void *fs, const void *entry)
{
	const struct node *node = entry;

	if (!node->lookups)
		entry_forget(fs, node->ino, 1);
	return 0;
}

int takeover_resume(struct takeover *takeover, struct fs *fs)
{
	struct leftover batch[LEFTOVERS_AT_ONCE];
	off_t offset = 0;
	ssize_t len;

	while ((len = pread(takeover->fds[KEPT_LEFTOVERS], batch, sizeof(batch),
			    offset)) > 0) {
		for (size_t i = 0; i < len / sizeof(*batch); i++)
			apply(fs, &batch[i]);
		offset += len;
	}
	return ledger_read(takeover->fds[KEPT_LEDGER], LEDGER_NODE,
			   NODE_KEPT_SIZE, forget_again, fs);
}

void takeover_end(struct takeover *takeover)
{
	keeper_close_fds(takeover->fds);
	if (takeover->keeper >= 0)
		close(takeover->keeper);
	takeover->keeper = -1;
}
