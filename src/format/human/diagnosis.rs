//! The report of `--diagnose`: the shares as a tree, the cause, and what to run next.

use super::wrap::wrapped;
use super::{Style, write_subject};
use crate::aggregate::Frame;
use crate::diagnose::{Diagnoser, Diagnosis, Share};
use crate::format::number::quantity;
use crate::format::spelling::cause_label;
use crate::format::{Format, Text};

const NAME_WIDTH: usize = 28;
const SHARE_WIDTH: usize = 6;
/// Sentences are wrapped to this, unless the terminal is narrower.
const TEXT_WIDTH: usize = 80;
const INDENT: &str = "        ";

/// The human format with `--diagnose`.
pub struct HumanDiagnosis {
    diagnoser: Diagnoser,
    style: Style,
}

impl Format for HumanDiagnosis {
    fn frame(&mut self, frame: &Frame, out: &mut Text) {
        let diagnosis = self.diagnoser.diagnose(frame);

        write_subject(&frame.subject, None, out.push("\n Diagnosis of "));
        let seconds = quantity(frame.window.counting.as_secs_f64(), "s");
        write!(out, ":\n\n   {seconds}");
        if let Some(cpus) = diagnosis.busy_cpus {
            write!(out, ", with {cpus:.2} CPUs in use on average");
        }
        out.push("\n\n");

        for share in &diagnosis.shares {
            self.write_share(share, diagnosis.is_on_path(share), out);
        }
        self.write_conclusion(&diagnosis, out);
    }
}

impl HumanDiagnosis {
    /// The format in this `style`.
    pub fn new(diagnoser: Diagnoser, style: Style) -> Self {
        Self { diagnoser, style }
    }

    fn write_share(&self, share: &Share, is_on_path: bool, out: &mut Text) {
        let start = out.mark();
        out.left(3 + 2 * share.depth, "");
        out.name(cause_label(&share.name)).pad_to(start, NAME_WIDTH);
        out.right(SHARE_WIDTH, |out| out.fixed(share.percent, 1));

        out.push(if share.is_of_slots {
            "% of slots"
        } else {
            "% of time "
        });
        match share.error {
            Some(0.0) => {}
            Some(points) => write!(out, "  ±{:.1}", points.max(0.1)),
            None => write!(out, "  ±unknown"),
        }

        out.push_if(share.is_partial, "  [partial]");
        out.push_if(is_on_path, "  <==").end_line();
    }

    fn write_conclusion(&self, diagnosis: &Diagnosis, out: &mut Text) {
        let path: Vec<_> = diagnosis
            .path
            .iter()
            .map(|name| cause_label(name))
            .collect();
        out.push("\n Cause: ");
        if path.is_empty() {
            out.push("none that these numbers support\n");
        } else {
            out.name(&path.join(" > ")).push("\n");
        }

        let width = self.style.width.unwrap_or(TEXT_WIDTH).min(TEXT_WIDTH);
        let remarks = diagnosis.remarks.iter().map(String::as_str);
        for sentence in diagnosis.meaning.into_iter().chain(remarks) {
            let words: Vec<_> = sentence.split_inclusive(' ').map(str::to_owned).collect();
            for line in wrapped(&words, width.saturating_sub(INDENT.len())) {
                out.push(INDENT).name(&line).push("\n");
            }
        }

        // A command stays on one line, so that it can be copied.
        for (index, command) in diagnosis.next.iter().enumerate() {
            out.push(if index == 0 { "\n Next:  " } else { INDENT });
            out.name(command).push("\n");
        }
        out.push("\n");
    }
}
