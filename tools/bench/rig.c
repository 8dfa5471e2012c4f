/* Parts of the benchmark that Python is too large or too slow for. Link it statically.
 *
 *   rig time COMMAND...   run it; print "wall_ns peak_rss_kib wait_status" on descriptor 3
 *   rig until-open COMMAND...
 *                         the same, but its first perf_event_open ends it with SIGSYS
 *   rig threads N         park N threads, print a line, and wake each of them on SIGUSR1
 *   rig forks N           start N children that exit at once, one after the other
 *   rig duty PERCENT      ten times over, compute for that much of 100 ms and sleep for the rest
 *   rig nothing           exit; a workload smaller than any tool
 */
#define _GNU_SOURCE
#include <err.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/filter.h>
#include <linux/futex.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static int bell;

static long long now(void)
{
	struct timespec t;
	clock_gettime(CLOCK_MONOTONIC, &t);
	return t.tv_sec * 1000000000ll + t.tv_nsec;
}

/* A seccomp filter, unlike a tracer, does not slow the system calls that it lets through. */
static void die_at_first_open(void)
{
	struct sock_filter rules[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_perf_event_open, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	struct sock_fprog filter = { sizeof rules / sizeof *rules, rules };
	struct rlimit no_core = { 1, 1 }; /* 1, unlike 0, also stops a dump into a pipe */
	setrlimit(RLIMIT_CORE, &no_core); /* fails only where dumps are off already */
	if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) || prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter))
		err(1, "seccomp");
}

/* fork, not vfork: the kernel charges the RSS from before exec to the new program. */
static int time_command(char **argv)
{
	struct rusage usage;
	int status;
	fcntl(3, F_SETFD, FD_CLOEXEC);
	long long start = now();
	pid_t child = fork();
	if (!child) {
		execv(argv[0], argv);
		err(127, "%s", argv[0]);
	}
	if (wait4(child, &status, 0, &usage) < 0)
		err(1, "wait4");
	dprintf(3, "%lld %ld %d\n", now() - start, usage.ru_maxrss, status);
	return 0;
}

static void *park(void *unused)
{
	for (;;)
		syscall(SYS_futex, &bell, FUTEX_WAIT_PRIVATE, 0, NULL);
	return unused;
}

static int threads(int n)
{
	pthread_attr_t attr;
	pthread_t thread;
	sigset_t wake;
	int signal;
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	sigemptyset(&wake);
	sigaddset(&wake, SIGUSR1);
	sigprocmask(SIG_BLOCK, &wake, NULL);
	pthread_attr_init(&attr);
	pthread_attr_setstacksize(&attr, 1 << 17);
	pthread_attr_setguardsize(&attr, 0);
	for (int i = 1; i < n; i++)
		if (pthread_create(&thread, &attr, park, NULL))
			errx(1, "could start only %d threads", i);
	dprintf(1, "ready\n");
	while (!sigwait(&wake, &signal))
		syscall(SYS_futex, &bell, FUTEX_WAKE_PRIVATE, INT_MAX);
	return 1;
}

static int forks(int n)
{
	while (n--) {
		if (fork() == 0)
			_exit(0);
		if (wait(NULL) < 0)
			err(1, "fork");
	}
	return 0;
}

static int duty(int percent)
{
	for (long round = 1; round <= 10; round++) {
		while (clock() < round * percent * (CLOCKS_PER_SEC / 1000))
			for (volatile int i = 0; i < 10000; i++)
				;
		usleep((100 - percent) * 1000);
	}
	return 0;
}

int main(int argc, char **argv)
{
	if (argc > 2 && !strcmp(argv[1], "time"))
		return time_command(argv + 2);
	if (argc > 2 && !strcmp(argv[1], "until-open")) {
		die_at_first_open();
		return time_command(argv + 2);
	}
	if (argc == 3 && !strcmp(argv[1], "threads"))
		return threads(atoi(argv[2]));
	if (argc == 3 && !strcmp(argv[1], "forks"))
		return forks(atoi(argv[2]));
	if (argc == 3 && !strcmp(argv[1], "duty"))
		return duty(atoi(argv[2]));
	if (argc == 2 && !strcmp(argv[1], "nothing"))
		return 0;
	errx(2, "usage: rig time|until-open COMMAND... | rig threads|forks|duty N | rig nothing");
}
