//! The real [`Kernel`] and [`Host`]. Creating one takes over this process's signals.

use std::cell::{OnceCell, RefCell};
use std::os::fd::{AsRawFd, FromRawFd, IntoRawFd, OwnedFd, RawFd};
use std::time::{Duration, SystemTime};

use rustix::process::{Pid, PidfdFlags, Resource, Rlimit, getrlimit, pidfd_open, setrlimit};
use rustix::time::{self, Itimerspec, TimerfdClockId, TimerfdFlags, TimerfdTimerFlags, Timespec};

use super::affinity::Affinity;
use super::child::Child;
use super::signals::{Received, Signals};
use super::slow_close::Tracepoints;
use super::{Counter, Errno, Host, Kernel, Launch, OpenArgs, Wake, perf};
use crate::attr::PmuType;
use crate::cpus::Cpu;
use crate::diag::{Diagnostic, Result};
use crate::stream::Tid;

/// Counters leave this many descriptors free, or reading sysfs and procfs would fail unseen.
const SPARE_DESCRIPTORS: u64 = 3;

pub struct Linux {
    signals: Signals,
    /// A timer descriptor has none of the slack that the kernel allows itself on a sleep.
    timer: OwnedFd,
    inherited_limit: Rlimit,
    affinity: OnceCell<Affinity>,
    child: RefCell<Option<Child>>,
    tracepoints: RefCell<Tracepoints>,
    polled: RefCell<Vec<libc::pollfd>>,
}

fn failed(doing: &str) -> impl Fn(Errno) -> Diagnostic {
    move |errno| Diagnostic::new(format!("cannot {doing}: {errno}"))
}

impl Linux {
    pub fn new() -> Result<Self> {
        let inherited_limit = getrlimit(Resource::Nofile);
        // If this fails, running out of descriptors is reported when it happens.
        let _ = setrlimit(
            Resource::Nofile,
            Rlimit {
                current: inherited_limit.maximum,
                ..inherited_limit
            },
        );
        Ok(Self {
            signals: Signals::take_over().map_err(failed("listen for signals"))?,
            timer: time::timerfd_create(TimerfdClockId::Monotonic, TimerfdFlags::CLOEXEC)
                .map_err(failed("make a timer"))?,
            inherited_limit,
            affinity: OnceCell::new(),
            child: RefCell::default(),
            tracepoints: RefCell::default(),
            polled: RefCell::default(),
        })
    }

    /// Spares the user the wait that dropping `self` has after tracepoints were counted.
    pub fn close_in_background(&self) {
        self.tracepoints.borrow_mut().close_in_background();
    }

    fn arm(&self, deadline: Duration) -> Result<(), Errno> {
        // A time of zero would disarm the timer.
        let at =
            Timespec::try_from(deadline.max(Duration::from_nanos(1))).map_err(|_| Errno::INVAL)?;
        let once = Itimerspec {
            it_interval: Timespec::default(),
            it_value: at,
        };
        time::timerfd_settime(&self.timer, TimerfdTimerFlags::ABSTIME, &once).map(drop)
    }

    /// The first of `descriptors` that is ready.
    fn poll(&self, descriptors: impl Iterator<Item = RawFd>) -> Result<Option<RawFd>, Errno> {
        let mut polled = self.polled.borrow_mut();
        polled.clear();
        polled.extend(descriptors.map(|fd| libc::pollfd {
            fd,
            events: libc::POLLIN,
            revents: 0,
        }));
        // SAFETY: the pointer and the length are those of the vector.
        match perf::checked(unsafe { libc::poll(polled.as_mut_ptr(), polled.len() as _, -1) }) {
            Ok(_) | Err(Errno::INTR) => Ok(polled
                .iter()
                .find(|entry| entry.revents != 0)
                .map(|entry| entry.fd)),
            Err(errno) => Err(errno),
        }
    }

    fn meaning(
        &self,
        Received {
            number,
            from_terminal,
        }: Received,
    ) -> Option<Wake> {
        match number {
            libc::SIGCHLD => {
                let exit = self.child.borrow().as_ref()?.reap(false)?;
                self.child.take();
                Some(Wake::ChildEnded(exit))
            }
            libc::SIGWINCH => Some(Wake::TerminalResized),
            libc::SIGXFSZ => None,
            _ => Some(Wake::Signal {
                number,
                from_terminal,
            }),
        }
    }
}

