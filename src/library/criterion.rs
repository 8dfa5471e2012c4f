//! An event as the quantity that criterion measures, in place of the time.

use criterion::Throughput;
use criterion::measurement::{Measurement, ValueFormatter};

use super::counters::{CounterReading, Counters};
use super::counts::CountStatus;
use super::error::Error;
use crate::diag::Diagnostic;

/// Makes criterion measure one event of the calling thread. It needs the feature `criterion`.
///
/// A sample in which the event is partial or not counted ends the benchmark with a panic, because
/// criterion has no other way to leave it out.
///
/// ```
/// use criterion::Criterion;
///
/// let measurement = evstat::EventMeasurement::open("page-faults")?;
/// let criterion = Criterion::default().with_measurement(measurement);
/// # Ok::<(), evstat::Error>(())
/// ```
#[derive(Debug)]
pub struct EventMeasurement {
    counters: Counters,
    name: String,
    units: UnitFormatter,
}

/// The labels of values. criterion wants them to live for ever.
#[derive(Debug)]
struct UnitFormatter {
    plain: &'static str,
    per_bit: &'static str,
    per_byte: &'static str,
    per_element: &'static str,
}

impl EventMeasurement {
    /// Starts counting the event `spec`.
    ///
    /// # Errors
    /// As for [`Counters::open`], and unless `spec` is one event that this machine can count.
    ///
    /// ```
    /// assert!(evstat::EventMeasurement::open("task-clock").is_ok());
    /// assert!(evstat::EventMeasurement::open("task-clock,page-faults").is_err());
    /// ```
    pub fn open(spec: &str) -> Result<Self, Error> {
        let counters = Counters::open(spec)?;
        let ((), counts) = counters.measure(|| ())?;

        let [count] = counts.iter().collect::<Vec<_>>()[..] else {
            let cause = format!("criterion measures one event, and `{spec}` names several");
            return Err(Error::new(Diagnostic::new(cause)));
        };
        if count.status() == CountStatus::NotSupported {
            let reasons = counters.warnings().flat_map(str::lines);
            let error = Diagnostic::new(format!("criterion cannot measure {spec}"))
                .hint_each(reasons.map(|line| line.trim().to_owned()));
            return Err(Error::new(error));
        }

        let unit = match count.unit() {
            "" => count.name(),
            unit => unit,
        };
        let label = |suffix: &str| &*format!("{unit}{suffix}").leak();
        Ok(Self {
            name: count.name().to_owned(),
            units: UnitFormatter {
                plain: label(""),
                per_bit: label("/bit"),
                per_byte: label("/byte"),
                per_element: label("/element"),
            },
            counters,
        })
    }
}

impl Measurement for EventMeasurement {
    type Intermediate = Result<CounterReading, Error>;
    type Value = f64;

    fn start(&self) -> Self::Intermediate {
        self.counters.read()
    }

    fn end(&self, start: Self::Intermediate) -> f64 {
        let counts = self.counters.read().and_then(|end| end.since(&start?));

        match counts.as_ref().map(|counts| counts.value(&self.name)) {
            Ok(Some(value)) => value,
            _ => panic!("a sample has no whole count: {counts:?}"),
        }
    }

    fn add(&self, first: &f64, second: &f64) -> f64 {
        first + second
    }

    fn zero(&self) -> f64 {
        0.0
    }

    fn to_f64(&self, value: &f64) -> f64 {
        *value
    }

    fn formatter(&self) -> &dyn ValueFormatter {
        &self.units
    }
}

impl ValueFormatter for UnitFormatter {
    fn scale_values(&self, _typical: f64, _values: &mut [f64]) -> &'static str {
        self.plain
    }

    fn scale_throughputs(&self, _: f64, amount: &Throughput, values: &mut [f64]) -> &'static str {
        let (amount, unit) = match *amount {
            Throughput::Bits(bits) => (bits, self.per_bit),
            Throughput::Bytes(bytes) | Throughput::BytesDecimal(bytes) => (bytes, self.per_byte),
            Throughput::Elements(elements) | Throughput::ElementsAndBytes { elements, .. } => {
                (elements, self.per_element)
            }
        };

        for value in values {
            *value /= amount as f64;
        }
        unit
    }

    fn scale_for_machines(&self, _values: &mut [f64]) -> &'static str {
        self.plain
    }
}
