//! Events whose spec says which PMU they belong to: tracepoints, breakpoints, function calls and
//! `TYPE:CONFIG`.

use std::path::Path;

use super::encode::{Base, Encoded, blame};
use super::{Event, Found, ResolvedSpec, Resolver};
use crate::attr::{Attr, PmuType};
use crate::diag::{Diagnostic, Result};
use crate::machine::{Function, Pmu, Tracefs};
use crate::spec::{BreakpointAccess, EventSpec, Head};
use crate::text::Glob;

struct Tracepoint {
    name: String,
    id: u64,
}

impl Resolver<'_> {
    pub(super) fn spelled_out<'a>(&self, spec: &EventSpec<'a>) -> Encoded<'a, Event> {
        let mut function = None;
        let (pmu, attr) = match spec.head {
            Head::Breakpoint {
                address,
                length,
                access,
            } => (
                Pmu::built_in("breakpoint", PmuType::BREAKPOINT),
                breakpoint(address, length, access),
            ),
            Head::Function { path, symbol } => {
                function = Some(Function::find(Path::new(path), symbol).map_err(blame(spec.text))?);
                (
                    Pmu::built_in("uprobe", PmuType::TRACEPOINT),
                    Attr::new(PmuType::TRACEPOINT, 0),
                )
            }
            Head::Numeric { kind, config } => (
                self.owner(PmuType(kind), config),
                Attr::new(PmuType(kind), config),
            ),
            Head::Name(_) | Head::Tracepoint { .. } => unreachable!("these heads need a search"),
        };
        Ok(Event {
            function,
            ..self.encode(&pmu, Some((spec.text, Base::Fixed(attr))), spec.term_list())?
        })
    }

    fn owner(&self, kind: PmuType, config: u64) -> std::rc::Rc<Pmu> {
        let is_generic = kind == PmuType::HARDWARE || kind == PmuType::CACHE;
        let wanted = if is_generic {
            PmuType((config >> 32) as u32)
        } else {
            kind
        };
        self.machine
            .pmus()
            .find(|pmu| pmu.kind == wanted)
            .unwrap_or_else(|| {
                let mut cores = self.machine.cores_or_stand_in();
                let main = cores
                    .iter()
                    .position(|pmu| pmu.kind == PmuType::RAW)
                    .unwrap_or(0);
                if is_generic || kind == PmuType::RAW {
                    cores.swap_remove(main)
                } else {
                    Pmu::built_in("unknown", kind)
                }
            })
    }

    pub(super) fn tracepoints<'a>(
        &self,
        system: &'a str,
        event: &'a str,
        spec: &EventSpec<'a>,
    ) -> Encoded<'a, Vec<ResolvedSpec>> {
        let found = self
            .machine
            .tracefs()
            .and_then(|tracefs| matching(tracefs, system, event));
        if !found.as_ref().is_ok_and(|found| !found.is_empty()) {
            return Err(self.unknown_tracepoint(system, event, spec, found.err()));
        }
        let pmu = Pmu::built_in("tracepoint", PmuType::TRACEPOINT);
        let after_head = spec
            .text
            .split_once(':')
            .and_then(|(_, rest)| rest.trim_start().strip_prefix(event));
        let request = |tracepoint: Tracepoint| {
            let base = Base::Fixed(Attr::new(PmuType::TRACEPOINT, tracepoint.id));
            let events = vec![self.encode(&pmu, Some((event, base)), spec.term_list())?];
            let typed = tracepoint.name + after_head.unwrap_or_default();
            Ok(self.request(
                spec,
                &typed,
                Found {
                    events,
                    by_event_name: false,
                },
            ))
        };
        found.into_iter().flatten().map(request).collect()
    }
}

fn breakpoint(address: u64, length: Option<u64>, access: Option<BreakpointAccess>) -> Attr {
    let BreakpointAccess {
        read,
        write,
        execute,
    } = access.unwrap_or(BreakpointAccess {
        read: true,
        write: true,
        execute: false,
    });
    let execute_length = if cfg!(target_arch = "aarch64") {
        4
    } else {
        size_of::<usize>() as u64
    };
    let length = length.unwrap_or(if execute { execute_length } else { 4 });
    Attr {
        config: [0, address, length, 0, 0],
        breakpoint_access: u32::from(read) | u32::from(write) << 1 | u32::from(execute) << 2,
        ..Attr::new(PmuType::BREAKPOINT, 0)
    }
}

fn matching(tracefs: &Tracefs, system: &str, event: &str) -> Result<Vec<Tracepoint>, Diagnostic> {
    let exact = !Glob::is_pattern(system) && !Glob::is_pattern(event);
    if let Some(id) = exact
        .then(|| tracefs.id(system, event))
        .transpose()?
        .flatten()
    {
        return Ok(vec![Tracepoint {
            name: format!("{system}:{event}"),
            id,
        }]);
    }
    // A name in the wrong letter case is found by the search too.
    let select = |pattern: &str, mut names: Vec<String>| {
        let glob = Glob::new(&pattern.to_lowercase());
        names.retain(|name| glob.matches(&name.to_lowercase()));
        names
    };
    let mut found = Vec::new();
    for system in select(system, tracefs.systems()) {
        for event in select(event, tracefs.events(&system)) {
            found.extend(tracefs.id(&system, &event)?.map(|id| Tracepoint {
                name: format!("{system}:{event}"),
                id,
            }));
        }
    }
    Ok(found)
}
