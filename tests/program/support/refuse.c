/* refuse perf|newer COMMAND...: runs a command under a seccomp filter.
 * "perf" makes perf_event_open fail with EPERM, as a container runtime's default filter does.
 * "newer" makes every call that Linux 3.14 lacks fail with ENOSYS; renameat2 was the first after it. */
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(int argc, char **argv) {
    int newer = argc > 1 && strcmp(argv[1], "newer") == 0;
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | (newer ? BPF_JGE : BPF_JEQ) | BPF_K, newer ? SYS_renameat2 : SYS_perf_event_open, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | (newer ? ENOSYS : EPERM)),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = {sizeof steps / sizeof *steps, steps};
    if (argc > 2 && prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0)
        execv(argv[2], argv + 2);
    perror("refuse");
    return 99;
}
