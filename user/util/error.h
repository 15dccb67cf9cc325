/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A failure as the user will read it: the thing, the cause and the remedy, as
 * in "10.0.0.1:7470: nobody is listening; start riofs csd there".
 *
 * The function that knows the cause fills the caller's struct error and returns
 * a negative errno; the top of the program prints it. @err may always be NULL.
 */
#ifndef USER_UTIL_ERROR_H
#define USER_UTIL_ERROR_H

#define ERROR_TEXT_SIZE 1024

struct error {
	char text[ERROR_TEXT_SIZE]; /* unescaped; too long loses its middle */
};

/* Each returns @code, a negative errno. @err->text may be an argument. */
__attribute__((format(printf, 3, 4))) int error_set(struct error *err, int code,
						    const char *format, ...);

/* Puts "TEXT: " before the message that @err already holds. */
__attribute__((format(printf, 3, 4))) int
error_prefix(struct error *err, int code, const char *format, ...);

/* Sets "TEXT: " and the system's words for @code. */
__attribute__((format(printf, 3, 4))) int error_sys(struct error *err, int code,
						    const char *format, ...);

#endif
