// SPDX-License-Identifier: GPL-2.0
/*
 * Puts events on counters, under each event's constraints, and advances their counts.
 */
#include <linux/module.h>

#include "labpmu.h"

static uint taken;
module_param(taken, uint, 0644);
MODULE_PARM_DESC(taken, "mask of core counters held by someone else: ignored at open, missed at run time");

/* The event's time_enabled at this moment, from the clock the core last updated. */
static u64 enabled_now(struct perf_event *e)
{
	u64 now = e->cgrp ? per_cpu_ptr(e->cgrp->info, e->cpu)->time : e->ctx->time;

	return e->total_time_enabled + (now - e->tstamp);
}

void lab_read(struct perf_event *e)
{
	u64 now, before;

	if (e->hw.state & PERF_HES_STOPPED)
		return;
	now = enabled_now(e);
	before = local64_xchg(&e->hw.prev_count, now);
	local64_add(true_total(e, now) - true_total(e, before), &e->count);
}

void lab_start(struct perf_event *e, int flags)
{
	local64_set(&e->hw.prev_count, enabled_now(e));
	e->hw.state = 0;
}

void lab_stop(struct perf_event *e, int flags)
{
	lab_read(e);
	e->hw.state = PERF_HES_STOPPED | PERF_HES_UPTODATE;
}

/* Can each of the n events have a counter of its own among `vacant`? */
static bool fits(struct perf_event **events, int n, unsigned long vacant)
{
	unsigned long choices;
	int counter;

	if (!n)
		return true;
	choices = ev_counters(events[0]) & vacant;
	for_each_set_bit(counter, &choices, MAX_COUNTERS)
		if (fits(events + 1, n - 1, vacant & ~BIT(counter)))
			return true;
	return false;
}

static bool place(struct occupancy *o, struct perf_event *e, unsigned long vacant)
{
	if (ev_counters(e) == NO_COUNTER)
		return true;
	if (o->n == MAX_COUNTERS)
		return false;
	o->events[o->n] = e;
	if (!fits(o->events, o->n + 1, vacant))
		return false;
	o->n++;
	return true;
}

/* Like x86: a group must fit on an empty PMU, and may hold no other hardware PMU's event. */
bool group_fits(struct perf_event *e)
{
	struct perf_event *leader = e->group_leader, *member;
	struct occupancy trial = {};

	if (leader == e)
		return true;
	if (!is_software_event(leader) && (leader->pmu != e->pmu || !place(&trial, leader, ~0UL)))
		return false;
	for_each_sibling_event(member, leader) {
		if (is_software_event(member) || member->state <= PERF_EVENT_STATE_OFF)
			continue;
		if (member->pmu != e->pmu || !place(&trial, member, ~0UL))
			return false;
	}
	return place(&trial, e, ~0UL);
}

int lab_add(struct perf_event *e, int flags)
{
	struct lab_pmu *p = lab(e->pmu);
	int cpu = smp_processor_id();

	ev_slot(e) = is_core(p) ? cpu : topology_physical_package_id(cpu);
	if (!place(&p->busy[ev_slot(e)], e, is_core(p) ? ~(unsigned long)READ_ONCE(taken) : ~0UL))
		return -EAGAIN;
	e->hw.state = PERF_HES_STOPPED | PERF_HES_UPTODATE;
	if (flags & PERF_EF_START)
		lab_start(e, 0);
	return 0;
}

void lab_del(struct perf_event *e, int flags)
{
	struct occupancy *o = &lab(e->pmu)->busy[ev_slot(e)];

	lab_stop(e, PERF_EF_UPDATE);
	for (int i = 0; i < o->n; i++)
		if (o->events[i] == e)
			o->events[i] = o->events[--o->n];
}
