//! What the live view shows, and how the keys change that. It knows nothing of terminals.

use std::collections::HashMap;
use std::ops::ControlFlow;

use ratatui::layout::Size;

use super::filter::RowFilter;
use super::keys::{self, Action, RowGrouping};
use super::screen::{Screen, rows_that_fit};
use crate::aggregate::{History, Level, Trend, TrendKind, Trends, View};
use crate::format::spelling::spelling;
use crate::session::CountedOn;
use crate::stream::{Change, Manifest, Snapshot, Subject};

const COMMON_KEYS: &str = " q quit  space pause  o order  / filter  m merged  p PMU";
const FILTER_KEYS: &str = " Enter keep the filter  Esc clear it";

/// The rows of the view, with the user's choices of grouping, order, filter and scroll position.
pub struct ViewState {
    subject: Subject,
    counted_on: CountedOn,
    view: View,
    history: History,
    /// The history as it was when the user paused. Counting goes on meanwhile.
    paused_history: Option<History>,
    trends: Trends,
    order: RowOrder,
    filter: RowFilter,
    first_row: usize,
    /// The answer to the last key, which replaces the message line.
    reply: Option<&'static str>,
}

#[derive(Clone, Copy)]
enum RowOrder {
    AsGiven,
    ByValue,
    ByName,
}

impl ViewState {
    /// The state at the beginning of a run.
    pub fn new(manifest: &Manifest, view: View) -> Self {
        let history = History::new(manifest);

        Self {
            subject: manifest.subject.clone(),
            counted_on: CountedOn::of_manifest(manifest),
            view,
            trends: Trends::new(&history, view),
            history,
            paused_history: None,
            order: RowOrder::AsGiven,
            filter: RowFilter::default(),
            first_row: 0,
            reply: None,
        }
    }

    /// Takes in a change of the run's slots.
    pub fn change(&mut self, change: &Change) {
        self.history.change(change);
        if self.paused_history.is_none() {
            self.trends.change(change);
        }
    }

    /// Takes in a snapshot.
    pub fn observe(&mut self, snapshot: &Snapshot) {
        self.history.observe(snapshot);
        if self.paused_history.is_none() {
            self.trends.observe(snapshot);
        }
    }

    /// Does what `key` asks for, on a screen of this `size`. It breaks if that is to quit.
    pub fn press(&mut self, key: &[u8], size: Size) -> ControlFlow<()> {
        self.reply = None;

        if self.filter.is_being_edited
            && let Some(edit) = keys::filter_edit(key)
        {
            self.filter.edit(edit);
            self.first_row = 0;
            return ControlFlow::Continue(());
        }

        match keys::action(key) {
            Action::Quit => {
                self.reply = Some("stopping");
                return ControlFlow::Break(());
            }
            Action::EditFilter => self.filter.is_being_edited = true,
            Action::ClearFilter => self.filter = RowFilter::default(),
            Action::TogglePause => {
                self.paused_history = match self.paused_history {
                    None => Some(self.history.clone()),
                    Some(_) => None,
                };
                self.aggregate_again();
            }
            Action::NextOrder => {
                self.first_row = 0;
                self.order = match self.order {
                    RowOrder::AsGiven => RowOrder::ByValue,
                    RowOrder::ByValue => RowOrder::ByName,
                    RowOrder::ByName => RowOrder::AsGiven,
                };
            }
            Action::Group(grouping) => self.group_by(grouping),
            Action::ScrollLines(lines) => self.scroll(lines, size),
            Action::ScrollPages(pages) => self.scroll(pages * rows_that_fit(size) as isize, size),
            Action::Redraw => {}
        }
        ControlFlow::Continue(())
    }

    fn group_by(&mut self, grouping: RowGrouping) {
        let level = match grouping {
            RowGrouping::Merged | RowGrouping::Pmu => Level::All,
            RowGrouping::Socket => Level::Socket,
            RowGrouping::CpuOrThread if self.counted_on == CountedOn::Cpus => Level::Cpu,
            RowGrouping::CpuOrThread => match self.view.level {
                Level::Thread => Level::Process,
                Level::Process => Level::Comm,
                _ => Level::Thread,
            },
        };
        if !self.counted_on.supports(level) {
            self.reply = Some(match level {
                Level::Socket => "tasks are not counted by socket; that needs -a or -C",
                _ => "a command is counted as a whole; CPUs need -a, and threads --per-thread",
            });
            return;
        }

        self.view.level = level;
        self.view.split_pmus = grouping == RowGrouping::Pmu;
        self.view.merge_core_types = grouping != RowGrouping::Pmu;
        self.first_row = 0;
        self.aggregate_again();
    }

