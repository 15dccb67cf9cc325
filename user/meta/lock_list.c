// SPDX-License-Identifier: GPL-2.0
#include "user/meta/lock_list.h"

static bool overlap(const struct meta_lock *a, const struct meta_lock *b)
{
	return a->start <= b->end && b->start <= a->end;
}

static bool concerns(const struct meta_lock *lock, const struct meta_lock *want)
{
	if (lock->flock != want->flock || !overlap(lock, want))
		return false;
	if (want->type == F_UNLCK)
		return lock_same_owner(lock, want);
	return !lock_same_owner(lock, want) &&
	       (lock->type == F_WRLCK || want->type == F_WRLCK);
}

const struct meta_lock *lock_list_find(const struct lock_list *list,
				       const struct meta_lock *want)
{
	vector_for_each(lock, &list->locks)
		if (concerns(lock, want))
			return lock;
	return NULL;
}

/* The new list. F_GETLK shows its order, so that is Linux's too. */
struct draft {
	struct meta_lock *locks;
	size_t nr;
	struct meta_lock added;
	size_t place; /* of @added */
	bool placed;
	bool met; /* a lock of its owner */
};

static void place_here(struct draft *draft)
{
	if (!draft->placed)
		draft->place = draft->nr;
	draft->placed = true;
}

static void keep(struct draft *draft, const struct meta_lock *lock, u64 start,
		 u64 end)
{
	draft->locks[draft->nr] = *lock;
	draft->locks[draft->nr].start = start;
	draft->locks[draft->nr++].end = end;
}

static void rework(struct draft *draft, const struct meta_lock *own)
{
	struct meta_lock *added = &draft->added;

	if (own->type == added->type && own->start <= added->end + 1 &&
	    added->start <= own->end + 1) {
		added->start = min_t(u64, added->start, own->start);
		added->end = max_t(u64, added->end, own->end);
		place_here(draft);
		return;
	}
	if (own->start < added->start)
		keep(draft, own, own->start,
		     min_t(u64, own->end, added->start - 1));
	if (own->start >= added->start || own->end > added->end)
		place_here(draft);
	if (own->end > added->end)
		keep(draft, own, max_t(u64, own->start, added->end + 1),
		     own->end);
}

int lock_list_set(struct lock_list *list, const struct meta_lock *want)
{
	/* At worst it splits one in two. */
	size_t room = list->locks.nr + 2;
	struct draft draft = { .locks = calloc(room, sizeof(*want)),
			       .added = *want };

	if (!draft.locks)
		return -ENOMEM;
	vector_for_each(lock, &list->locks) {
		if (lock_same_owner(lock, want)) {
			rework(&draft, lock);
			draft.met = true;
			continue;
		}
		if (draft.met)
			place_here(&draft);
		keep(&draft, lock, lock->start, lock->end);
	}
	place_here(&draft);
	if (want->type != F_UNLCK) {
		memmove(draft.locks + draft.place + 1,
			draft.locks + draft.place,
			(draft.nr++ - draft.place) * sizeof(*want));
		draft.locks[draft.place] = draft.added;
	}
	free(list->locks.at);
	list->locks.at = draft.locks;
	list->locks.nr = draft.nr;
	list->locks.room = room;
	return 0;
}
