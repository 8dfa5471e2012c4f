//! The result of a measurement: a value and a status for each event and metric.

use std::fmt;
use std::sync::Arc;

use super::buffer::Buffer;
use crate::aggregate::{ErrorBar, Measurement, Value};

/// The values that a [`Counts`] holds inline.
pub(super) type InlineValues = [CountValue; 32];

/// What an event or a metric is called.
pub(super) struct CountLabel {
    pub name: String,
    /// The name that the caller asked for, which lacks an added `:u` or core type.
    pub requested: String,
    pub unit: String,
}

/// A [`Measurement`], reduced to what the API shows.
#[derive(Clone, Copy)]
pub(super) struct CountValue {
    number: f64,
    status: CountStatus,
}

impl Default for CountValue {
    fn default() -> Self {
        Self {
            number: f64::NAN,
            status: CountStatus::NotCounted,
        }
    }
}

impl From<&Measurement> for CountValue {
    #[inline]
    fn from(measurement: &Measurement) -> Self {
        let number = measurement.value.or_idle_zero();
        let status = match number {
            None if measurement.value == Value::NotSupported => CountStatus::NotSupported,
            None => CountStatus::NotCounted,
            Some(_) if measurement.is_partial() => CountStatus::Partial,
            Some(_) if measurement.error == ErrorBar::Exact => CountStatus::Exact,
            Some(_) => CountStatus::Estimated,
        };

        Self {
            number: number.unwrap_or(f64::NAN),
            status,
        }
    }
}

/// How far a [`Count`] can be trusted.
///
/// ```
/// use evstat::{CountStatus, Counters};
///
/// let ((), counts) = Counters::open("task-clock")?.measure(|| ())?;
/// assert!(counts.iter().all(|count| count.status() == CountStatus::Exact));
/// # Ok::<(), evstat::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum CountStatus {
    /// It was counted all the time.
    Exact,
    /// It took turns on a hardware counter, and is scaled up to the whole time.
    Estimated,
    /// It has a value, but that lacks some events.
    Partial,
    /// It has no value this time: it got no counter, say, or its formula divides by zero.
    NotCounted,
    /// The kernel refuses it. [`Counters::warnings`](super::Counters::warnings) says why.
    NotSupported,
}

/// One event or metric of a measurement.
///
/// ```
/// let ((), counts) = evstat::Counters::open("page-faults,task-clock")?.measure(|| ())?;
///
/// for count in counts.iter() {
///     println!("{}: {:?} {}", count.name(), count.value(), count.unit());
/// }
/// # Ok::<(), evstat::Error>(())
/// ```
#[derive(Clone, Copy)]
pub struct Count<'a> {
    label: &'a CountLabel,
    value: CountValue,
}

impl<'a> Count<'a> {
    /// Its name. That gains `:u` if the kernel permits user mode only, and a metric that differs
    /// between the core types of a hybrid CPU gains the type, as in `retiring [cpu_core]`.
    ///
    /// ```
    /// let ((), counts) = evstat::Counters::open("page-faults:u")?.measure(|| ())?;
    /// assert_eq!(counts.iter().next().unwrap().name(), "page-faults:u");
    /// # Ok::<(), evstat::Error>(())
    /// ```
    pub fn name(&self) -> &'a str {
        &self.label.name
    }

    /// Its value in its [`unit`](Self::unit), if it has one, even if that is partial.
    ///
    /// ```
    /// let ((), counts) = evstat::Counters::open("task-clock")?.measure(|| ())?;
    /// assert!(counts.get("task-clock").unwrap().value() > Some(0.0));
    /// # Ok::<(), evstat::Error>(())
    /// ```
    pub fn value(&self) -> Option<f64> {
        Some(self.value.number).filter(|number| !number.is_nan())
    }

    /// Its unit, which is empty for a plain count or ratio.
    ///
    /// ```
    /// let ((), counts) = evstat::Counters::open("task-clock")?.measure(|| ())?;
    /// assert_eq!(counts.get("task-clock").unwrap().unit(), "msec");
    /// # Ok::<(), evstat::Error>(())
    /// ```
    pub fn unit(&self) -> &'a str {
        &self.label.unit
    }

    /// Whether its value is exact, or why not. A metric is as good as the worst of its events.
    ///
    /// ```
    /// let ((), counts) = evstat::Counters::open("page-faults")?.measure(|| ())?;
    /// assert_eq!(counts.get("page-faults").unwrap().status(), evstat::CountStatus::Exact);
    /// # Ok::<(), evstat::Error>(())
    /// ```
    pub fn status(&self) -> CountStatus {
        self.value.status
    }
}

