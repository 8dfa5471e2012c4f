//! What the live view shows, and how the keys change that. It knows nothing of terminals.

use ratatui::layout::Size;

use super::keys::{Action, RowGrouping};
use super::screen::{Screen, rows_that_fit};
use crate::aggregate::{History, Level, Trend, Trends, View};
use crate::format::spelling::spelling;
use crate::session::CountedOn;
use crate::stream::{Change, Manifest, Snapshot, Subject};

const COMMON_KEYS: &str = " q quit  space pause  o order  ↑↓ scroll  m merged  p PMU";

/// The rows of the view, with the user's choices of grouping, order and scroll position.
pub struct ViewState {
    subject: Subject,
    counted_on: CountedOn,
    view: View,
    history: History,
    /// The history as it was when the user paused. Counting goes on meanwhile.
    paused_history: Option<History>,
    trends: Trends,
    order: RowOrder,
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

    /// Does what a key asks for, on a screen of this `size`.
    pub fn act(&mut self, action: Action, size: Size) {
        self.reply = None;

        match action {
            Action::Quit => self.reply = Some("stopping"),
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
    }

    fn group_by(&mut self, grouping: RowGrouping) {
        let level = match grouping {
            RowGrouping::Merged | RowGrouping::Pmu => Level::All,
            RowGrouping::Socket => Level::Socket,
            RowGrouping::CpuOrThread if self.counted_on == CountedOn::Cpus => Level::Cpu,
            RowGrouping::CpuOrThread => Level::Thread,
        };
        if !self.counted_on.supports(level) {
            self.reply = Some(match level {
                Level::Socket => "tasks are not counted by socket; that needs -a or -C",
                _ => "a command is counted as a whole; CPUs need -a, and threads -p",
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
            .trends
            .shown()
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
            keys: format!("{COMMON_KEYS}{grouping_keys}"),
            use_colour,
        }
    }

    fn ordered_rows(&self) -> Vec<&Trend> {
        let mut rows: Vec<_> = self.trends.shown().collect();
        let value = |trend: &Trend| trend.latest().unwrap_or(f64::NEG_INFINITY);

        match self.order {
            RowOrder::AsGiven => {}
            RowOrder::ByValue => rows.sort_by(|a, b| value(b).total_cmp(&value(a))),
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
