//! Opening the calling thread's counters, and reading them.

use std::cell::RefCell;
use std::fmt;
use std::rc::Rc;

use super::counts::Counts;
use super::error::Error;
use super::meter::{Meter, RawReading};
use crate::diag::Diagnostic;
use crate::plan::EventArg;
use crate::session::EventConfig;

/// Counters for the thread that opened them.
///
/// They run until they are dropped, and a measurement is the difference of two readings, so
/// measurements may nest and overlap. The type is not `Send`, because on another thread it would
/// go on counting the first. For the same reason, a child of fork(2) must open its own.
///
/// ```
/// let counters = evstat::Counters::open("instructions,page-faults")?;
///
/// let (sum, counts) = counters.measure(|| (1..=100).sum::<u32>())?;
/// assert_eq!(sum, 5050);
/// println!("{:?} instructions", counts.value("instructions"));
/// # Ok::<(), evstat::Error>(())
/// ```
pub struct Counters {
    meter: Rc<RefCell<Meter>>,
    warnings: Vec<String>,
}

impl Counters {
    /// Starts counting the events of `specs`, a list as `perf stat` takes it.
    ///
    /// An event that exists but that this machine cannot count is no error. It has no value, and
    /// [`Self::warnings`] says why.
    ///
    /// # Errors
    /// If a spec is malformed or unknown, or if the kernel permits none of the events.
    ///
    /// ```
    /// let counters = evstat::Counters::open("{cycles,instructions}:u,task-clock")?;
    /// # Ok::<(), evstat::Error>(())
    /// ```
    pub fn open(specs: &str) -> Result<Self, Error> {
        Self::builder().events(specs).open()
    }

    /// A builder, for metrics or to count child threads too.
    ///
    /// ```
    /// let counters = evstat::Counters::builder().events("page-faults").inherit(true).open()?;
    /// # Ok::<(), evstat::Error>(())
    /// ```
    pub fn builder() -> CountersBuilder {
        CountersBuilder::default()
    }

    /// Calls `work`, and returns its result with what was counted meanwhile.
    ///
    /// The counts include the end of one reading and the beginning of the next. Measure an empty
    /// closure to see how much that is.
    ///
    /// # Errors
    /// As for [`Self::read`].
    ///
    /// ```
    /// let counters = evstat::Counters::open("page-faults")?;
    ///
    /// let (_pages, counts) = counters.measure(|| vec![1_u8; 64 << 20])?;
    /// assert!(counts.value("page-faults") > Some(0.0));
    /// # Ok::<(), evstat::Error>(())
    /// ```
    #[inline]
    pub fn measure<T>(&self, work: impl FnOnce() -> T) -> Result<(T, Counts), Error> {
        let mut earlier = self.meter.borrow().blank_reading();
        let mut later = self.meter.borrow().blank_reading();

        self.meter
            .borrow_mut()
            .read(&mut earlier)
            .map_err(Error::new)?;
        // Without `black_box`, the compiler could move pure work out from between the readings.
        let answer = std::hint::black_box(std::hint::black_box(work)());

        let mut meter = self.meter.borrow_mut();
        meter.read(&mut later).map_err(Error::new)?;
        Ok((answer, meter.between(&earlier, &later)))
    }

    /// Reads the counters, for work that does not fit a closure. See [`CounterReading::since`].
    ///
    /// # Errors
    /// If read(2) fails, as when other code has closed the counters' descriptors.
    ///
    /// ```
    /// let counters = evstat::Counters::open("task-clock")?;
    ///
    /// let start = counters.read()?;
    /// let counts = counters.read()?.since(&start)?;
    /// assert!(counts.value("task-clock") > Some(0.0));
    /// # Ok::<(), evstat::Error>(())
    /// ```
    pub fn read(&self) -> Result<CounterReading, Error> {
        let mut meter = self.meter.borrow_mut();
        let mut raw = meter.blank_reading();
        meter.read(&mut raw).map_err(Error::new)?;

        Ok(CounterReading {
            meter: self.meter.clone(),
            raw,
        })
    }

    /// What the program would print as notes: why an event cannot be counted, say, or that only
    /// user mode is. The wording may change.
    ///
    /// ```
    /// let counters = evstat::Counters::open("instructions,page-faults")?;
    /// for warning in counters.warnings() {
    ///     eprintln!("{warning}");
    /// }
    /// # Ok::<(), evstat::Error>(())
    /// ```
    pub fn warnings(&self) -> impl Iterator<Item = &str> {
        self.warnings.iter().map(String::as_str)
    }
}

impl fmt::Debug for Counters {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let meter = self.meter.borrow();
        let names: Vec<&str> = meter.names().collect();
        f.debug_tuple("Counters").field(&names).finish()
    }
}

/// The state of [`Counters`] at one moment. It keeps them open.
///
/// ```
/// let counters = evstat::Counters::open("task-clock")?;
/// let (first, second, third) = (counters.read()?, counters.read()?, counters.read()?);
///
/// let (part, whole) = (second.since(&first)?, third.since(&first)?);
/// assert!(part.value("task-clock") < whole.value("task-clock"));
/// # Ok::<(), evstat::Error>(())
/// ```
pub struct CounterReading {
    meter: Rc<RefCell<Meter>>,
    raw: RawReading,
}

