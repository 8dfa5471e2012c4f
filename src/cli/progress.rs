//! A progress bar over runs. It is redrawn only between them, so it never disturbs a measurement.

use std::io::{IsTerminal, stderr};

use indicatif::{ProgressBar, ProgressStyle};

pub struct Progress(Option<ProgressBar>);

impl Progress {
    /// Shows nothing unless standard error is a terminal and there are several `steps`.
    pub fn new(what: &'static str, steps: u64) -> Self {
        Self((steps > 1 && stderr().is_terminal()).then(|| {
            let style = ProgressStyle::with_template("{msg} {pos}/{len} {wide_bar} {eta} left")
                .expect("the template is valid");
            let bar = ProgressBar::new(steps).with_style(style).with_message(what);
            bar.tick();
            bar
        }))
    }

    pub fn set_steps(&self, steps: u64) {
        self.0.iter().for_each(|bar| bar.set_length(steps));
    }

    pub fn step(&self) {
        self.0.iter().for_each(|bar| bar.inc(1));
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.0.iter().for_each(ProgressBar::finish_and_clear);
    }
}
