/* SPDX-License-Identifier: GPL-2.0 */
/* A cluster's config file, and the mount options that -o lays over it. */
#ifndef USER_CONFIG_CONFIG_H
#define USER_CONFIG_CONFIG_H

#include "proto/rio/fabric.h"
#include "proto/rio/terms.h"
#include "user/util/addr.h"
#include "user/util/error.h"

#define CONFIG_VERSION 1
#define CONFIG_FILE_SIZE_MAX (4U << 20)
#define CONFIG_CHAINS_MAX 32768U
#define CONFIG_ETCD_URLS_MAX 16
#define CONFIG_ETCD_NAME_MAX 64

enum config_fastpath {
	CONFIG_FASTPATH_AUTO,
	CONFIG_FASTPATH_REQUIRE,
	CONFIG_FASTPATH_OFF,
};

enum config_wire {
	CONFIG_WIRE_AUTO,
	CONFIG_WIRE_V1,
};

enum config_local {
	CONFIG_LOCAL_AUTO,
	CONFIG_LOCAL_OFF,
};

/* Those of a config file apply to its servers and tools too. */
struct config_fabric {
	struct rio_fabric packets;
	struct addr_list sources;
	u32 nr_devices;
	char devices[8][64];
};

struct mount_options {
	enum config_fastpath fastpath;
	enum config_wire wire;
	struct rio_terms terms; /* unless @wire is v1 */
	u32 connections; /* to each server, on the fast path; 0 means auto */
	enum config_local local;
	struct config_fabric fabric;
	bool checksum;
	bool ro;
	bool suid;
	bool dev;
	bool noexec;
	bool nofail; /* for mount.riofs, a missing config file is no error */
	bool wants_atime; /* which no mount has */
	/* These are within KIO_TIMEOUT_MIN_MS and KIO_TIMEOUT_MAX_MS. */
	u32 rpc_timeout_ms;
	u32 peer_timeout_ms;
	u32 timeout_ms;
	u32 idle_timeout_ms;
	bool hedge;
	bool local_append;
	u32 attr_timeout_ms;
	u32 entry_timeout_ms;
	u32 lease_ms;
	struct addr metrics; /* where they are served; no family if nowhere */
};

/* What a mount offers its servers. */
static inline struct rio_terms config_terms(const struct mount_options *options)
{
	if (options->wire == CONFIG_WIRE_V1)
		return RIO_TERMS_V1(RIO_DEPTH_DEFAULT);
	return options->terms;
}

/* What the file does not give is NULL. Paths are absolute. */
struct config_etcd {
	char *name; /* of "meta = etcd:NAME" */
	char *urls[CONFIG_ETCD_URLS_MAX]; /* each "SCHEME://HOST:PORT" */
	u32 nr_urls;
	char *ca;
	char *cert;
	char *key;
	char *user;
	char *password_file;
	u32 history_ms; /* 0: compaction is left to others */
};

/* Once loaded, every field is within the limits of proto/layout/layout.h. */
struct config {
	char *path; /* of the config file: absolute */
	/* "etcd:NAME", or a file's path: absolute, and it need not exist. */
	char *meta;
	struct config_etcd etcd;
	struct addr *servers; /* distinct, in the file's order */
	struct addr_list *addresses; /* all of each; the first is in @servers */
	u32 nr_servers; /* at least 1 */
	u32 chunk_shift; /* the key chunk_size, as a power of two */
	u32 stripes; /* the most servers per file; may exceed nr_servers */
	u32 replicas;
	u32 chains; /* of a new cluster; 0 goes by the number of servers */
	u64 resync_rate; /* the most bytes that a server copies in a second */
	u32 replace_after_ms; /* until a dead server's copies are made anew */
	char *secret; /* the key secret: absolute, or NULL */
	bool no_secret; /* it says "none" */
	struct mount_options mount;
};

/* Sets the defaults, with no store and no servers. */
void config_init(struct config *config);

/* Needs no config_init(). On failure there is nothing to free. */
int config_load(struct config *config, const char *path, struct error *err);

/* The same, but only servers with several addresses are looked up, if they can. */
int config_load_unresolved(struct config *config, const char *path,
			   struct error *err);

/* Checks the file without looking up, or comparing, the servers. */
int config_check(const char *path, struct error *err);

/* Applies -o's "key=value,key=value". On failure nothing has changed. */
int config_apply_options(struct config *config, const char *options,
			 struct error *err);

/* The length of the first of @options. Commas in double quotes are part of it. */
size_t config_option_length(const char *options);

/* False if the name of the option in these @len bytes means nothing to us. */
bool config_knows_option(const char *option, size_t len);

/* Refuses what config_apply_options() would. */
int config_check_options(const char *options, struct error *err);

void config_free(struct config *config);
void config_free_etcd(struct config_etcd *etcd);

#endif
