// SPDX-License-Identifier: GPL-2.0
#include "user/top/top.h"

#include <fcntl.h>
#include <mntent.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "user/check/report.h"
#include "user/mount/monitor_client.h"
#include "user/top/view.h"
#include "user/util/clock.h"
#include "user/util/utf8.h"

#define MOUNTS_PATH "/proc/self/mounts"
#define CLEAR_SCREEN "\033[H\033[J"

struct watched {
	char *mountpoint;
	u64 device;
	struct snapshot last; /* with no time until it has answered */
	struct view view;
	int code; /* of the last attempt */
	struct error err;
};

struct top {
	const struct top_options *options;
	DECLARE_VECTOR(struct watched) mounts;
};

static u64 device_of(const char *path)
{
	struct statx st;

	if (statx(AT_FDCWD, path, AT_STATX_DONT_SYNC, 0, &st))
		return 0;
	return (u64)st.stx_dev_major << 32 | st.stx_dev_minor;
}

/* A bind mount is the same mount. */
static int watch(struct top *top, const char *mountpoint, u64 device,
		 struct error *err)
{
	struct watched new = { .device = device };

	vector_for_each(mount, &top->mounts)
		if (mount->device == device)
			return 0;
	new.mountpoint = strdup(mountpoint);
	if (new.mountpoint && !vector_push(&top->mounts, &new))
		return 0;
	free(new.mountpoint);
	return error_sys(err, -ENOMEM, "%s", mountpoint);
}

static int watch_all(struct top *top, struct error *err)
{
	FILE *table = setmntent(MOUNTS_PATH, "re");
	char line[5 * PATH_MAX];
	struct mntent entry;
	int ret = 0;

	if (!table)
		return error_sys(err, -errno, "%s", MOUNTS_PATH);
	while (!ret && getmntent_r(table, &entry, line, sizeof(line))) {
		u64 device = strcmp(entry.mnt_type, MOUNT_TYPE) ?
				     0 :
				     device_of(entry.mnt_dir);

		if (device)
			ret = watch(top, entry.mnt_dir, device, err);
	}
	endmntent(table);
	if (!ret && !top->mounts.nr)
		return error_set(err, -ENOENT,
				 "riofs is not mounted on this host");
	return ret;
}

/* After a failure, the next view reaches back to the last answer. */
static void ask(struct watched *mount)
{
	struct snapshot now = {};

	view_free(&mount->view);
	mount->view = (struct view){};
	mount->code = monitor_fetch(mount->mountpoint, &now, &mount->err);
	if (!mount->code &&
	    view_make(&mount->view,
		      mount->last.head.taken_ns ? &mount->last : &now, &now))
		mount->code = error_sys(&mount->err, -ENOMEM, "%s",
					mount->mountpoint);
	if (mount->code) {
		snapshot_free(&now);
		return;
	}
	snapshot_free(&mount->last);
	mount->last = now;
}

/* Returns how many have answered. */
static size_t ask_all(struct top *top)
{
	size_t nr = 0;

	vector_for_each(mount, &top->mounts) {
		ask(mount);
		nr += !mount->code;
	}
	return nr;
}

static void print_json(const struct top *top)
{
	fputs("{\"mounts\": [", stdout);
	vector_for_each(mount, &top->mounts) {
		fputs(mount == top->mounts.at ? "{" : ", {", stdout);
		report_put_string(stdout, "mountpoint", mount->mountpoint);
		if (mount->code) {
			fputs(", ", stdout);
			report_put_string(stdout, "error", mount->err.text);
		} else {
			view_print_json(&mount->view, stdout);
		}
		putchar('}');
	}
	puts("]}");
}

static void print_mount(const struct watched *mount, u32 lines, u32 columns)
{
	time_t now = time(NULL);
	char when[16];

	strftime(when, sizeof(when), "%T", localtime(&now));
	printf("%s  ", when);
	utf8_put_escaped(stdout,
			 mount->code ? mount->err.text : mount->mountpoint);
	if (!mount->code)
		printf("  %s path", mount->view.fast ? "fast" : "slow");
	putchar('\n');
	if (!mount->code)
		view_print_table(&mount->view, stdout, lines, columns);
	putchar('\n');
}

static bool can_redraw(void)
{
	const char *term = getenv("TERM");

	return isatty(STDOUT_FILENO) && term && strcmp(term, "dumb");
}

static void print_tables(const struct top *top)
{
	u32 lines = UINT_MAX, columns = UINT_MAX;
	struct winsize size;

	if (top->options->updates != 1 && can_redraw()) {
		fputs(CLEAR_SCREEN, stdout);
		/* A mount has a title and a gap, and the cursor needs a line. */
		if (!ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) && size.ws_row &&
		    size.ws_col) {
			lines = (size.ws_row - 1) / top->mounts.nr;
			lines -= min_t(u32, lines, 2);
			columns = size.ws_col;
		}
	}
	vector_for_each(mount, &top->mounts)
		print_mount(mount, lines, columns);
}

static int first_failure(const struct top *top, struct error *err)
{
	vector_for_each(mount, &top->mounts)
		if (mount->code)
			return error_set(err, mount->code, "%s",
					 mount->err.text);
	return 0;
}

static int follow(struct top *top, struct error *err)
{
	const struct top_options *options = top->options;
	u64 due_ms = clock_now_ms() + options->interval_ms;

	if (!ask_all(top))
		return first_failure(top, err);
	for (u64 i = 0; !options->updates || i < options->updates; i++) {
		while (clock_ms_until(due_ms))
			poll(NULL, 0, clock_ms_until(due_ms));
		due_ms = clock_now_ms() + options->interval_ms;
		ask_all(top);
		if (options->json)
			print_json(top);
		else
			print_tables(top);
		if (fflush(stdout))
			return error_sys(err, -errno, "standard output");
	}
	return first_failure(top, err);
}

int top_run(const struct top_options *options, struct error *err)
{
	struct top top = { .options = options };
	int ret = options->mountpoint ?
			  watch(&top, options->mountpoint, 0, err) :
			  watch_all(&top, err);

	if (!ret)
		ret = follow(&top, err);
	vector_for_each(mount, &top.mounts) {
		view_free(&mount->view);
		snapshot_free(&mount->last);
		free(mount->mountpoint);
	}
	free(top.mounts.at);
	return ret;
}
