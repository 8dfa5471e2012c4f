/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Imitation PMUs for the lab's guest; the module refuses to load anywhere else.
 *
 * Every count is a function of the clock that the perf core itself uses for time_enabled and
 * time_running, so count = rate x time_running holds exactly, however slow the host is.
 * Grouping, rotation, inheritance, cgroups and permissions are left to the real perf core.
 */
#include <linux/perf_event.h>
#include <linux/proc_fs.h>
#include <linux/topology.h>

#define MAX_CPUS	16
#define MAX_SOCKETS	2
#define MAX_COUNTERS	8
#define NO_COUNTER	0u		/* free running: always schedulable */

enum kind { CORE, ATOM, IMC, IMC_FREE, CHA, POWER };

/* What is on the counters of one CPU (core PMUs) or of one socket's box (uncore PMUs). */
struct occupancy {
	int n;
	struct perf_event *events[MAX_COUNTERS];
};

struct lab_pmu {
	struct pmu pmu;
	const char *name;
	enum kind kind;
	int box;
	bool registered;
	struct cpumask cpus;			/* core PMUs only */
	struct occupancy busy[MAX_CPUS];
};

/* Per-event state, kept in fields of hw_perf_event that only the driver uses. */
#define ev_config(e)	((e)->hw.config)
#define ev_rate(e)	((e)->hw.last_tag)
#define ev_counters(e)	((e)->hw.config_base)
#define ev_group(e)	((e)->hw.event_base)
#define ev_slot(e)	((e)->hw.idx)
#define ev_asked_cpu(e)	((e)->hw.last_cpu)

extern struct cpumask socket_readers;		/* the uncore PMUs' cpumask */

static inline struct lab_pmu *lab(struct pmu *pmu)
{
	return container_of(pmu, struct lab_pmu, pmu);
}

static inline bool is_core(const struct lab_pmu *p)
{
	return p->kind == CORE || p->kind == ATOM;
}

static inline unsigned int reader_for(unsigned int cpu)
{
	return cpumask_any_and(&socket_readers, topology_core_cpumask(cpu));
}

/* rates.c */
int decode_core(struct lab_pmu *p, struct perf_event *e);
int decode_uncore(struct lab_pmu *p, struct perf_event *e);
u64 true_total(struct perf_event *e, u64 ns);

/* counters.c */
bool group_fits(struct perf_event *e);
int lab_add(struct perf_event *e, int flags);
void lab_del(struct perf_event *e, int flags);
void lab_start(struct perf_event *e, int flags);
void lab_stop(struct perf_event *e, int flags);
void lab_read(struct perf_event *e);

/* ledger.c */
extern const struct proc_ops ledger_ops;
void ledger_record(struct perf_event *e, int error);
void ledger_record_close(struct perf_event *e);

/* sysfs.c */
extern const struct attribute_group *sysfs_files[][5], *sysfs_plain_core_files[];
