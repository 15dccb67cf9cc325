/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The checks of /dev/kio's arguments. Each returns 0, or the ioctl's negative
 * errno. <uapi/kio.h> is their wire format, and includes nothing of ours.
 */
#ifndef PROTO_KIO_ARGS_H
#define PROTO_KIO_ARGS_H

#include <uapi/kio.h>

#include "proto/layout/layout.h"
#include "proto/rio/terms.h"

/* Linux's values, which the kernel and libc keep in different headers. */
#define KIO_AF_INET 2
#define KIO_AF_INET6 10

/* From here on, errno values are the kernel's own. */
#define KIO_ERESTARTSYS 512

union kio_args {
	struct kio_attach attach;
	struct kio_keys keys;
	struct kio_table table;
	struct kio_open open;
	struct kio_refresh refresh;
	struct kio_cut cut;
	struct kio_punch punch;
	struct kio_stat stat;
	struct kio_upcall upcall;
	struct kio_counters counters;
	struct kio_samples samples;
};

/* All that the argument of @cmd can show alone. */
int kio_args_check(unsigned int cmd, const union kio_args *args);

/* The arrays that a struct kio_table points to. */
int kio_table_check(const struct kio_store *stores, u32 nr_stores,
		    const struct kio_chain *chains, u32 nr_chains);

int kio_paths_check(const struct kio_path *paths, u32 nr_paths, u32 nr_stores);
/* Fills @layout, whose unused stripes are zero, for a table of @nr_chains. */
int kio_open_layout(const struct kio_open *open, u32 nr_chains,
		    struct layout *layout);

/* Without a window, since a client of the chunk servers does not borrow. */
struct rio_terms kio_attach_terms(const struct kio_attach *attach);
void kio_attach_set_terms(struct kio_attach *attach,
			  const struct rio_terms *terms);

#endif
