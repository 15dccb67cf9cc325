// SPDX-License-Identifier: GPL-2.0
/* Opening the cluster for a mount, and choosing its data path. */
#include <stdlib.h>

#include "user/meta/roll.h"
#include "user/mount/announce.h"
#include "user/mount/fast.h"
#include "user/mount/intents.h"
#include "user/mount/ledger.h"
#include "user/mount/monitor.h"
#include "user/mount/ops.h"
#include "user/mount/servers.h"
#include "user/mount/slow.h"
#include "user/mount/takeover.h"

int fs_fall_back(struct fs *fs, int code, struct error *err)
{
	struct datapath *slow;

	if (fs->config->mount.fastpath == CONFIG_FASTPATH_REQUIRE)
		return error_prefix(
			err, code,
			"fastpath=require, but there is no fast path");
	error_prefix(
		err, code,
		"the fast path is off, so data takes the slow path through the daemon");
	announce(fs, err);
	slow = slow_create(fs->client, fs->ledger);
	if (!slow)
		return error_sys(err, -ENOMEM, "the slow path");
	follower_hold(&fs->follower);
	if (fs->path)
		fs->path->ops->destroy(fs->path);
	fs->path = slow;
	follower_release(&fs->follower);
	return 0;
}

static int choose_path(struct fs *fs, struct error *err)
{
	const struct mount_options *options = &fs->config->mount;
	int ret;

	if (options->fastpath == CONFIG_FASTPATH_OFF)
		ret = error_set(
			err, -ECANCELED,
			"fastpath=off was given; leave it out to use kio.ko");
	else
		ret = fast_create(meta_cluster(fs->meta), options,
				  ledger_head(fs->ledger)->client.origin,
				  &fs->path, err);
	return ret ? fs_fall_back(fs, ret, err) : 0;
}

/* Open files cannot change their path, nor kio.ko its options. */
static int inherit_path(struct fs *fs, struct takeover *takeover,
			struct error *err)
{
	int kio = takeover->fds[KEPT_KIO];

	takeover->fds[KEPT_KIO] = -1;
	if (kio < 0)
		return fs_fall_back(
			fs,
			error_set(
				err, -EOPNOTSUPP,
				"the mount that is taken over had none; unmount it to change that"),
			err);
	if (fs->config->mount.fastpath == CONFIG_FASTPATH_OFF)
		return error_set(
			err, -EBUSY,
			"fastpath=off, but the mount to take over is on the fast path; leave the option out, or unmount it");
	return fast_inherit(kio, &fs->path, err);
}

static int create_client(struct fs *fs, struct error *err)
{
	const struct meta_cluster *cluster = meta_cluster(fs->meta);
	struct client_config config = {
		.identity = &ledger_head(fs->ledger)->client,
		.rpc_timeout_ms = fs->config->mount.rpc_timeout_ms,
		.peer_timeout_ms = fs->config->mount.peer_timeout_ms,
		.timeout_ms = fs->config->mount.timeout_ms,
		.idle_timeout_ms = fs->config->mount.idle_timeout_ms,
		.table_is_stale = follower_poke,
		.arg = &fs->follower,
		.checksum = fs->config->mount.checksum,
		.terms = config_terms(&fs->config->mount),
	};

	memcpy(config.cluster, cluster->uuid, sizeof(config.cluster));
	memcpy(config.meta, cluster->meta_uuid, sizeof(config.meta));
	return client_create(&config, &fs->client, err);
}

/* The kernel never looks the root up, and never forgets it. */
static int add_root(struct fs *fs)
{
	struct fuse_entry_param entry;
	int ret = entry_prepare(fs, META_ROOT, &entry);

	static_assert(META_ROOT == FUSE_ROOT_ID);
	if (!ret)
		ledger_note_root(fs->ledger, &entry.attr);
	return ret;
}

int fs_enrol(struct fs *fs)
{
	int ret = meta_enrol(fs->meta, fs->origin);

	if (ret == META_EXPELLED)
		log_error(
			"this mount's lease has expired, so others have taken its locks and shut it out of the servers; every change gives EIO until you unmount it and mount again");
	/* A full store has to be mounted to be emptied. */
	return ret == META_EXPELLED || ret == -ENOSPC || ret == -EDQUOT ? 0 :
									  ret;
}

static int load_mount(struct fs *fs, struct takeover *takeover)
{
	struct ledger_head *head = ledger_head(fs->ledger);
	int ret = meta_become_mount(fs->meta, &head->mount_id);

	fs->mount_id = head->mount_id;
	fs->origin = head->client.origin;
	head->ro = fs->config->mount.ro;
	head->timeout_ms = fs->config->mount.timeout_ms;
	memcpy(head->meta_uuid, meta_cluster(fs->meta)->meta_uuid,
	       sizeof(head->meta_uuid));
	claims_init(&fs->claims);
	mappings_init(&fs->mappings);
	ret = ret ?: fs_enrol(fs);
	if (!ret)
		ret = node_table_init(&fs->nodes, fs->ledger);
	if (!ret)
		ret = takeover ? takeover_nodes(takeover, fs) : add_root(fs);
	return ret ?: servers_publish(fs);
}

int fs_open(struct fs *fs, struct takeover *takeover, const char *mountpoint,
	    struct error *err)
{
	int ret;

	fs->ledger = ledger_create();
	if (!fs->ledger)
		return error_sys(err, -errno, "making the mount's ledger");
	ret = monitor_open(fs, mountpoint, err);
	if (!ret)
		ret = meta_open(fs->config, &fs->meta, err);
	if (!ret && takeover)
		ret = takeover_begin(takeover, fs, mountpoint, err);
	if (!ret)
		ret = create_client(fs, err) ?: servers_greet(fs, err);
	if (!ret)
		ret = takeover ? inherit_path(fs, takeover, err) :
				 choose_path(fs, err);
	if (ret)
		return ret;
	ret = load_mount(fs, takeover);
	if (ret)
		return error_sys(err, ret, "%s: loading the cluster",
				 fs->config->meta);
	return 0;
}

void fs_close(struct fs *fs)
{
	monitor_close(fs);
	follower_stop(&fs->follower);
	if (fs->path)
		fs->path->ops->destroy(fs->path);
	if (fs->collector)
		collector_stop(fs);
	node_table_destroy(&fs->nodes);
	if (fs->client)
		client_destroy(fs->client);
	if (fs->meta)
		meta_close(fs->meta);
	if (fs->ledger)
		ledger_destroy(fs->ledger);
}
