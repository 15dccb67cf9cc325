/* SPDX-License-Identifier: GPL-2.0 */
/* The atomic operations on a file's words, and how an append uses them. */
#ifndef PROTO_RPC_WORD_H
#define PROTO_RPC_WORD_H

#include "proto/rpc/wire.h"

/* As in struct rpc_atomic. */
struct word_op {
	u16 kind;
	u16 word;
	u64 operand;
	u64 bound;
};

static inline bool word_op_valid(const struct word_op *op)
{
	return op->kind >= RPC_ATOMIC_ADD && op->kind <= RPC_ATOMIC_CAS &&
	       op->word < RPC_WORDS;
}

static inline void word_op_encode(struct rpc_atomic *wire,
				  const struct word_op *op)
{
	wire->kind = cpu_to_le16(op->kind);
	wire->word = cpu_to_le16(op->word);
	wire->admitted = 0;
	wire->operand = cpu_to_le64(op->operand);
	wire->bound = cpu_to_le64(op->bound);
	wire->old = 0;
}

/* What an addition that found @old has added to. */
static inline u64 word_op_base(const struct word_op *op, u64 old)
{
	return max_t(u64, old, op->bound);
}

/* What @op leaves in a word that held @old. */
static inline u64 word_op_apply(const struct word_op *op, u64 old)
{
	if (op->kind == RPC_ATOMIC_ADD)
		return word_op_base(op, old) + op->operand;
	return op->kind == RPC_ATOMIC_SWAP || old == op->bound ? op->operand :
								 old;
}

/* Reserves @len bytes from word_op_base() on, in a file of at least @size. */
static inline struct word_op word_op_reserve(u64 size, u64 len)
{
	return (struct word_op){ RPC_ATOMIC_ADD, RPC_WORD_END, len, size };
}

/*
 * Gives back the end of a reservation, unless another has followed it. No write
 * to that range may still be on its way.
 */
static inline struct word_op word_op_give_back(u64 start, u64 end)
{
	return (struct word_op){ RPC_ATOMIC_CAS, RPC_WORD_END, start, end };
}

#endif
