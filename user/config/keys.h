/* SPDX-License-Identifier: GPL-2.0 */
/* Private to user/config: the keys, and what their setters share. */
#ifndef USER_CONFIG_KEYS_H
#define USER_CONFIG_KEYS_H

#include "user/config/config.h"

#define KEYS_MAX 128

#define KEY_MOUNT 0x1 /* -o takes it too */
#define KEY_REPEATS 0x2
#define KEY_BARE 0x4 /* its name alone means "on" */

/* Which servers' addresses are looked up. */
enum resolve {
	RESOLVE_NONE,
	RESOLVE_LISTS,
	RESOLVE_ALL,
};

struct parser {
	struct config *config;
	enum resolve resolve;
	bool mount_only;
	struct error *err;
};

struct key {
	const char *name;
	/* On failure, explains the value alone: the caller names the key. */
	int (*set)(struct parser *parser, const char *value);
	unsigned int flags;
};

/* The last of each has no name. */
extern const struct key config_cluster_keys[];
extern const struct key config_mount_keys[];

/* Counts through both, from 0. Returns NULL past the last, below KEYS_MAX. */
const struct key *config_key(u32 number);

static inline int invalid(struct parser *parser, const char *value,
			  const char *wanted)
{
	return error_set(parser->err, -EINVAL,
			 "\"%.80s\" is not valid; give %s", value, wanted);
}

static inline int no_memory(struct parser *parser)
{
	return error_set(parser->err, -ENOMEM, "out of memory");
}

/* Makes it absolute. The caller frees *@path. */
int config_read_path(struct parser *parser, const char *value, char **path);
int config_read_count(struct parser *parser, const char *value, u32 least,
		      u32 most, u32 *out);
int config_read_timeout(struct parser *parser, const char *value, u32 *out);

/* fabric.c */
int config_set_tos(struct parser *parser, const char *value);
int config_set_ack_timeout(struct parser *parser, const char *value);
int config_set_retry_count(struct parser *parser, const char *value);
int config_set_rnr_retry_count(struct parser *parser, const char *value);
int config_set_source(struct parser *parser, const char *value);
int config_set_device(struct parser *parser, const char *value);

/* metrics.c */
int config_set_metrics(struct parser *parser, const char *value);

/* etcd.c */
int config_set_meta(struct parser *parser, const char *value);
int config_add_etcd(struct parser *parser, const char *value);
int config_set_etcd_ca(struct parser *parser, const char *value);
int config_set_etcd_cert(struct parser *parser, const char *value);
int config_set_etcd_key(struct parser *parser, const char *value);
int config_set_etcd_user(struct parser *parser, const char *value);
int config_set_etcd_password_file(struct parser *parser, const char *value);
int config_set_etcd_history(struct parser *parser, const char *value);

/* Whether those fit together. The caller names the file. */
int config_check_etcd(const struct config_etcd *etcd, struct error *err);

#endif
