// SPDX-License-Identifier: GPL-2.0
#include "user/metrics/snapshot.h"

static u64 find_counter(const struct mount_counters *counters, const char *name)
{
	for (u32 i = 0; i < counters->nr; i++)
		if (!strncmp(counters->counter[i].name, name,
			     sizeof(counters->counter->name)))
			return counters->counter[i].value;
	return 0;
}

u64 snapshot_counter(const struct snapshot *snapshot, const char *name)
{
	u64 value = find_counter(&snapshot->head.counters, name);
	u64 inherited = find_counter(&snapshot->head.inherited, name);

	return value - min_t(u64, value, inherited);
}

void snapshot_write(const struct snapshot *snapshot, FILE *out)
{
	struct snapshot_head head = snapshot->head;

	head.format = SNAPSHOT_FORMAT;
	head.nr_samples = snapshot->samples.list.nr;
	fwrite(&head, sizeof(head), 1, out);
	vector_for_each(sample, &snapshot->samples.list)
		fwrite(sample, sizeof(*sample), 1, out);
}

static int read_exactly(void *to, size_t len, FILE *in)
{
	if (fread(to, len, 1, in))
		return 0;
	return ferror(in) ? -errno : -EPIPE;
}

static int read_head(struct snapshot_head *head, FILE *in)
{
	int ret = read_exactly(&head->format, sizeof(head->format), in);

	if (ret)
		return ret;
	if (head->format != SNAPSHOT_FORMAT)
		return -EPROTO;
	ret = read_exactly((char *)head + sizeof(head->format),
			   sizeof(*head) - sizeof(head->format), in);
	if (ret)
		return ret;
	if (head->nr_samples > SAMPLES_MAX ||
	    head->counters.nr > MOUNT_COUNTERS_MAX ||
	    head->inherited.nr > MOUNT_COUNTERS_MAX ||
	    !memchr(head->release, 0, sizeof(head->release)) ||
	    !memchr(head->mountpoint, 0, sizeof(head->mountpoint)))
		return -EPROTO;
	return 0;
}

int snapshot_read(struct snapshot *snapshot, FILE *in)
{
	int ret = read_head(&snapshot->head, in);
	struct kio_sample sample;

	for (u32 i = 0; !ret && i < snapshot->head.nr_samples; i++) {
		ret = read_exactly(&sample, sizeof(sample), in);
		if (ret)
			return ret;
		if (sample.state > KIO_SERVER_SILENT ||
		    sample.load.oldest_work > KIO_WORK_KEY)
			return -EPROTO;
		ret = vector_push(&snapshot->samples.list, &sample);
	}
	return ret;
}

void snapshot_free(struct snapshot *snapshot)
{
	free(snapshot->samples.list.at);
	memset(snapshot, 0, sizeof(*snapshot));
}
