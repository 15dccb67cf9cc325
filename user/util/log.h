/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The process's log. Any thread may call anything here, and errno is kept.
 * A message is one line, without its newline: control characters in it are
 * escaped, so users' text can be passed as it is.
 */
#ifndef USER_UTIL_LOG_H
#define USER_UTIL_LOG_H

#include "proto/base.h"

enum log_level {
	LOG_LEVEL_ERROR,
	LOG_LEVEL_WARN,
	LOG_LEVEL_INFO, /* the last one shown, by default */
	LOG_LEVEL_DEBUG,
};

/* What stands before the message in a line of LOG_LEVEL_ERROR. */
#define LOG_ERROR_MARK "riofs: error: "

/* One call site may write this many lines in each interval. */
#define LOG_LIMIT_BURST 10
#define LOG_LIMIT_INTERVAL_MS 5000

struct log_limit {
	u64 interval_end_ms;
	u32 written;
	u32 dropped;
};

void log_set_level(enum log_level level);

/*
 * Lines go to stderr, with the time unless this says otherwise. If stderr is the
 * journal, they have a priority instead.
 */
void log_set_timestamps(bool on);

/* Appends to @path from now on. Returns 0 or a negative errno. */
int log_to_file(const char *path);
void log_to_syslog(void);
void log_to_stderr(void);

/*
 * For a process about to close its stderr: a log file stays in use, and
 * otherwise lines go to syslog.
 */
void log_detach(void);

/* @limit may be NULL. */
__attribute__((format(printf, 3, 4))) void log_write(struct log_limit *limit,
						     enum log_level level,
						     const char *format, ...);

#define log_error(...) log_write(NULL, LOG_LEVEL_ERROR, __VA_ARGS__)
#define log_warn(...) log_write(NULL, LOG_LEVEL_WARN, __VA_ARGS__)
#define log_info(...) log_write(NULL, LOG_LEVEL_INFO, __VA_ARGS__)
#define log_debug(...) log_write(NULL, LOG_LEVEL_DEBUG, __VA_ARGS__)

/* For what a peer or an application can cause at will. */
#define log_ratelimited(level, ...)                      \
	do {                                             \
		static struct log_limit __limit;         \
		log_write(&__limit, level, __VA_ARGS__); \
	} while (0)

#define log_error_ratelimited(...) log_ratelimited(LOG_LEVEL_ERROR, __VA_ARGS__)
#define log_warn_ratelimited(...) log_ratelimited(LOG_LEVEL_WARN, __VA_ARGS__)
#define log_info_ratelimited(...) log_ratelimited(LOG_LEVEL_INFO, __VA_ARGS__)

#endif
