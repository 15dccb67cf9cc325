/* SPDX-License-Identifier: GPL-2.0 */
/* Arrays that grow. One starts zeroed, and free(@at) ends it. */
#ifndef USER_UTIL_VECTOR_H
#define USER_UTIL_VECTOR_H

#include <stdlib.h>

#include "proto/base.h"

#define DECLARE_VECTOR(type) \
	struct {             \
		type *at;    \
		size_t nr;   \
		size_t room; \
	}

/* Returns @at, or where it has moved. *@room stays if there is no memory. */
static inline void *vector_grow(void *at, size_t *room, size_t nr, size_t size)
{
	void *larger = nr > *room ? reallocarray(at, 2 * nr, size) : NULL;

	if (larger)
		*room = 2 * nr;
	return larger ?: at;
}

/* Appends @count items. Returns 0 or -ENOMEM. */
#define vector_append(vector, items, count)                         \
	({                                                          \
		typeof(vector) __v = (vector);                      \
		size_t __count = (count), __nr = __v->nr + __count; \
		__v->at = vector_grow(__v->at, &__v->room, __nr,    \
				      sizeof(*__v->at));            \
		if (__nr <= __v->room) {                            \
			memcpy(__v->at + __v->nr, (items),          \
			       __count * sizeof(*__v->at));         \
			__v->nr = __nr;                             \
		}                                                   \
		__v->nr == __nr ? 0 : -ENOMEM;                      \
	})

#define vector_push(vector, item) vector_append(vector, item, 1)

#define vector_for_each(pos, vector)         \
	for (__auto_type pos = (vector)->at; \
	     pos && pos < (vector)->at + (vector)->nr; pos++)

#endif
