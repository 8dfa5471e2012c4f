/*
 * An LD_PRELOAD library for check-encodings. Every perf_event_open succeeds without reaching the
 * kernel, and its type and config words are appended to the file $OPEN_LOG.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Where config and config1 to config4 lie. The installed header may be too old to have them all. */
static const size_t config_offsets[] = { 8, 56, 64, 128, 136 };

static int log_open(const unsigned char *attr)
{
	FILE *log = fopen(getenv("OPEN_LOG"), "a");
	uint32_t type, size;

	if (!log)
		abort();
	memcpy(&type, attr, sizeof(type));
	memcpy(&size, attr + sizeof(type), sizeof(size));

	fprintf(log, "%" PRIu32, type);
	for (size_t i = 0; i < sizeof(config_offsets) / sizeof(*config_offsets); i++) {
		uint64_t word = 0;

		if (config_offsets[i] + sizeof(word) <= size)
			memcpy(&word, attr + config_offsets[i], sizeof(word));
		fprintf(log, " %" PRIu64, word);
	}
	fputc('\n', log);
	fclose(log);

	return open("/dev/zero", O_RDONLY | O_CLOEXEC);
}

long syscall(long number, ...)
{
	long (*real_syscall)(long, ...) = dlsym(RTLD_NEXT, "syscall");
	long args[6];
	va_list list;

	va_start(list, number);
	for (int i = 0; i < 6; i++)
		args[i] = va_arg(list, long);
	va_end(list);

	if (number == SYS_perf_event_open)
		return log_open((const unsigned char *)args[0]);
	return real_syscall(number, args[0], args[1], args[2], args[3], args[4], args[5]);
}
