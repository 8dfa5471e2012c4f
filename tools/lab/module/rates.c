// SPDX-License-Identifier: GPL-2.0
/*
 * What each config means: how fast it counts, and which counters it may use.
 * ../README.md lists the same facts.
 */
#include <linux/math64.h>
#include <linux/sizes.h>

#include "labpmu.h"

#define GENERAL		0x0fu		/* counters 0-3 */
#define FIXED(n)	(0x10u << (n))
#define MILLION		1000000ULL
#define CODE(ev, umask)	((umask) << 8 | (ev))

#define EV_CPU_TAG	0x70
#define EV_BURST	0x71
#define BURST_PERIOD	(400 * NSEC_PER_MSEC)
#define BURST_LENGTH	(100 * NSEC_PER_MSEC)

/* Any code without a meaning of its own: event x 1e6 + umask x 1e3 + cmask a second. */
static u64 plain_rate(u64 config)
{
	return (config & 0xff) * MILLION + (config >> 8 & 0xff) * 1000 + (config >> 24 & 0xff);
}

#define HW(id)			PERF_TYPE_HARDWARE, PERF_COUNT_HW_##id
#define CACHE(c, op, result)	PERF_TYPE_HW_CACHE, (PERF_COUNT_HW_CACHE_##c | \
				PERF_COUNT_HW_CACHE_OP_##op << 8 | PERF_COUNT_HW_CACHE_RESULT_##result << 16)
#define RAW_ONLY		PERF_TYPE_RAW, 0

static const struct core_event {
	u32 legacy_type;
	u64 legacy_config, code, millions;
	unsigned int counters;
} core_events[] = {
	{ HW(INSTRUCTIONS),		CODE(0xc0, 0x00), 3000, GENERAL | FIXED(0) },
	{ HW(CPU_CYCLES),		CODE(0x3c, 0x00), 2000, GENERAL | FIXED(1) },
	{ HW(REF_CPU_CYCLES),		CODE(0x00, 0x03), 1000, FIXED(2) },
	{ HW(BUS_CYCLES),		CODE(0x3c, 0x01),  100, GENERAL },
	{ HW(BRANCH_INSTRUCTIONS),	CODE(0xc4, 0x00),  600, GENERAL },
	{ HW(BRANCH_MISSES),		CODE(0xc5, 0x00),   12, GENERAL },
	{ HW(CACHE_REFERENCES),		CODE(0x2e, 0x4f),   40, GENERAL },
	{ HW(CACHE_MISSES),		CODE(0x2e, 0x41),   10, GENERAL },
	{ CACHE(L1D, READ, ACCESS),	CODE(0xd0, 0x81),  800, GENERAL },
	{ CACHE(L1D, READ, MISS),	CODE(0x51, 0x01),   32, GENERAL },
	{ CACHE(L1D, WRITE, ACCESS),	CODE(0xd0, 0x82),  400, GENERAL },
	{ CACHE(L1I, READ, MISS),	CODE(0x83, 0x02),    7, GENERAL },
	{ CACHE(LL, READ, ACCESS),	CODE(0x73, 0x01),   20, GENERAL },
	{ CACHE(LL, READ, MISS),	CODE(0x73, 0x02),    6, GENERAL },
	{ CACHE(DTLB, READ, ACCESS),	CODE(0xd0, 0x81),  800, GENERAL },
	{ CACHE(DTLB, READ, MISS),	CODE(0x08, 0x0e),    2, GENERAL },
	{ CACHE(ITLB, READ, MISS),	CODE(0x85, 0x0e),    1, GENERAL },
	{ CACHE(BPU, READ, ACCESS),	CODE(0xc4, 0x00),  600, GENERAL },
	{ CACHE(BPU, READ, MISS),	CODE(0xc5, 0x00),   12, GENERAL },
	{ RAW_ONLY,			CODE(0x00, 0x01), 3000, FIXED(0) },
	{ RAW_ONLY,			CODE(0x00, 0x02), 2000, FIXED(1) },
	{ RAW_ONLY,			EV_CPU_TAG,	   100, GENERAL },
	{ RAW_ONLY,			EV_BURST,	   400, GENERAL },
};

