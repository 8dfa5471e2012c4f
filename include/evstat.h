/* Regions for evstat, in C (99 or later) and C++. Copy this file; there is nothing to link.
 *
 *     evstat_begin("parse");
 *     parse(text);
 *     evstat_end("parse");
 *
 * `evstat --regions` reports what each thread counted between the two. In any other run they do
 * nothing. They hold no descriptor, allocate nothing, raise no signal and keep errno.
 *
 * SPDX-License-Identifier: MIT OR Apache-2.0
 */
#ifndef EVSTAT_H
#define EVSTAT_H

#include <errno.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

/* <unistd.h> hides syscall(2) under -std=c99. The label names it without a second declaration. */
extern long evstat_syscall_(long number, ...) __asm__("syscall");

/* The value of EVSTAT_SOCKET, or "". It is looked up once in each source file. */
static inline const char *evstat_address_(void) {
    static const char *cached;
    const char *address = __atomic_load_n(&cached, __ATOMIC_RELAXED);

    if (!address) {
        address = getenv("EVSTAT_SOCKET");
        if (!address) address = "";
        __atomic_store_n(&cached, address, __ATOMIC_RELAXED);
    }
    return address;
}

/* Sends one mark on a connection of its own. Returns the reply, or 0 if there is none. */
static inline char evstat_mark_(const char *edge, const char *name) {
    const char *at = evstat_address_();
    size_t at_length = strlen(at);
    struct sockaddr_un address;
    char line[256], reply = 0;
    int saved_errno = errno, length, fd;
    long result;

    /* The address is abstract: its '@' stands for a NUL. */
    if (at_length > sizeof address.sun_path) return 0;
    memset(&address, 0, sizeof address);
    address.sun_family = AF_UNIX;
    memcpy(address.sun_path + 1, at + 1, at_length - 1);
    at_length += offsetof(struct sockaddr_un, sun_path);

    /* A name that is cut here is too long anyway, which evstat reports. */
    length = snprintf(line, sizeof line, "thread %d %.5s %.220s", (int)evstat_syscall_(SYS_gettid), edge, name);
    for (int i = 0; i < length; i++)
        if (line[i] == '\n') line[i] = ' ';
    line[length++] = '\n';

    fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd >= 0) {
        do result = connect(fd, (struct sockaddr *)&address, (socklen_t)at_length);
        while (result < 0 && errno == EINTR);

        if (result == 0 && send(fd, line, (size_t)length, MSG_NOSIGNAL) == length)
            while (recv(fd, &reply, 1, 0) < 0 && errno == EINTR) continue;
        close(fd);
    }

    errno = saved_errno;
    return reply;
}

/* The calling thread enters the region `name`. */
static inline void evstat_begin(const char *name) {
    if (*evstat_address_() == '@') evstat_mark_("begin", name);
}

/* The calling thread leaves the region `name`. */
static inline void evstat_end(const char *name) {
    if (*evstat_address_() != '@') return;

    /* With '?', evstat asks for an empty region, to learn what marks cost. */
    while (evstat_mark_("end", name) == '?') {
        name = "(empty)";
        evstat_mark_("begin", name);
    }
}

#ifdef __cplusplus
namespace evstat {

/* A region that lasts as long as this object. `name` must live as long. */
class Region {
public:
    explicit Region(const char *name) : name_(name) { evstat_begin(name_); }
    ~Region() { evstat_end(name_); }
    Region(const Region &) = delete;
    Region &operator=(const Region &) = delete;

private:
    const char *name_;
};

}
#endif

#endif
