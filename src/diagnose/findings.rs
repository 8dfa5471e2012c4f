//! The result of a diagnosis, as every format prints it.

/// What was found, and on which numbers.
#[derive(Debug, Default)]
pub struct Diagnosis {
    /// In depth-first order. Only the shares on the path have their parts listed.
    pub shares: Vec<Share>,
    /// The causes from the widest to the narrowest. Empty if the numbers support none.
    pub path: Vec<String>,
    /// The mean number of CPUs in use, if it is known.
    pub busy_cpus: Option<f64>,
    /// What the last cause means.
    pub meaning: Option<&'static str>,
    /// Sentences on why the path ends where it does, and on what else limits it.
    pub remarks: Vec<String>,
    /// The commands to run next, the best first.
    pub next: Vec<String>,
    /// The path ends at shares whose error bars overlap.
    pub(super) needs_exact_counts: bool,
}

/// A percentage of the wall time, or of the pipeline's slots.
#[derive(Clone, Debug)]
pub struct Share {
    pub name: String,
    /// How many causes lie above it.
    pub depth: usize,
    pub percent: f64,
    /// Half the width of its 95% interval, in percentage points; `None` if that is unknown.
    pub error: Option<f64>,
    /// It is of the pipeline's slots.
    pub is_of_slots: bool,
    pub is_partial: bool,
}

impl Diagnosis {
    /// The narrowest cause that was found.
    pub fn cause(&self) -> Option<&str> {
        self.path.last().map(String::as_str)
    }

    /// Whether `share` is one of the causes.
    pub fn is_on_path(&self, share: &Share) -> bool {
        self.path.get(share.depth) == Some(&share.name)
    }

    /// Lists `parts` below the last cause, the largest first.
    pub(super) fn add_parts(&mut self, mut parts: Vec<Share>) {
        parts.sort_by(|a, b| b.percent.total_cmp(&a.percent));
        for part in &mut parts {
            part.depth = self.path.len();
        }

        let parent = self.shares.iter().rposition(|share| self.is_on_path(share));
        let position = parent.map_or(self.shares.len(), |parent| parent + 1);
        self.shares.splice(position..position, parts);
    }

    /// Adds a narrower cause to the path.
    pub(super) fn descend(&mut self, cause: &str) {
        self.path.push(cause.to_owned());
    }

    pub(super) fn remark(&mut self, sentence: impl Into<String>) {
        self.remarks.push(sentence.into());
    }
}