int decode_core(struct lab_pmu *p, struct perf_event *e)
{
	struct perf_event_attr *attr = &e->attr;
	bool legacy = attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_HW_CACHE;
	const struct core_event *known = NULL;
	int quarters;

	for (int i = 0; i < ARRAY_SIZE(core_events) && !known; i++) {
		const struct core_event *c = &core_events[i];

		if (legacy ? c->legacy_type == attr->type && c->legacy_config == attr->config
			   : c->code == attr->config)
			known = c;
	}
	if (legacy && !known)
		return -ENOENT;
	if (e->cpu >= 0 && !cpumask_test_cpu(e->cpu, &p->cpus))
		return -ENOENT;
	if (attr->precise_ip)
		return -EOPNOTSUPP;

	if (known) {
		ev_config(e) = known->code;
		ev_rate(e) = known->millions * MILLION;
		ev_counters(e) = known->counters;
	} else {
		u8 code = attr->config;

		ev_rate(e) = plain_rate(attr->config);
		ev_counters(e) = code == 0x74 ? BIT(2) : code == 0x75 ? BIT(0) | BIT(1) : GENERAL;
	}
	if (p->kind == ATOM)
		ev_rate(e) /= ev_rate(e) == 3000 * MILLION ? 4 : 2;
	quarters = attr->exclude_host ? 0 : 3 * !attr->exclude_user + !attr->exclude_kernel;
	ev_rate(e) = ev_rate(e) * quarters / 4;
	return 0;
}

int decode_uncore(struct lab_pmu *p, struct perf_event *e)
{
	u64 config = e->attr.config, cas_per_mib = SZ_1M / 64, weight;
	int socket;

	if (e->cpu < 0 || is_sampling_event(e) || reader_for(e->cpu) >= nr_cpu_ids)
		return -EINVAL;
	/* Like Intel's drivers: any CPU is accepted, and stands for its whole socket. */
	e->cpu = reader_for(e->cpu);
	socket = topology_physical_package_id(e->cpu);
	weight = p->box + 1 + 10 * socket;

	ev_counters(e) = GENERAL;
	ev_rate(e) = plain_rate(config) * weight;
	switch (p->kind) {
	case IMC:
		if (config == CODE(0x04, 0x03))
			ev_rate(e) = 100 * cas_per_mib * weight;
		else if (config == CODE(0x04, 0x0c))
			ev_rate(e) = 50 * cas_per_mib * weight;
		else if (!config)
			ev_rate(e) = 1200 * MILLION;
		return 0;
	case CHA:
		if ((config & 0xff) == 0x36)
			ev_counters(e) = BIT(0);
		else if (!config)
			ev_rate(e) = 2400 * MILLION;
		return 0;
	case IMC_FREE:
		ev_counters(e) = NO_COUNTER;
		ev_rate(e) = 800 * MILLION;
		return config == CODE(0xff, 0x10) ? 0 : -EINVAL;
	default:	/* POWER: watts, in units of 2^-32 J */
		ev_counters(e) = NO_COUNTER;
		ev_rate(e) = (config == 2 ? 50ULL + 20 * socket : 5ULL + 2 * socket) << 32;
		return config == 2 || config == 3 ? 0 : -EINVAL;
	}
}

/* What a counter that never left the PMU would show after `ns` of enabled time. */
u64 true_total(struct perf_event *e, u64 ns)
{
	u64 rate = ev_rate(e);

	if (is_core(lab(e->pmu)) && ev_config(e) == EV_CPU_TAG)
		rate *= smp_processor_id() + 1;
	if (is_core(lab(e->pmu)) && ev_config(e) == EV_BURST)
		ns = ns / BURST_PERIOD * BURST_LENGTH + min_t(u64, ns % BURST_PERIOD, BURST_LENGTH);
	return mul_u64_u64_div_u64(ns, rate, NSEC_PER_SEC);
}
