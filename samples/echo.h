/* SPDX-License-Identifier: GPL-2.0 */
/* rio_echo: the example client of the transport, in both roles. */
#ifndef SAMPLES_ECHO_H
#define SAMPLES_ECHO_H

#include <rio/rio.h>

#include "proto/rpc/rpc.h"

/* Where a body lies in memory. Clients meet all three. */
enum echo_layout {
	ECHO_VMALLOC,
	ECHO_PAGES, /* single pages, full but for the first and last */
	ECHO_GAPS, /* single pages, none of them full */
};

struct echo_buffer {
	struct rio_buf buf;
	struct bio_vec *vec;
	u32 nr_pages; /* those that we allocated one by one */
	void *vmalloced;
};

#define ECHO_ROUTES_MAX 4

struct echo_run {
	struct rio_route routes[ECHO_ROUTES_MAX];
	unsigned int nr_routes;
	const unsigned int *sizes;
	unsigned int nr_sizes;
	unsigned int count;
	unsigned int depth;
	unsigned int offset;
	enum echo_layout layout;
	struct rio_terms terms;
};

/* @len bytes that start @offset into a page. Free it after a failure too. */
int echo_buffer_alloc(struct echo_buffer *buffer, enum echo_layout layout,
		      u32 offset, u32 len);
void echo_buffer_free(struct echo_buffer *buffer);

int echo_client_run(const struct echo_run *run);

int echo_server_start(const struct sockaddr *addr,
		      const struct rio_terms *terms);
void echo_server_stop(void);

#endif
