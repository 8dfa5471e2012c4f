/* ladder PROCESSES THREADS: process k is named pk and thread k is named tk. Each makes k calls of
 * getppid(2) and ends. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static void step(char kind, long k)
{
	char name[16];

	snprintf(name, sizeof name, "%c%d", kind, (int)k);
	prctl(PR_SET_NAME, name);
	while (k--)
		syscall(SYS_getppid);
}

static void *thread_step(void *k)
{
	step('t', (long)k);
	return NULL;
}

int main(int argc, char **argv)
{
	if (argc != 3)
		return 2;
	for (long k = 1; k <= atol(argv[1]); k++) {
		if (fork() == 0) {
			step('p', k);
			_exit(0);
		}
		wait(NULL);
	}
	for (long k = 1; k <= atol(argv[2]); k++) {
		pthread_t thread;

		if (pthread_create(&thread, NULL, thread_step, (void *)k) || pthread_join(thread, NULL))
			return 1;
	}
	return 0;
}
