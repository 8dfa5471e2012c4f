// SPDX-License-Identifier: GPL-2.0
/*
 * The ledger, /proc/labpmu: a line for each counter closed or refused. Writing clears it.
 */
#include <linux/seq_file.h>

#include "labpmu.h"

#define LEDGER_LINES 8192

static struct entry {
	const char *pmu;
	u64 config, config1, group, count, enabled, running;
	int cpu, error;
	bool task, pinned, user, kernel;
} ledger[LEDGER_LINES];
static int ledger_used;
static DEFINE_SPINLOCK(ledger_lock);

void ledger_record(struct perf_event *e, int error)
{
	unsigned long flags;

	if (e->parent)		/* an inherited copy: its totals reach the parent */
		return;
	spin_lock_irqsave(&ledger_lock, flags);
	if (ledger_used < LEDGER_LINES)
		ledger[ledger_used++] = (struct entry) {
			.pmu = lab(e->pmu)->name,
			.config = ev_config(e),
			.config1 = e->attr.config1,
			.group = ev_group(e),
			.cpu = ev_asked_cpu(e),
			.task = e->attach_state & PERF_ATTACH_TASK,
			.pinned = e->attr.pinned,
			.user = !e->attr.exclude_user,
			.kernel = !e->attr.exclude_kernel,
			.count = local64_read(&e->count) + atomic64_read(&e->child_count),
			.enabled = e->total_time_enabled + atomic64_read(&e->child_total_time_enabled),
			.running = e->total_time_running + atomic64_read(&e->child_total_time_running),
			.error = -error,
		};
	spin_unlock_irqrestore(&ledger_lock, flags);
}

void ledger_record_close(struct perf_event *e)
{
	ledger_record(e, 0);
}

static int ledger_show(struct seq_file *out, void *unused)
{
	for (struct entry *l = ledger; l < ledger + READ_ONCE(ledger_used); l++)
		seq_printf(out, "pmu=%s config=0x%llx config1=0x%llx cpu=%d task=%d group=%llu pinned=%d user=%d kernel=%d count=%llu enabled=%llu running=%llu error=%d\n",
			   l->pmu, l->config, l->config1, l->cpu, l->task, l->group, l->pinned,
			   l->user, l->kernel, l->count, l->enabled, l->running, l->error);
	return 0;
}

static int ledger_open(struct inode *inode, struct file *file)
{
	return single_open(file, ledger_show, NULL);
}

static ssize_t ledger_write(struct file *file, const char __user *text, size_t size, loff_t *pos)
{
	WRITE_ONCE(ledger_used, 0);
	return size;
}

const struct proc_ops ledger_ops = {
	.proc_open = ledger_open,
	.proc_read = seq_read,
	.proc_write = ledger_write,
	.proc_lseek = seq_lseek,
	.proc_release = single_release,
};