    fn aggregate_again(&mut self) {
        let history = self.paused_history.as_ref().unwrap_or(&self.history);
        self.trends = Trends::new(history, self.view);
    }

    fn scroll(&mut self, lines: isize, size: Size) {
        let last = self
            .filtered_rows()
            .len()
            .saturating_sub(rows_that_fit(size));
        self.first_row = self.first_row.saturating_add_signed(lines).min(last);
    }

    /// What a screen of this `size` shows. `message` is for the line above the keys.
    pub fn screen(&mut self, size: Size, message: Option<String>, use_colour: bool) -> Screen<'_> {
        // The window may have grown, or rows may have gone.
        self.scroll(0, size);

        let mut rows = self.ordered_rows();
        let total = rows.len();
        rows.drain(..self.first_row);
        rows.truncate(rows_that_fit(size));

        let message = match (self.reply, message) {
            _ if self.filter.is_being_edited => format!("/{}▏", self.filter.text()),
            (Some(reply), _) => reply.to_owned(),
            (None, Some(message)) => message,
            _ if self.trends.window.is_none() => "waiting for the first interval".to_owned(),
            _ => String::new(),
        };
        let grouping_keys = match self.counted_on {
            CountedOn::Command => "",
            CountedOn::Threads => "  t thread",
            CountedOn::Cpus => "  s socket  c CPU",
        };

        Screen {
            title: self.title(rows.len(), total),
            rows,
            message,
            keys: if self.filter.is_being_edited {
                FILTER_KEYS.to_owned()
            } else {
                format!("{COMMON_KEYS}{grouping_keys}  ↑↓ scroll")
            },
            use_colour,
        }
    }

    fn filtered_rows(&self) -> Vec<&Trend> {
        let mut rows = self.trends.shown().collect();
        self.filter.apply(&mut rows);
        rows
    }

    fn ordered_rows(&self) -> Vec<&Trend> {
        let mut rows = self.filtered_rows();

        match self.order {
            RowOrder::AsGiven => {}
            RowOrder::ByValue => sort_by_value(&mut rows),
            RowOrder::ByName => rows.sort_by(|a, b| a.name.cmp(&b.name)),
        }
        rows
    }

    /// The top line. The parts that a narrow window can best spare come last.
    fn title(&self, visible_rows: usize, total_rows: usize) -> String {
        let mut parts = vec![" evstat".to_owned()];

        if self.paused_history.is_some() {
            parts.push("PAUSED".to_owned());
        }
        if let Some(window) = self.trends.window {
            parts.push(format!("{:.1} s", window.end.as_secs_f64()));
        }

        parts.push(match self.view.level {
            Level::All if self.view.split_pmus => "per PMU".to_owned(),
            Level::All => "merged".to_owned(),
            Level::Cpu => "per CPU".to_owned(),
            level => format!("per {}", spelling(level).name),
        });
        match self.order {
            RowOrder::AsGiven => {}
            RowOrder::ByValue => parts.push("by value".to_owned()),
            RowOrder::ByName => parts.push("by name".to_owned()),
        }
        if !self.filter.text().is_empty() {
            parts.push(format!("filter: {}", self.filter.text()));
        }
        if visible_rows < total_rows {
            let first = self.first_row + 1;
            let last = self.first_row + visible_rows;
            parts.push(format!("rows {first}-{last} of {total_rows}"));
        }

        parts.push(match &self.subject {
            Subject::Command(command) => command.clone(),
            Subject::System => "system wide".to_owned(),
            Subject::Cpus(cpus) => format!("CPUs {cpus}"),
            Subject::Processes(ids) => format!("process {ids}"),
            Subject::Threads(ids) => format!("thread {ids}"),
        });
        parts.join(" | ")
    }
}

