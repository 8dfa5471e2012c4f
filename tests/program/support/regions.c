/* Threads that make known numbers of calls in regions, through the header that users get. It is
 * valid as C and as C++. */
#include "evstat.h"

#include <pthread.h>
#include <signal.h>
#include <sys/wait.h>

static pthread_barrier_t barrier;

static void call(long times) {
    while (times-- > 0) getppid();
}

/* All four are inside at once, and make calls outside too. */
static void *work(void *calls) {
    call(7);
    evstat_begin("work");
    pthread_barrier_wait(&barrier);
    call((long)calls);
    pthread_barrier_wait(&barrier);
    evstat_end("work");
    call(7);
    return NULL;
}

static void four_threads(void) {
    pthread_t threads[4];
    pthread_barrier_init(&barrier, NULL, 4);
    for (long i = 0; i < 4; i++) pthread_create(&threads[i], NULL, work, (void *)(5000 * (i + 1)));

    call(1000);
    for (int i = 0; i < 4; i++) pthread_join(threads[i], NULL);
}

static void entries(void) {
    for (int i = 0; i < 10; i++) {
        evstat_begin("step");
        call(30);
        evstat_end("step");
        call(1);
    }
}

static void slow(void) {
    evstat_begin("slow");
    for (int i = 0; i < 5; i++) {
        call(100);
        usleep(40000);
    }
    evstat_end("slow");
}

static void die(void) {
    evstat_begin("whole");
    call(10);
    evstat_end("whole");

    evstat_begin("fatal");
    call(300);
    raise(SIGKILL);
}

/* The child is not in its parent's region, and marks although its descriptors are gone. */
static void fork_inside(void) {
    evstat_begin("parent");
    if (fork() == 0) {
        for (int fd = 3; fd < 64; fd++) close(fd);
        evstat_begin("child");
        call(200);
        evstat_end("child");
        _exit(0);
    }
    wait(NULL);
    call(5);
    evstat_end("parent");
}

int main(int argc, char **argv) {
    for (int i = 1; i < argc; i++) {
        if (!strcmp(argv[i], "threads")) four_threads();
        if (!strcmp(argv[i], "entries")) entries();
        if (!strcmp(argv[i], "slow")) slow();
        if (!strcmp(argv[i], "die")) die();
        if (!strcmp(argv[i], "fork")) fork_inside();
    }
    return 0;
}
