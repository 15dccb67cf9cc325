/* SPDX-License-Identifier: GPL-2.0 */
/* Creating a cluster's metadata. */
#ifndef USER_META_FORMAT_H
#define USER_META_FORMAT_H

struct config;
struct error;

/*
 * Contacts no server. Returns -EEXIST, and changes nothing, if and only if the
 * metadata store already holds a cluster. Every failure fills @err.
 */
int meta_format(const struct config *config, struct error *err);

#endif
