//! Resolves the event names in a formula, for one core type and one set of modifiers.

use crate::attr::Exclude;
use crate::diag::{Diagnostic, Result};
use crate::resolve::{Event, Generic, ResolvedSpec, Resolver};
use crate::spec::{self, Item, with_modifiers};
use crate::stream::Merging;

/// The modifiers that choose a privilege level.
const MODES: &str = "ukh";

/// The settings under which one definition compiles to different programs.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Variant {
    /// On a hybrid CPU, the core PMU that bare event names refer to.
    pub core: Option<String>,
    /// The letters after the colon in `-M ipc:u`.
    pub modifiers: String,
    /// The number that replaces `?` in event names.
    pub parameter: Option<usize>,
}

/// Looks up the events of one [`Variant`].
#[derive(Clone, Copy)]
pub struct EventLookup<'a> {
    pub resolver: &'a Resolver<'a>,
    pub variant: &'a Variant,
}

impl EventLookup<'_> {
    /// The event spec that a name in a formula stands for. A formula writes `@` for `/`.
    pub fn spec_text(self, name: &str) -> String {
        let text = name.replace('@', "/");
        match self.variant.parameter {
            Some(value) => text.replace('?', &value.to_string()),
            None => text,
        }
    }

    /// The events that the spec `text` means in a formula, or `None` if this machine has none.
    pub fn resolve(self, text: &str) -> Option<ResolvedSpec> {
        let mut resolved = self.resolver.lookup(text)?;

        let mut modifiers = self.variant.modifiers.clone();
        if resolved.events[0].has_own_mode {
            modifiers.retain(|letter| !MODES.contains(letter));
        }
        if !modifiers.is_empty() && resolved.events.iter().all(Event::takes_exclude_bits) {
            resolved = self.resolver.lookup(&with_modifiers(text, &modifiers))?;
        }

        // A cache or an IOMMU may have an event of the same name as the cores'. Formulas mean the cores'.
        if resolved.events.iter().any(|event| event.pmu.is_core()) {
            let names_one_pmu = resolved.events.len() == 1 && text.contains('/');
            resolved.events.retain(|event| event.pmu.is_core());
            resolved.merging = Merging::Summed;

            if let Some(core) = &self.variant.core {
                resolved
                    .events
                    .retain(|event| names_one_pmu || event.pmu.name == *core);
                resolved.merging = Merging::ByCoreType;
            }
        }

        (!resolved.events.is_empty()).then_some(resolved)
    }

    /// Fails if the formula gives `resolved` a privilege level that the rest of the metric is not
    /// counted in. Kernel cycles over user cycles would be no share of anything.
    ///
    /// `run_mode` is the letter of `--all-user` or `--all-kernel`.
    pub fn check_mode(self, resolved: &ResolvedSpec, run_mode: Option<char>) -> Result<()> {
        let event = &resolved.events[0];
        let mut modes = self.variant.modifiers.clone();
        modes.retain(|letter| MODES.contains(letter));
        if modes.is_empty() {
            modes.extend(run_mode);
        }
        if modes.is_empty() || !event.has_own_mode {
            return Ok(());
        }

        let Exclude { user, kernel, .. } = event.attr.exclude;
        for (letter, is_excluded, mode) in [('u', user, "user"), ('k', kernel, "kernel")] {
            if !is_excluded && !modes.contains(letter) {
                return Err(Diagnostic::new(format!(
                    "it reads {} in {mode} mode, which is not being counted",
                    resolved.name
                ))
                .hint("count this metric without :u, :k, --all-user or --all-kernel"));
            }
        }
        Ok(())
    }

    /// The value of `has_event(name)`.
    pub fn has_event(self, name: &str) -> bool {
        self.resolve(&self.spec_text(name))
            .is_some_and(|resolved| resolved.events.iter().any(|event| self.is_offered(event)))
    }

    /// A generic hardware event resolves on every machine, whether or not a PMU can count it.
    fn is_offered(self, event: &Event) -> bool {
        match event.generic {
            // PERF_COUNT_HW_STALLED_CYCLES_FRONTEND and _BACKEND, which most CPUs lack.
            Some(stalls @ Generic::Hardware(7 | 8)) => stalls
                .native_aliases()
                .any(|alias| event.pmu.has_alias(alias)),
            Some(generic) if generic.needs_core() => !self.resolver.machine.cores().is_empty(),
            _ => true,
        }
    }

    /// The error that `-e text` would give, with its suggestions.
    pub fn full_error(self, text: &str) -> Option<Diagnostic> {
        match spec::parse(text).as_deref() {
            Ok([Item::Event(event)]) => match self.resolver.resolve(text, event) {
                Ok(specs) if specs.len() > 1 => Some(
                    Diagnostic::new(format!("`{text}` gives several rows, which have no sum"))
                        .hint(format!("name one of them, such as {}", specs[0].name)),
                ),
                other => other.err(),
            },
            other => other.err().cloned(),
        }
    }
}

/// The `EVENT` of `EVENT:R` or `pmu/EVENT/R`, which ask for a retirement latency and not a count.
pub fn strip_latency_modifier(text: &str) -> Option<&str> {
    let in_pmu_form = || text.strip_suffix('R').filter(|event| event.ends_with('/'));
    text.strip_suffix(":R").or_else(in_pmu_form)
}
