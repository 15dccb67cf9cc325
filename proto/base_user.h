/* SPDX-License-Identifier: GPL-2.0 */
/* Userspace stand-ins for the kernel's basics. Include proto/base.h. */
#ifndef PROTO_BASE_USER_H
#define PROTO_BASE_USER_H

#include <assert.h>
#include <endian.h>
#include <errno.h>
#include <linux/types.h>
#include <stdbool.h>
#include <stddef.h>
#include <string.h>

typedef __u8 u8;
typedef __u16 u16;
typedef __u32 u32;
typedef __u64 u64;
typedef __s8 s8;
typedef __s32 s32;
typedef __s64 s64;

#define cpu_to_le16(x) htole16(x)
#define cpu_to_le32(x) htole32(x)
#define cpu_to_le64(x) htole64(x)
#define le16_to_cpu(x) le16toh(x)
#define le32_to_cpu(x) le32toh(x)
#define le64_to_cpu(x) le64toh(x)

#define ARRAY_SIZE(array) (sizeof(array) / sizeof(*(array)))
#define DIV_ROUND_UP(n, d) (((n) + (d) - 1) / (d))

#define min_t(type, a, b)                          \
	({                                         \
		type __mina = (a);                 \
		type __minb = (b);                 \
		__mina < __minb ? __mina : __minb; \
	})

#define max_t(type, a, b)                          \
	({                                         \
		type __maxa = (a);                 \
		type __maxb = (b);                 \
		__maxa > __maxb ? __maxa : __maxb; \
	})

#define OPTIMIZER_HIDE_VAR(var) __asm__("" : "+r"(var))

#define __aligned(bytes) __attribute__((__aligned__(bytes)))

/* Orders all accesses before it against all after it. */
#define smp_mb() __atomic_thread_fence(__ATOMIC_SEQ_CST)
/* No later access passes it. */
#define smp_load_acquire(ptr) __atomic_load_n(ptr, __ATOMIC_ACQUIRE)
/* It passes no earlier access. */
#define smp_store_release(ptr, value) \
	__atomic_store_n(ptr, value, __ATOMIC_RELEASE)
#define READ_ONCE(var) __atomic_load_n(&(var), __ATOMIC_RELAXED)
#define WRITE_ONCE(var, value) __atomic_store_n(&(var), value, __ATOMIC_RELAXED)

#define container_of(ptr, type, member) \
	((type *)((char *)(ptr) - offsetof(type, member)))

/* A ring with a sentinel; the names and contracts are the kernel's. */
struct list_head {
	struct list_head *next;
	struct list_head *prev;
};

static inline void INIT_LIST_HEAD(struct list_head *head)
{
	*head = (struct list_head){ head, head };
}

static inline bool list_empty(const struct list_head *head)
{
	return head->next == head;
}

static inline void list_add(struct list_head *node, struct list_head *after)
{
	*node = (struct list_head){ after->next, after };
	after->next->prev = node;
	after->next = node;
}

static inline void list_add_tail(struct list_head *node, struct list_head *head)
{
	list_add(node, head->prev);
}

static inline void list_del_init(struct list_head *node)
{
	node->prev->next = node->next;
	node->next->prev = node->prev;
	INIT_LIST_HEAD(node);
}

static inline void list_move_tail(struct list_head *node,
				  struct list_head *head)
{
	list_del_init(node);
	list_add_tail(node, head);
}

#define list_entry(node, type, member) container_of(node, type, member)

#define list_first_entry_or_null(head, type, member) \
	(list_empty(head) ? NULL : list_entry((head)->next, type, member))

/* The entry at @node, or NULL when the walk is back at @head. */
#define __list_at(node, head, pos, member) \
	((node) == (head) ? NULL : list_entry(node, typeof(*(pos)), member))

#define list_for_each_entry(pos, head, member)                      \
	for (pos = __list_at((head)->next, head, pos, member); pos; \
	     pos = __list_at(pos->member.next, head, pos, member))

#define list_for_each_entry_safe(pos, tmp, head, member)                       \
	for (pos = __list_at((head)->next, head, pos, member);                 \
	     pos && (tmp = __list_at(pos->member.next, head, pos, member), 1); \
	     pos = tmp)

#endif
