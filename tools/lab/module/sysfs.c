// SPDX-License-Identifier: GPL-2.0
/*
 * Each PMU's folder in sysfs: formats, aliases with their scales, and CPU lists.
 */
#include "labpmu.h"

static ssize_t text_show(struct device *dev, struct device_attribute *attr, char *page)
{
	return sysfs_emit(page, "%s\n", container_of(attr, struct perf_pmu_events_attr, attr)->event_str);
}

static ssize_t cpus_show(struct device *dev, struct device_attribute *attr, char *page)
{
	struct lab_pmu *p = lab(dev_get_drvdata(dev));
	struct cpumask online;

	cpumask_and(&online, is_core(p) ? &p->cpus : &socket_readers, cpu_online_mask);
	return cpumap_print_to_pagebuf(true, page, &online);
}

#define FILE_(file, reader, text) (&(struct perf_pmu_events_attr) { \
	.attr = { .attr = { .name = file, .mode = 0444 }, .show = reader }, .event_str = text }.attr.attr)
#define TEXT(file, text)	FILE_(file, text_show, text)
#define SCALED(file, text, scale, unit) TEXT(file, text), TEXT(file ".scale", scale), TEXT(file ".unit", unit)
#define FOLDER(id, folder, ...) \
	static const struct attribute_group id = { .name = folder, .attrs = (struct attribute *[]) { __VA_ARGS__, NULL } }
#define COMMON_FORMATS \
	TEXT("event", "config:0-7"), TEXT("umask", "config:8-15"), TEXT("edge", "config:18"), TEXT("inv", "config:23")

FOLDER(cpus_file, NULL, FILE_("cpus", cpus_show, NULL));
FOLDER(cpumask_file, NULL, FILE_("cpumask", cpus_show, NULL));
FOLDER(core_caps, "caps", TEXT("max_precise", "0"), TEXT("pmu_name", "lab"));
FOLDER(core_formats, "format", COMMON_FORMATS, TEXT("pc", "config:19"), TEXT("any", "config:21"),
       TEXT("cmask", "config:24-31"), TEXT("offcore_rsp", "config1:0-63"),
       TEXT("ldlat", "config1:0-15"), TEXT("frontend", "config1:0-23"));
FOLDER(core_aliases, "events", TEXT("cpu-cycles", "event=0x3c"), TEXT("instructions", "event=0xc0"),
       TEXT("ref-cycles", "event=0x00,umask=0x03"), TEXT("bus-cycles", "event=0x3c,umask=0x01"),
       TEXT("branch-instructions", "event=0xc4"), TEXT("branch-misses", "event=0xc5"),
       TEXT("cache-references", "event=0x2e,umask=0x4f"), TEXT("cache-misses", "event=0x2e,umask=0x41"),
       TEXT("cpu_tag", "event=0x70"), TEXT("burst", "event=0x71"));
FOLDER(imc_formats, "format", COMMON_FORMATS, TEXT("thresh", "config:24-31"));
FOLDER(imc_aliases, "events", TEXT("clockticks", "event=0x00,umask=0x00"),
       SCALED("cas_count_read", "event=0x04,umask=0x03", "6.103515625e-5", "MiB"),
       SCALED("cas_count_write", "event=0x04,umask=0x0c", "6.103515625e-5", "MiB"));
FOLDER(free_formats, "format", TEXT("event", "config:0-7"), TEXT("umask", "config:8-15"));
FOLDER(free_aliases, "events", TEXT("dclk", "event=0xff,umask=0x10"));
FOLDER(cha_formats, "format", COMMON_FORMATS, TEXT("thresh", "config:24-31"),
       TEXT("tid_en", "config:19"), TEXT("filter_tid", "config1:0-8"));
FOLDER(power_formats, "format", TEXT("event", "config:0-7"));
FOLDER(power_aliases, "events",
       SCALED("energy-pkg", "event=0x02", "2.3283064365386962890625e-10", "Joules"),
       SCALED("energy-ram", "event=0x03", "2.3283064365386962890625e-10", "Joules"));

const struct attribute_group *sysfs_plain_core_files[] = { &core_formats, &core_aliases, &core_caps, NULL };
const struct attribute_group *sysfs_files[][5] = {
	[CORE] = { &core_formats, &core_aliases, &core_caps, &cpus_file },
	[ATOM] = { &core_formats, &core_aliases, &core_caps, &cpus_file },
	[IMC] = { &imc_formats, &imc_aliases, &cpumask_file },
	[IMC_FREE] = { &free_formats, &free_aliases, &cpumask_file },
	[CHA] = { &cha_formats, &cpumask_file },
	[POWER] = { &power_formats, &power_aliases, &cpumask_file },
};
