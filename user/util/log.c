// SPDX-License-Identifier: GPL-2.0
#include "user/util/log.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <syslog.h>
#include <unistd.h>

#include "user/util/clock.h"

#define MESSAGE_SIZE 2048
#define ESCAPED_SIZE (4 * MESSAGE_SIZE)
#define SINK_SYSLOG (-1)

static const struct {
	const char *label;
	int priority;
} levels[] = {
	[LOG_LEVEL_ERROR] = { "error: ", LOG_ERR },
	[LOG_LEVEL_WARN] = { "warning: ", LOG_WARNING },
	[LOG_LEVEL_INFO] = { "", LOG_INFO },
	[LOG_LEVEL_DEBUG] = { "debug: ", LOG_DEBUG },
};

static _Atomic enum log_level threshold = LOG_LEVEL_INFO;
static _Atomic bool timestamps = true;

/* Guards the sink and every struct log_limit. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int sink = STDERR_FILENO;

/* In UTF-8 these are the controls U+0080 to U+009F, which terminals obey. */
static bool is_c1_control(const unsigned char *c)
{
	return c[0] == 0xc2 && c[1] >= 0x80 && c[1] <= 0x9f;
}

static void escape(char *out, const char *message)
{
	for (const unsigned char *c = (const void *)message; *c; c++) {
		if (is_c1_control(c))
			out += sprintf(out, "\\u%04x", *++c);
		else if (*c < ' ' || *c == 0x7f)
			out += sprintf(out, "\\x%02x", *c);
		else
			*out++ = *c;
	}
	*out = '\0';
}

static void format_time(char *out, size_t size)
{
	struct timespec now;
	struct tm utc;
	size_t len;

	clock_gettime(CLOCK_REALTIME, &now);
	len = strftime(out, size, "%FT%T", gmtime_r(&now.tv_sec, &utc));
	snprintf(out + len, size - len, ".%03lluZ ",
		 now.tv_nsec / NSEC_PER_MSEC);
}

/* The variable is inherited, also by those whose stderr is something else. */
static bool stderr_is_journal(void)
{
	const char *stream = getenv("JOURNAL_STREAM");
	struct stat st;
	char ours[48];

	if (!stream || fstat(STDERR_FILENO, &st))
		return false;
	snprintf(ours, sizeof(ours), "%llu:%llu", (u64)st.st_dev,
		 (u64)st.st_ino);
	return !strcmp(stream, ours);
}

/* The journal adds the time and our name, and reads a priority. */
static void format_prefix(char *out, size_t size, enum log_level level)
{
	char stamp[40] = "";

	if (sink == STDERR_FILENO && stderr_is_journal()) {
		snprintf(out, size, "<%d>", levels[level].priority);
		return;
	}
	if (timestamps || sink != STDERR_FILENO)
		format_time(stamp, sizeof(stamp));
	snprintf(out, size, "%sriofs: ", stamp);
}

/* One write per line, so that processes can share a file. */
static void emit(enum log_level level, const char *message)
{
	static char escaped[ESCAPED_SIZE], line[ESCAPED_SIZE + 64];
	char prefix[48];
	int len;

	escape(escaped, message);
	if (sink == SINK_SYSLOG) {
		syslog(levels[level].priority, "%s", escaped);
		return;
	}
	format_prefix(prefix, sizeof(prefix), level);
	len = snprintf(line, sizeof(line), "%s%s%s\n", prefix,
		       levels[level].label, escaped);
	while (write(sink, line, len) < 0 && errno == EINTR)
		;
}

static bool limit_admits(struct log_limit *limit, enum log_level level)
{
	u64 now = clock_now_ms();
	char note[64];

	if (now >= limit->interval_end_ms) {
		if (limit->dropped) {
			snprintf(note, sizeof(note),
				 "%u lines like the next were left out",
				 limit->dropped);
			emit(level, note);
		}
		*limit = (struct log_limit){ now + LOG_LIMIT_INTERVAL_MS, 0,
					     0 };
	}
	if (limit->written == LOG_LIMIT_BURST) {
		limit->dropped++;
		return false;
	}
	limit->written++;
	return true;
}

void log_write(struct log_limit *limit, enum log_level level,
	       const char *format, ...)
{
	char message[MESSAGE_SIZE];
	int saved_errno = errno;
	va_list args;

	if (level > threshold)
		return;
	va_start(args, format);
	vsnprintf(message, sizeof(message), format, args);
	va_end(args);

	pthread_mutex_lock(&lock);
	if (!limit || limit_admits(limit, level))
		emit(level, message);
	pthread_mutex_unlock(&lock);
	errno = saved_errno;
}

void log_set_level(enum log_level level)
{
	threshold = level;
}

void log_set_timestamps(bool on)
{
	timestamps = on;
}

static void set_sink(int fd)
{
	pthread_mutex_lock(&lock);
	if (sink > STDERR_FILENO)
		close(sink);
	sink = fd;
	pthread_mutex_unlock(&lock);
}

int log_to_file(const char *path)
{
	int fd = open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0640);

	if (fd < 0)
		return -errno;
	set_sink(fd);
	return 0;
}

void log_to_syslog(void)
{
	openlog("riofs", LOG_PID, LOG_DAEMON);
	set_sink(SINK_SYSLOG);
}

void log_to_stderr(void)
{
	set_sink(STDERR_FILENO);
}

void log_detach(void)
{
	bool on_stderr;

	pthread_mutex_lock(&lock);
	on_stderr = sink == STDERR_FILENO;
	pthread_mutex_unlock(&lock);
	if (on_stderr)
		log_to_syslog();
}
