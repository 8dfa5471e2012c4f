// SPDX-License-Identifier: GPL-2.0
/*
 * Registers the PMUs, admits events to them, and moves uncore counters off a CPU that leaves.
 */
#include <linux/cpuhotplug.h>
#include <linux/dmi.h>
#include <linux/module.h>

#include "labpmu.h"

static bool hybrid;
module_param(hybrid, bool, 0444);
MODULE_PARM_DESC(hybrid, "cpu_core (first half of the CPUs) and cpu_atom instead of cpu");

struct cpumask socket_readers;
static int hotplug_state;

static int lab_event_init(struct perf_event *e)
{
	struct lab_pmu *p = lab(e->pmu);
	u32 type = e->attr.type;
	int error;

	if (type != e->pmu->type &&
	    !(is_core(p) && (type == PERF_TYPE_HARDWARE || type == PERF_TYPE_HW_CACHE)))
		return -ENOENT;

	ev_config(e) = e->attr.config;
	ev_group(e) = e->group_leader->id;
	ev_asked_cpu(e) = e->cpu;
	error = is_core(p) ? decode_core(p, e) : decode_uncore(p, e);
	if (!error && !is_core(p) && event_has_any_exclude_flag(e))
		error = -EINVAL;
	if (!error && !group_fits(e))
		error = -EINVAL;
	if (error)
		ledger_record(e, error);
	else
		e->destroy = ledger_record_close;
	return error;
}

static bool lab_filter(struct pmu *pmu, int cpu)
{
	return !cpumask_test_cpu(cpu, &lab(pmu)->cpus);
}

static struct lab_pmu pmus[] = {
	{ .name = "cpu_core", .kind = CORE },
	{ .name = "cpu_atom", .kind = ATOM },
	{ .name = "uncore_cha_0", .kind = CHA, .box = 0 },
	{ .name = "uncore_cha_1", .kind = CHA, .box = 1 },
	{ .name = "uncore_imc_0", .kind = IMC, .box = 0 },
	{ .name = "uncore_imc_1", .kind = IMC, .box = 1 },
	{ .name = "uncore_imc_2", .kind = IMC, .box = 2 },
	{ .name = "uncore_imc_3", .kind = IMC, .box = 3 },
	{ .name = "uncore_imc_free_running_0", .kind = IMC_FREE },
	{ .name = "power", .kind = POWER },
};
#define for_each_lab_pmu(p) for (struct lab_pmu *p = pmus; p < pmus + ARRAY_SIZE(pmus); p++)

static int cpu_arrives(unsigned int cpu)
{
	if (reader_for(cpu) >= nr_cpu_ids)
		cpumask_set_cpu(cpu, &socket_readers);
	return 0;
}

static int cpu_leaves(unsigned int cpu)
{
	unsigned int heir = cpumask_any_but(topology_core_cpumask(cpu), cpu);

	if (!cpumask_test_and_clear_cpu(cpu, &socket_readers) || heir >= nr_cpu_ids)
		return 0;
	cpumask_set_cpu(heir, &socket_readers);
	for_each_lab_pmu(p)
		if (p->registered && !is_core(p))
			perf_pmu_migrate_context(&p->pmu, cpu, heir);
	return 0;
}

static int register_one(struct lab_pmu *p)
{
	int cpu, error;

	p->pmu = (struct pmu) {
		.module = THIS_MODULE,
		.attr_groups = sysfs_files[p->kind],
		.task_ctx_nr = is_core(p) ? perf_hw_context : perf_invalid_context,
		.capabilities = PERF_PMU_CAP_NO_INTERRUPT,
		.event_init = lab_event_init,
		.add = lab_add,
		.del = lab_del,
		.start = lab_start,
		.stop = lab_stop,
		.read = lab_read,
	};
	if (is_core(p) && hybrid) {
		for_each_possible_cpu(cpu)
			if ((cpu < nr_cpu_ids / 2) == (p->kind == CORE))
				cpumask_set_cpu(cpu, &p->cpus);
		p->pmu.capabilities |= PERF_PMU_CAP_EXTENDED_HW_TYPE;
		p->pmu.filter = lab_filter;
	} else if (p->kind == CORE) {
		p->name = "cpu";
		p->pmu.attr_groups = sysfs_plain_core_files;
		cpumask_copy(&p->cpus, cpu_possible_mask);
	} else if (p->kind == ATOM) {
		return 0;
	}
	error = perf_pmu_register(&p->pmu, p->name, p->kind == CORE ? PERF_TYPE_RAW : -1);
	p->registered = !error;
	return error;
}

static void unregister_all(void)
{
	remove_proc_entry("labpmu", NULL);
	cpuhp_remove_state_nocalls(hotplug_state);
	for_each_lab_pmu(p)
		if (p->registered)
			perf_pmu_unregister(&p->pmu);
}

static int __init lab_init(void)
{
	if (!strstr(dmi_get_system_info(DMI_PRODUCT_NAME) ?: "", "evstat-lab"))
		return -ENODEV;		/* not the lab's guest */
	if (nr_cpu_ids > MAX_CPUS || topology_max_packages() > MAX_SOCKETS)
		return -ERANGE;

	hotplug_state = cpuhp_setup_state(CPUHP_AP_ONLINE_DYN, "labpmu:online", cpu_arrives, cpu_leaves);
	if (hotplug_state < 0)
		return hotplug_state;
	proc_create("labpmu", 0644, NULL, &ledger_ops);
	for_each_lab_pmu(p) {
		int error = register_one(p);

		if (error) {
			unregister_all();
			return error;
		}
	}
	return 0;
}

module_init(lab_init);
module_exit(unregister_all);
MODULE_DESCRIPTION("Imitation PMUs with known rates, for the evstat lab's guest");
MODULE_LICENSE("GPL");
