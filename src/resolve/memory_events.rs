//! Intel's events for memory traffic, `cas_count_read` and `cas_count_write`, on machines that
//! lack them. Scripts and articles name them for every kind of server.

use super::event::ResolvedSpec;
use super::rejection::{Attempt, Rejection, RejectionCause};
use super::{Resolver, rows, search};
use crate::machine::Machine;
use crate::spec::{self, EventSpec, Head};
use crate::syntax::span_of;

const ALIASES: [&str; 2] = ["cas_count_read", "cas_count_write"];
/// How the tables' names for the same events start. The umask follows a dot.
const TABLE_EVENT: &str = "unc_m_cas_count";
const SUBCHANNELS: [&str; 2] = ["_sch0", "_sch1"];

/// The events of another kind of memory controller.
struct MemoryEvents {
    reads: &'static str,
    writes: &'static str,
    /// What one count stands for.
    unit: &'static str,
    /// Whether the bandwidth metrics know this controller.
    has_metrics: bool,
}

#[rustfmt::skip]
const EQUIVALENTS: [MemoryEvents; 7] = [
    MemoryEvents { reads: "amd_umc/event=0x0a,rdwrmask=1/", writes: "amd_umc/event=0x0a,rdwrmask=2/", unit: "units of 64 bytes", has_metrics: true },
    MemoryEvents { reads: "imc_free_running/data_read/", writes: "imc_free_running/data_write/", unit: "MiB", has_metrics: true },
    MemoryEvents { reads: "imc/data_reads/", writes: "imc/data_writes/", unit: "MiB", has_metrics: true },
    MemoryEvents { reads: "ali_drw/hif_rd/", writes: "ali_drw/hif_wr/", unit: "units of 64 bytes", has_metrics: true },
    MemoryEvents { reads: "hisi_sccl_ddrc/flux_rd/", writes: "hisi_sccl_ddrc/flux_wr/", unit: "commands", has_metrics: true },
    MemoryEvents { reads: "nvidia_scf_pmu/cmem_rd_data/", writes: "nvidia_scf_pmu/cmem_wr_total_bytes/", unit: "the PMU's own units", has_metrics: true },
    MemoryEvents { reads: "imx8_ddr/read-cycles/", writes: "imx8_ddr/write-cycles/", unit: "cycles of the data bus", has_metrics: false },
];

/// Resolves a CAS count as the sum of its subchannels. `None` if the spec names none, or if the
/// machine has the event itself.
///
/// From Granite Rapids on, a controller has an event for each of the two subchannels of a DDR5
/// channel, and none for their total: see `gnr_uncore_imc_events`.
pub(super) fn sum_of_subchannels<'a>(
    resolver: &Resolver,
    spec: &EventSpec<'a>,
) -> Option<Attempt<'a, ResolvedSpec>> {
    let stem = cas_count_stem(spec)?;
    if !has_only_subchannels(resolver.machine) {
        return None;
    }

    let (before, after) = spec.text.split_at(span_of(spec.text, stem).end);
    let mut parts = Vec::new();
    for subchannel in SUBCHANNELS {
        let text = format!("{before}{subchannel}{after}");
        match resolve_part(resolver, &text, spec) {
            Ok(part) => parts.push(part),
            Err(RejectionCause::Invalid(error)) => {
                return Some(Err(Rejection::at(spec.text)(error)));
            }
            // The usual search fails too, and its message has the name that the user typed.
            Err(_) => return None,
        }
    }

    let [mut sum, second] = parts.try_into().ok()?;
    let first_events = std::mem::take(&mut sum.events);
    for (first, second) in first_events.into_iter().zip(second.events) {
        // An `event=` term makes both the same event, which must not be counted twice.
        let is_distinct = first.attr != second.attr;
        sum.events.push(first);
        if is_distinct {
            sum.events.push(second);
        }
    }

    sum.typed = spec.text.to_owned();
    sum.name = rows::given_name(spec).unwrap_or(spec.text).to_owned();
    Some(Ok(sum))
}

/// What to type on this machine, if `spec` asks for a CAS count and there is another way to get it.
pub(super) fn equivalent_commands(resolver: &Resolver, spec: &EventSpec) -> Vec<String> {
    if cas_count_stem(spec).is_none() {
        return Vec::new();
    }

    let text = spec.text.to_lowercase();
    let is_write = text.contains("cas_count_write") || text.contains("cas_count.wr");
    let (direction, metric) = if is_write {
        ("writes", "memory_bandwidth_write")
    } else {
        ("reads", "memory_bandwidth_read")
    };

    let mut hints = Vec::new();
    for known in EQUIVALENTS {
        let equivalent = if is_write { known.writes } else { known.reads };
        if resolver.lookup(equivalent).is_some() {
            hints.push(format!(
                "for memory {direction} in {}: evstat -a -e '{equivalent}'",
                known.unit
            ));
            if known.has_metrics {
                hints.push(format!("for the bandwidth: evstat -a -M {metric}"));
            }
            return hints;
        }
    }

    // AMD's Data Fabric and Arm's mesh do not tell reads from writes.
    let machine = resolver.machine;
    let has_fabric = machine.pmu("amd_df").is_some() && machine.cpuid().starts_with("AuthenticAMD");
    if has_fabric
        || machine
            .pmu_names()
            .iter()
            .any(|name| name.starts_with("arm_cmn"))
    {
        hints.push("for reads and writes together: evstat -a -M memory_bandwidth_total".to_owned());
    }
    hints
}

/// The slice of the spec that names a CAS count, up to where a subchannel's suffix would stand.
fn cas_count_stem<'a>(spec: &EventSpec<'a>) -> Option<&'a str> {
    let Head::Name(head) = spec.head else {
        return None;
    };
    let in_terms = spec.term_list().iter().map(|term| match term.value {
        Some(name) if term.key == "event" => name,
        _ => term.key,
    });

    std::iter::once(head).chain(in_terms).find_map(|name| {
        if ALIASES.iter().any(|alias| name.eq_ignore_ascii_case(alias)) {
            return Some(name);
        }
        let (stem, _umask) = name.split_once('.')?;
        stem.eq_ignore_ascii_case(TABLE_EVENT).then_some(stem)
    })
}

fn has_only_subchannels(machine: &Machine) -> bool {
    let mut names = machine.pmu_names().iter();
    let first_imc = names.find(|name| name.starts_with("uncore_imc"));

    first_imc
        .and_then(|name| machine.pmu(name))
        .is_some_and(|imc| imc.has_alias("cas_count_read_sch0") && !imc.has_alias(ALIASES[0]))
}

/// Resolves `text`, which is `whole` with the name of one subchannel.
fn resolve_part(
    resolver: &Resolver,
    text: &str,
    whole: &EventSpec,
) -> Result<ResolvedSpec, RejectionCause> {
    let mut part = spec::parse_event(text).map_err(RejectionCause::Invalid)?;
    part.modifiers = whole.modifiers;
    let Head::Name(name) = part.head else {
        return Err(RejectionCause::UnknownEvent);
    };

    let matches = search::by_name(resolver, name, &part).map_err(|rejection| rejection.cause)?;
    Ok(rows::name(resolver.machine, &part, text, matches))
}