impl Kernel for Linux {
    fn open(&self, opening: &OpenArgs) -> Result<Counter, Errno> {
        let descriptor = perf::open(opening)?;
        if self
            .inherited_limit
            .maximum
            .is_some_and(|limit| descriptor.as_raw_fd() as u64 + SPARE_DESCRIPTORS >= limit)
        {
            return Err(Errno::MFILE);
        }
        let descriptor = descriptor.into_raw_fd();
        if opening.attr.kind == PmuType::TRACEPOINT {
            self.tracepoints
                .borrow_mut()
                .opened(descriptor, opening.attr.config[0]);
        }
        Ok(Counter(descriptor))
    }

    fn filter(&self, counter: Counter, filter: &str) -> Result<(), Errno> {
        perf::filter(counter.0, filter)
    }

    fn switch(&self, leader: Counter, on: bool) -> Result<(), Errno> {
        perf::switch(leader.0, on)
    }

    fn read(&self, counter: Counter, words: &mut [u64]) -> Result<usize, Errno> {
        perf::read(counter.0, words)
    }

    fn close(&self, counter: Counter) {
        // SAFETY: `open` gave up its ownership, and a counter is closed once.
        self.tracepoints
            .borrow_mut()
            .close(unsafe { OwnedFd::from_raw_fd(counter.0) });
    }

    fn move_to(&self, cpu: Option<Cpu>) {
        let affinity = self.affinity.get_or_init(Affinity::current);
        cpu.map_or_else(|| affinity.restore(), |cpu| affinity.narrow_to(cpu));
    }

    fn descriptor_limit(&self) -> u64 {
        getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX)
    }
}

impl Host for Linux {
    fn now(&self) -> Duration {
        let mut now = libc::timespec {
            tv_sec: 0,
            tv_nsec: 0,
        };
        // SAFETY: the pointer is to a local. The C library has the vDSO mapped already; rustix would parse it again.
        unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut now) };
        Duration::new(now.tv_sec as u64, now.tv_nsec as u32)
    }

    fn wall_clock(&self) -> SystemTime {
        SystemTime::now()
    }

    fn park(&self, launch: &Launch) -> Result<Tid> {
        let as_inherited = || {
            self.signals.restore();
            let _ = setrlimit(Resource::Nofile, self.inherited_limit);
        };
        let child = self
            .signals
            .holding_requests(|| Child::park(launch, as_inherited))
            .map_err(|error| Diagnostic::new(format!("cannot start a process: {error}")))?;
        Ok(self.child.borrow_mut().insert(child).id)
    }

    fn release(&self) -> Result<()> {
        let released = self
            .child
            .borrow_mut()
            .as_mut()
            .map_or(Ok(()), Child::release);
        released.inspect_err(|_| self.abandon())
    }

    fn abandon(&self) {
        if let Some(child) = self.child.take() {
            child.signal(libc::SIGKILL);
            child.reap(true);
        }
    }

    fn signal_child(&self, signal: i32) {
        if let Some(child) = self.child.borrow().as_ref() {
            child.signal(signal);
        }
    }

    fn watch_exit(&self, process: Tid) -> Option<OwnedFd> {
        pidfd_open(Pid::from_raw(process.0)?, PidfdFlags::empty()).ok()
    }

    fn wait(&self, deadline: Option<Duration>, descriptors: &[RawFd]) -> Result<Wake> {
        deadline
            .map(|deadline| self.arm(deadline))
            .transpose()
            .map_err(failed("set a timer"))?;
        let (signals, timer) = (
            self.signals.descriptor(),
            deadline.map(|_| self.timer.as_raw_fd()),
        );
        loop {
            let all = [signals]
                .into_iter()
                .chain(descriptors.iter().copied())
                .chain(timer);
            let wake = match self.poll(all).map_err(failed("wait"))? {
                Some(ready) if ready == signals => self
                    .signals
                    .next()
                    .and_then(|received| self.meaning(received)),
                Some(ready) if Some(ready) == timer => Some(Wake::Deadline),
                ready => ready.map(Wake::Readable),
            };
            if let Some(wake) = wake {
                return Ok(wake);
            }
        }
    }
}