/// Sorts like rows by their latest value, largest first. Unlike ones stay in the order given.
///
/// With several places, like rows are those of one event or metric, which makes a `top` of threads,
/// CPUs or cgroups. With one place, they are those of one unit.
fn sort_by_value<'t>(rows: &mut Vec<&'t Trend>) {
    let has_places = rows.iter().any(|row| row.key != rows[0].key);
    let likeness = |row: &'t Trend| -> (TrendKind, &'t str) {
        (row.kind, if has_places { &row.name } else { &row.unit })
    };

    let mut ranks = HashMap::new();
    let mut ranked = Vec::with_capacity(rows.len());
    for &row in rows.iter() {
        let next_rank = ranks.len();
        let rank = *ranks.entry(likeness(row)).or_insert(next_rank);
        ranked.push((rank, row.latest().unwrap_or(f64::NEG_INFINITY), row));
    }

    ranked.sort_by(|a, b| a.0.cmp(&b.0).then(b.1.total_cmp(&a.1)));
    *rows = ranked.into_iter().map(|(_, _, row)| row).collect();
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::stream::*;

    const SIZE: Size = Size::new(80, 24);

    /// `task-clock` and `faults` in the threads `a-1` and `b-2`.
    fn by_thread(hide_zeros: bool) -> ViewState {
        let mut manifest = Manifest::new(Subject::Processes("1".into()));
        manifest.thread_names = [(Tid(1), "a".into()), (Tid(2), "b".into())].into();

        let mut slots = Vec::new();
        for (index, (name, unit)) in [("task-clock", "msec"), ("faults", "")]
            .into_iter()
            .enumerate()
        {
            let event = EventId(index);
            manifest.events.push(EventInfo {
                pmu: "software".into(),
                gauge: None,
                per_package: false,
                ..EventInfo::default()
            });
            manifest.series.push(Series {
                is_metric_input: false,
                name: name.into(),
                merging: Merging::Summed,
                parts: vec![Part {
                    event,
                    label: name.into(),
                    unit: unit.into(),
                    scale: 1.0,
                    per_core: false,
                }],
            });
            slots.extend([1, 2].map(|thread| Slot {
                event,
                cpu: None,
                thread: Some(Tid(thread)),
                cgroup: None,
                supported: true,
            }));
        }
        manifest.slots = slots.into_iter().collect();

        let view = View {
            level: Level::Thread,
            hide_zeros,
            ..View::default()
        };
        ViewState::new(&manifest, view)
    }

    /// Ends an interval at `second`. The totals go event by event.
    fn tick(state: &mut ViewState, second: u64, totals: [u64; 4]) {
        let reading = |value| Reading {
            value,
            enabled: second,
            running: second,
            ..Reading::default()
        };
        state.observe(&Snapshot {
            time: Duration::from_secs(second),
            counting: Duration::from_secs(second),
            readings: totals.map(reading).into(),
            ..Snapshot::default()
        });
    }

    fn rows_after(state: &mut ViewState, typed: &str) -> Vec<String> {
        for key in keys::split(typed.as_bytes()) {
            assert!(state.press(key, SIZE).is_continue());
        }

        let rows = state.screen(SIZE, None, false).rows;
        rows.iter()
            .map(|row| format!("{} {}", row.key.label, row.name))
            .collect()
    }

    #[test]
    fn ordering_by_value_ranks_the_threads_of_each_event() {
        let mut state = by_thread(false);
        tick(&mut state, 1, [10, 900, 5000, 20]);

        let expected = [
            "b-2 task-clock",
            "a-1 task-clock",
            "a-1 faults",
            "b-2 faults",
        ];
        assert_eq!(rows_after(&mut state, "o"), expected);
        assert_eq!(rows_after(&mut state, "m"), [" task-clock", " faults"]);
    }

    #[test]
    fn a_row_that_has_counted_keeps_its_line_through_a_quiet_interval() {
        let mut state = by_thread(true);

        tick(&mut state, 1, [10, 0, 0, 0]);
        tick(&mut state, 2, [10, 0, 0, 0]);
        assert_eq!(rows_after(&mut state, ""), ["a-1 task-clock"]);

        for second in 3..300 {
            tick(&mut state, second, [10, 0, 0, 0]);
        }
        assert!(rows_after(&mut state, "").is_empty());
    }

    #[test]
    fn a_filter_takes_the_keys_until_enter_and_escape_clears_it() {
        let mut state = by_thread(false);
        tick(&mut state, 1, [1; 4]);

        assert!(rows_after(&mut state, "/qé").is_empty());
        assert_eq!(rows_after(&mut state, "\x7f\x7fFAULT b-\n"), ["b-2 faults"]);
        assert_eq!(rows_after(&mut state, "\x1b").len(), 4);
        assert!(state.press(b"q", SIZE).is_break());
    }
}
