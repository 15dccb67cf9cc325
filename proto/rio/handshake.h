/* SPDX-License-Identifier: GPL-2.0 */
/* The private data of a connect, of an accept and of a reject. */
#ifndef PROTO_RIO_HANDSHAKE_H
#define PROTO_RIO_HANDSHAKE_H

#include "proto/rio/refusal.h"
#include "proto/rio/terms.h"

void rio_connect_encode(struct rio_wire_connect *wire, u32 depth);
void rio_reject_encode(struct rio_wire_reject *wire, u32 error);

/*
 * @data may be unaligned, and padded to any length. @allows_reads: the connect
 * request has room for RDMA READs in both directions.
 */
enum rio_refusal rio_connect_parse(const void *data, size_t len,
				   bool allows_reads, u32 *depth);

/*
 * The exchange of terms. A connector sends rio_offer_encode(), and the listener
 * judges it with rio_offer_parse(). The listener sends rio_accept_encode(), and
 * the connector judges that with rio_accept_parse(). Both then have the same
 * @agreed, but for the window, which is the other side's.
 *
 * The encoders return how many bytes to send.
 */
u8 rio_offer_encode(struct rio_wire_offer *wire, const struct rio_terms *own);
enum rio_refusal rio_offer_parse(const void *data, size_t len,
				 bool allows_reads, const struct rio_terms *own,
				 struct rio_terms *agreed);
u8 rio_accept_encode(struct rio_wire_terms *wire, const struct rio_terms *own,
		     const struct rio_terms *agreed);
enum rio_refusal rio_accept_parse(const void *data, size_t len,
				  const struct rio_terms *own,
				  struct rio_terms *agreed);

/* Which path of which channel a connection is. Zeros without that feature. */
struct rio_join {
	u64 channel;
	u8 path;
	u8 generation;
};

/* The same four, with @join behind the terms where those have paths. */
u8 rio_path_offer_encode(struct rio_wire_path_offer *wire,
			 const struct rio_terms *own,
			 const struct rio_join *join);
enum rio_refusal rio_path_offer_parse(const void *data, size_t len,
				      bool allows_reads,
				      const struct rio_terms *own,
				      struct rio_terms *agreed,
				      struct rio_join *join);
u8 rio_path_accept_encode(struct rio_wire_path_accept *wire,
			  const struct rio_terms *own,
			  const struct rio_terms *agreed,
			  const struct rio_join *join);
enum rio_refusal rio_path_accept_parse(const void *data, size_t len,
				       const struct rio_terms *own,
				       struct rio_terms *agreed,
				       struct rio_join *join);

/* The peer's RIO_REJECT_* value, or 0 if a RIO listener did not send this. */
u32 rio_reject_parse(const void *data, size_t len);

#endif
