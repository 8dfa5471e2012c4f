//! What the live view shows, and how keys change that. It knows no terminal.

use super::keys::{Action, Grouping};
use crate::aggregate::{History, Level, Trend, Trends, View};
use crate::format::Text;
use crate::format::live::{Picture, Size};
use crate::format::spelling::spelling;
use crate::stream::{Change, Manifest, Snapshot, Subject};

const KEYS_FOR_CPUS: &str =
    " q quit  space pause  o order  ↑↓ scroll  m merged  p PMU  s socket  c CPU";
const KEYS_FOR_TASKS: &str = " q quit  space pause  o order  ↑↓ scroll  m merged  p PMU  t thread";
const KEYS_FOR_A_COMMAND: &str = " q quit  space pause  o order  ↑↓ scroll  m merged  p PMU";

pub struct Board {
    manifest: Manifest,
    view: View,
    history: History,
    /// The history as it was at the pause. Counting goes on behind it.
    paused: Option<History>,
    trends: Trends,
    order: Order,
    first_row: usize,
    /// The answer to the last key.
    reply: Option<&'static str>,
    colour: bool,
}

#[derive(Clone, Copy)]
enum Order {
    AsCounted,
    ByValue,
    ByName,
}

impl Board {
    pub fn new(manifest: &Manifest, view: View, colour: bool) -> Self {
        let history = History::new(manifest);
        Self {
            manifest: manifest.clone(),
            view,
            trends: Trends::new(&history, view),
            history,
            paused: None,
            order: Order::AsCounted,
            first_row: 0,
            reply: None,
            colour,
        }
    }

    pub fn change(&mut self, change: &Change) {
        self.history.change(change);
        if self.paused.is_none() {
            self.trends.change(change);
        }
    }

    pub fn observe(&mut self, snapshot: &Snapshot) {
        self.history.observe(snapshot);
        if self.paused.is_none() {
            self.trends.observe(snapshot);
        }
    }

    pub fn act(&mut self, action: Action, size: Size) {
        self.reply = None;
        match action {
            Action::Quit => self.reply = Some("stopping"),
            Action::Pause => {
                self.paused = self.paused.is_none().then(|| self.history.clone());
                self.tally_again();
            }
            Action::Sort => {
                self.first_row = 0;
                self.order = match self.order {
                    Order::AsCounted => Order::ByValue,
                    Order::ByValue => Order::ByName,
                    Order::ByName => Order::AsCounted,
                }
            }
            Action::Group(grouping) => match self.level_for(grouping) {
                Ok(level) => {
                    let split_pmus = grouping == Grouping::Pmu;
                    self.view = View {
                        level,
                        split_pmus,
                        merge_core_types: !split_pmus,
                        ..self.view
                    };
                    self.first_row = 0;
                    self.tally_again();
                }
                Err(reason) => self.reply = Some(reason),
            },
            Action::Lines(lines) => self.scroll(lines, size),
            Action::Pages(pages) => self.scroll(pages * size.rows() as isize, size),
            Action::Redraw => {}
        }
    }

    fn scroll(&mut self, lines: isize, size: Size) {
        let last = self.trends.shown().len().saturating_sub(size.rows());
        self.first_row = self.first_row.saturating_add_signed(lines).min(last);
    }

    fn tally_again(&mut self) {
        self.trends = Trends::new(self.paused.as_ref().unwrap_or(&self.history), self.view);
    }

    /// The narrowest level that the counters tell apart.
    fn finest_level(&self) -> Level {
        match self.manifest.subject {
            Subject::Command(_) => Level::All,
            _ if self.manifest.is_of_tasks() => Level::Thread,
            _ => Level::Cpu,
        }
    }

    fn level_for(&self, grouping: Grouping) -> Result<Level, &'static str> {
        match (grouping, self.finest_level()) {
            (Grouping::Merged | Grouping::Pmu, _) => Ok(Level::All),
            (Grouping::Socket, Level::Cpu) => Ok(Level::Socket),
            (Grouping::Socket, _) => Err("tasks are not counted by socket; that needs -a or -C"),
            (Grouping::Cpu, Level::All) => {
                Err("a command is counted as a whole; CPUs need -a, and threads -p")
            }
            (Grouping::Cpu, finest) => Ok(finest),
        }
    }

    pub fn draw(&mut self, size: Size, message: &str, out: &mut Text) {
        self.scroll(0, size);
        let rows = self.sorted();
        let visible = &rows[self.first_row..rows.len().min(self.first_row + size.rows())];
        let waiting = self
            .trends
            .window
            .is_none()
            .then_some("waiting for the first interval");
        let message = self
            .reply
            .or(Some(message).filter(|message| !message.is_empty()))
            .or(waiting);
        let keys = match self.finest_level() {
            Level::All => KEYS_FOR_A_COMMAND,
            Level::Thread => KEYS_FOR_TASKS,
            _ => KEYS_FOR_CPUS,
        };
        let title = &self.title(visible.len());
        Picture {
            size,
            title,
            rows: visible,
            message: message.unwrap_or_default(),
            keys,
            colour: self.colour,
        }
        .draw(out);
    }

    fn sorted(&self) -> Vec<&Trend> {
        let mut rows = Vec::from_iter(self.trends.shown());
        let value = |trend: &Trend| trend.latest().unwrap_or(f64::NEG_INFINITY);
        match self.order {
            Order::AsCounted => {}
            Order::ByValue => rows.sort_by(|a, b| value(b).total_cmp(&value(a))),
            Order::ByName => rows.sort_by(|a, b| a.name.cmp(&b.name)),
        }
        rows
    }

    /// What a narrow window can best spare comes last.
    fn title(&self, visible: usize) -> String {
        let (rows, first) = (self.trends.shown().len(), self.first_row);
        let parts = [
            self.paused.as_ref().map(|_| "PAUSED".to_owned()),
            self.trends
                .window
                .map(|window| format!("{:.1} s", window.end.as_secs_f64())),
            Some(match (self.view.level, self.view.split_pmus) {
                (Level::All, false) => "merged".to_owned(),
                (Level::All, true) => "per PMU".to_owned(),
                (Level::Cpu, _) => "per CPU".to_owned(),
                (level, _) => format!("per {}", spelling(level).name),
            }),
            match self.order {
                Order::AsCounted => None,
                Order::ByValue => Some("by value".to_owned()),
                Order::ByName => Some("by name".to_owned()),
            },
            (visible < rows).then(|| format!("rows {}-{} of {rows}", first + 1, first + visible)),
            Some(match &self.manifest.subject {
                Subject::Command(command) => command.clone(),
                Subject::System => "system wide".to_owned(),
                Subject::Cpus(cpus) => format!("CPUs {cpus}"),
                Subject::Processes(ids) => format!("process {ids}"),
                Subject::Threads(ids) => format!("thread {ids}"),
            }),
        ];
        parts
            .into_iter()
            .flatten()
            .fold(" evstat".to_owned(), |title, part| title + " | " + &part)
    }
}