impl CounterReading {
    /// Subtracts an `earlier` reading. Each event is scaled by its coverage between the two.
    ///
    /// # Errors
    /// If `earlier` is of other counters, or was made later.
    ///
    /// ```
    /// let counters = evstat::Counters::open("page-faults")?;
    /// let (earlier, later) = (counters.read()?, counters.read()?);
    ///
    /// assert!(later.since(&earlier).is_ok());
    /// assert!(earlier.since(&later).is_err());
    /// # Ok::<(), evstat::Error>(())
    /// ```
    pub fn since(&self, earlier: &Self) -> Result<Counts, Error> {
        let cause = if !Rc::ptr_eq(&self.meter, &earlier.meter) {
            "the two readings are of different counters"
        } else if earlier.raw.number > self.raw.number {
            "the reading to subtract is the later of the two"
        } else {
            return Ok(self.meter.borrow_mut().between(&earlier.raw, &self.raw));
        };
        Err(Error::new(Diagnostic::new(cause)))
    }
}

impl fmt::Debug for CounterReading {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CounterReading").finish_non_exhaustive()
    }
}

/// What [`Counters`] are to count. It can be shared, so that each thread opens its own.
///
/// ```
/// let wanted = evstat::Counters::builder().events("page-faults,task-clock");
///
/// std::thread::scope(|scope| {
///     for _ in 0..4 {
///         scope.spawn(|| wanted.open().unwrap().measure(|| ()).unwrap());
///     }
/// });
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct CountersBuilder {
    specs: Vec<String>,
    metrics: Vec<String>,
    formulas: Vec<String>,
    inherit: bool,
}

impl CountersBuilder {
    /// Adds the events of `specs`, a list as `perf stat` takes it.
    ///
    /// ```
    /// let counters = evstat::Counters::builder().events("cycles,instructions").open()?;
    /// # Ok::<(), evstat::Error>(())
    /// ```
    pub fn events(mut self, specs: &str) -> Self {
        self.specs.push(specs.to_owned());
        self
    }

    /// Adds metrics or groups of them by their `names`, which commas separate. Their events are
    /// packed onto the hardware counters.
    ///
    /// ```
    /// match evstat::Counters::builder().metrics("TopdownL1").open() {
    ///     Ok(counters) => println!("{}", counters.measure(|| ())?.1),
    ///     Err(error) => println!("this CPU has no such metrics: {error}"),
    /// }
    /// # Ok::<(), evstat::Error>(())
    /// ```
    pub fn metrics(mut self, names: &str) -> Self {
        let names = names.split(',').map(str::trim);
        self.metrics
            .extend(names.filter(|name| !name.is_empty()).map(str::to_owned));
        self
    }

    /// Adds a metric of your own, with the events that its formula names.
    ///
    /// ```
    /// let wanted = evstat::Counters::builder().formula("kib", "page-faults * 4");
    ///
    /// let (_pages, counts) = wanted.open()?.measure(|| vec![1_u8; 64 << 20])?;
    /// assert_eq!(counts.value("kib"), counts.value("page-faults").map(|faults| faults * 4.0));
    /// # Ok::<(), evstat::Error>(())
    /// ```
    pub fn formula(mut self, name: &str, formula: &str) -> Self {
        self.formulas.push(format!("{name}={formula}"));
        self
    }

    /// Whether to add in the threads and processes that the calling thread starts after
    /// [`Self::open`], and theirs. Those that are already running, as in a pool, stay out.
    ///
    /// ```
    /// let counters = evstat::Counters::builder().events("page-faults").inherit(true).open()?;
    ///
    /// let in_a_thread = || std::thread::spawn(|| vec![1_u8; 64 << 20]).join();
    /// let (_pages, counts) = counters.measure(in_a_thread)?;
    /// assert!(counts.value("page-faults") >= Some(32.0));
    /// # Ok::<(), evstat::Error>(())
    /// ```
    pub fn inherit(mut self, inherit: bool) -> Self {
        self.inherit = inherit;
        self
    }

    /// Starts counting on the calling thread.
    ///
    /// # Errors
    /// As for [`Counters::open`], and if a metric is unknown or nothing was added.
    ///
    /// ```
    /// assert!(evstat::Counters::builder().open().is_err());
    /// ```
    pub fn open(&self) -> Result<Counters, Error> {
        let events = EventConfig {
            specs: self.specs.iter().cloned().map(EventArg::Events).collect(),
            metrics: self.metrics.clone(),
            formulas: self.formulas.clone(),
            defaults: false,
            ..EventConfig::default()
        };
        let (meter, warnings) = Meter::open(events, self.inherit).map_err(Error::new)?;

        Ok(Counters {
            meter: Rc::new(RefCell::new(meter)),
            warnings,
        })
    }
}