impl fmt::Display for Count<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:", self.name())?;

        match self.value() {
            Some(value) if value.fract() == 0.0 => write!(f, " {value}")?,
            Some(value) => write!(f, " {value:.6}")?,
            None => {}
        }
        if self.value().is_some() && !self.unit().is_empty() {
            write!(f, " {}", self.unit())?;
        }

        f.write_str(match self.status() {
            CountStatus::Exact => "",
            CountStatus::Estimated => " (estimated)",
            CountStatus::Partial => " (partial)",
            CountStatus::NotCounted => " <not counted>",
            CountStatus::NotSupported => " <not supported>",
        })
    }
}

impl fmt::Debug for Count<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// What was counted between two readings. It can be kept, and sent to another thread.
///
/// Its `Display` has a line for each event and metric.
///
/// ```
/// let count_faults = || {
///     let counters = evstat::Counters::open("page-faults")?;
///     counters.measure(|| vec![1_u8; 1 << 20].len())
/// };
///
/// let (_, counts) = std::thread::spawn(count_faults).join().unwrap()?;
/// println!("{counts}");
/// # Ok::<(), evstat::Error>(())
/// ```
#[derive(Clone)]
pub struct Counts {
    pub(super) labels: Arc<[CountLabel]>,
    pub(super) values: Buffer<InlineValues>,
}

impl Counts {
    /// The value of the event or metric `name`, if it is exact or estimated.
    ///
    /// A partial value is withheld here, as nothing would mark it. [`Self::get`] has it.
    ///
    /// ```
    /// let ((), counts) = evstat::Counters::open("page-faults")?.measure(|| ())?;
    /// assert!(counts.value("page-faults").is_some());
    /// assert_eq!(counts.value("cycles"), None);
    /// # Ok::<(), evstat::Error>(())
    /// ```
    pub fn value(&self, name: &str) -> Option<f64> {
        let count = self.get(name)?;
        if count.status() == CountStatus::Partial {
            return None;
        }
        count.value()
    }

    /// The event or metric that was asked for as `name`, or that [is called](Count::name) so.
    ///
    /// A metric that differs between core types is found by its bare name only if no more than one
    /// type has a value, as when the thread stayed on one.
    ///
    /// ```
    /// let ((), counts) = evstat::Counters::open("faults/name=touched/")?.measure(|| ())?;
    /// assert!(counts.get("touched").is_some());
    /// # Ok::<(), evstat::Error>(())
    /// ```
    pub fn get(&self, name: &str) -> Option<Count<'_>> {
        let name = name.trim();
        if let Some(count) = self.iter().find(|count| count.name() == name) {
            return Some(count);
        }

        let is_meant = |count: &Count| {
            count.name().eq_ignore_ascii_case(name)
                || count.label.requested.eq_ignore_ascii_case(name)
        };
        let meant = || self.iter().filter(is_meant);
        let mut with_values = meant().filter(|count| count.value().is_some());

        match with_values.next() {
            Some(first) => with_values
                .all(|other| other.name() == first.name())
                .then_some(first),
            None => meant().next(),
        }
    }

    /// The events in the order of the specs, then those that metrics read, then the metrics.
    ///
    /// ```
    /// let ((), counts) = evstat::Counters::open("task-clock,page-faults")?.measure(|| ())?;
    /// assert_eq!(counts.iter().count(), 2);
    /// # Ok::<(), evstat::Error>(())
    /// ```
    pub fn iter(&self) -> impl Iterator<Item = Count<'_>> {
        let pairs = self.labels.iter().zip(&self.values.items);
        pairs.map(|(label, &value)| Count { label, value })
    }
}

impl fmt::Display for Counts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, count) in self.iter().enumerate() {
            if index > 0 {
                f.write_str("\n")?;
            }
            write!(f, "{count}")?;
        }
        Ok(())
    }
}

impl fmt::Debug for Counts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.iter()).finish()
    }
}
