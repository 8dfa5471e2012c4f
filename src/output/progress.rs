//! A progress bar over runs. It has no thread of its own, so it never disturbs a measurement.

use std::io::{IsTerminal, stderr};

use indicatif::ProgressStyle;

const TEMPLATE: &str = "run {pos}/{len} {wide_bar} {eta} left";

/// A bar on standard error, which is erased when it is dropped.
pub struct ProgressBar {
    wanted: bool,
    bar: Option<indicatif::ProgressBar>,
}

impl ProgressBar {
    /// A bar that appears if it is `wanted`, standard error is a terminal and there are several runs.
    pub fn new(wanted: bool) -> Self {
        Self { wanted, bar: None }
    }

    /// Shows that `done` runs have been made, of `total` if that is known.
    pub fn update(&mut self, done: u64, total: Option<u64>) {
        let Some(total) = total.filter(|&total| total > 1) else {
            return;
        };

        if std::mem::take(&mut self.wanted) && stderr().is_terminal() {
            let style = ProgressStyle::with_template(TEMPLATE).expect("the template is valid");
            self.bar = Some(indicatif::ProgressBar::new(total).with_style(style));
        }
        if let Some(bar) = &self.bar {
            bar.set_length(total);
            bar.set_position(done);
        }
    }
}

impl Drop for ProgressBar {
    fn drop(&mut self) {
        if let Some(bar) = &self.bar {
            bar.finish_and_clear();
        }
    }
}
