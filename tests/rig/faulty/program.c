// SPDX-License-Identifier: GPL-2.0
/* Commits one fault, to show that a sanitizer's report fails a run. */
#include <limits.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

int shared = INT_MAX;
void *object;

static void *clear(void *unused)
{
	shared = 0;
	return NULL;
}

int main(int argc, char **argv)
{
	pthread_t threads[2];

	if (!strcmp(argv[1], "leak")) {
		for (int i = 0; i < 8; i++)
			object = malloc(200);
	} else if (!strcmp(argv[1], "overflow")) {
		shared += argc;
	} else {
		for (int i = 0; i < 2; i++)
			pthread_create(&threads[i], NULL, clear, NULL);
		for (int i = 0; i < 2; i++)
			pthread_join(threads[i], NULL);
	}
	return 0;
}
