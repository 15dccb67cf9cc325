// SPDX-License-Identifier: GPL-2.0
#include "user/meta/holds.h"

#include <fcntl.h>
#include <search.h>
#include <stdlib.h>
#include <unistd.h>

struct hold {
	u64 id;
	u64 count;
};

static int compare(const void *left, const void *right)
{
	const struct hold *a = left, *b = right;

	return (a->id > b->id) - (a->id < b->id);
}

static struct hold *find(struct holds *holds, u64 id)
{
	struct hold key = { .id = id };
	struct hold **found = tfind(&key, &holds->counts, compare);

	return found ? *found : NULL;
}

static int lock_byte(struct holds *holds, u64 id, short type)
{
	struct flock byte = { .l_type = type, .l_start = id, .l_len = 1 };

	return fcntl(holds->fd, F_OFD_SETLK, &byte) ? -errno : 0;
}

static int add(struct holds *holds, u64 id)
{
	struct hold *hold = malloc(sizeof(*hold));
	int ret;

	if (!hold)
		return -ENOMEM;
	*hold = (struct hold){ id, 1 };
	ret = tsearch(hold, &holds->counts, compare) ?
		      lock_byte(holds, id, F_RDLCK) :
		      -ENOMEM;
	if (ret) {
		tdelete(hold, &holds->counts, compare);
		free(hold);
	}
	return ret;
}

int holds_open(struct holds *holds, const char *path)
{
	*holds = (struct holds){ .lock = PTHREAD_MUTEX_INITIALIZER };
	holds->fd = open(path, O_RDONLY | O_CLOEXEC);
	return holds->fd < 0 ? -errno : 0;
}

void holds_close(struct holds *holds)
{
	if (holds->fd >= 0)
		close(holds->fd);
	tdestroy(holds->counts, free);
}

int holds_take(struct holds *holds, u64 id)
{
	struct hold *hold;
	int ret = 0;

	pthread_mutex_lock(&holds->lock);
	hold = find(holds, id);
	if (hold)
		hold->count++;
	else
		ret = add(holds, id);
	pthread_mutex_unlock(&holds->lock);
	return ret;
}

void holds_drop(struct holds *holds, u64 id)
{
	struct hold *hold;

	pthread_mutex_lock(&holds->lock);
	hold = find(holds, id);
	if (hold && !--hold->count) {
		lock_byte(holds, id, F_UNLCK);
		tdelete(hold, &holds->counts, compare);
		free(hold);
	}
	pthread_mutex_unlock(&holds->lock);
}

bool holds_taken(struct holds *holds, u64 id)
{
	struct flock byte = { .l_type = F_WRLCK, .l_start = id, .l_len = 1 };
	bool ours;

	pthread_mutex_lock(&holds->lock);
	ours = find(holds, id);
	pthread_mutex_unlock(&holds->lock);
	return ours || fcntl(holds->fd, F_OFD_GETLK, &byte) ||
	       byte.l_type != F_UNLCK;
}
