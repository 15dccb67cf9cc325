// SPDX-License-Identifier: GPL-2.0
/*
 * A range fails at a damaged record without naming it. Whether a shorter range
 * fails tells on which side of its end that record is, so bisection finds it.
 */
#include "user/meta/salvage.h"

#include <stdlib.h>

struct walk {
	struct kv *kv;
	struct kv_key last; /* visited */
	bool begun;
	kv_visit_fn *visit;
	void *arg;
};

int kv_key_compare(const struct kv_key *a, const struct kv_key *b)
{
	return memcmp(a->bytes, b->bytes, min_t(u32, a->len, b->len)) ?:
		       (int)a->len - (int)b->len;
}

/* No record has a key of the greatest length. */
static int successor(const struct kv_key *key, struct kv_key *next)
{
	if (key->len == KV_KEY_MAX)
		return -EUCLEAN;
	*next = *key;
	next->bytes[next->len++] = 0;
	return 0;
}

static int stop(void *arg, const struct kv_key *key,
		const struct kv_value *value)
{
	return 1;
}

static bool fails_before(struct kv *kv, const struct kv_key *from,
			 const struct kv_key *to)
{
	return kv->engine->range(kv, from, to, stop, NULL) == -EUCLEAN;
}

/* The first record from @from on is damaged. */
static int locate(struct kv *kv, const struct kv_key *from, struct kv_key *key)
{
	struct kv_value value = {};
	struct kv_key longer;
	int ret;

	key->len = 0;
	while (!successor(key, &longer) && !fails_before(kv, from, &longer)) {
		u8 *byte = &longer.bytes[key->len];

		for (u8 bit = 0x80; bit; bit >>= 1) {
			*byte |= bit;
			if (fails_before(kv, from, &longer))
				*byte &= ~bit;
		}
		*key = longer;
	}
	if (kv_key_compare(key, from) < 0)
		return -EUCLEAN;
	ret = kv->engine->get(kv, key, &value);
	free(value.data);
	return ret == -EUCLEAN ? 0 : -EUCLEAN;
}

static int step(void *arg, const struct kv_key *key,
		const struct kv_value *value)
{
	struct walk *walk = arg;

	if (walk->begun && kv_key_compare(key, &walk->last) <= 0)
		return -EUCLEAN;
	walk->begun = true;
	walk->last = *key;
	return walk->visit(walk->arg, key, value);
}

int kv_salvage(struct kv *kv, const struct kv_key *from,
	       const struct kv_key *to, kv_visit_fn *visit, void *arg)
{
	struct walk walk = { .kv = kv, .visit = visit, .arg = arg };
	struct kv_key next = *from, damaged;
	int ret;

	do {
		ret = kv->engine->range(kv, &next, to, step, &walk);
		if (ret != -EUCLEAN)
			return ret;
		ret = walk.begun ? successor(&walk.last, &next) : 0;
		ret = ret				  ?:
			      locate(kv, &next, &damaged) ?:
			      step(&walk, &damaged, NULL) ?:
			      successor(&damaged, &next);
	} while (!ret);
	return ret;
}
