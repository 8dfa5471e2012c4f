//! A simulated kernel with virtual time, a few counters and known true rates.
//!
//! Time passes only in [`Host::wait`], so every figure is exact. It shares no code with `schedule`,
//! whose plans it judges.

mod counters;
mod scheduler;
mod world;

use std::cell::RefCell;
use std::collections::VecDeque;
use std::fs::File;
use std::os::fd::{AsRawFd, OwnedFd, RawFd};
use std::path::PathBuf;
use std::rc::Rc;
use std::time::{Duration, SystemTime};

pub use counters::Needs;
use scheduler::Scheduler;
pub use world::*;

use super::machine::FakeMachine;
use crate::cpus::{Cpu, CpuSet};
use crate::diag::Result;
use crate::stream::{Exit, Status, Tid};
use crate::sys::{CounterFd, Errno, Host, Kernel, Launch, OpenArgs, PidArg, Wake};

/// How long a multiplexed group keeps its counters: `perf_event_mux_interval_ms`.
pub const TURN: Duration = Duration::from_millis(4);
/// A process to attach to. It runs from the beginning until the world's `lifetime` is over.
pub const RESIDENT: Tid = Tid(700);

/// A system call that the simulator has served.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Call {
    Open,
    Switch,
    /// With the CPU of the counter.
    Read(Option<Cpu>),
    Close,
    /// A change of affinity.
    Move(Option<Cpu>),
    Wait,
}

/// The simulated [`Kernel`] and [`Host`].
pub struct Simulator {
    world: World,
    files: Rc<FakeMachine>,
    state: RefCell<SimulatorState>,
}

#[derive(Default)]
struct SimulatorState {
    now: Duration,
    scheduler: Scheduler,
    /// What has yet to happen.
    script: VecDeque<(Duration, WorldEvent)>,
    pending_signal: Option<i32>,
    child: Option<SimulatedChild>,
    children_started: i32,
    /// The descriptor that stands for a pidfd of [`RESIDENT`].
    pidfd: Option<RawFd>,
    calls: Vec<Call>,
    uevent_seqnum: u64,
    /// A cgroup has come or gone since the last wake-up.
    has_cgroup_news: bool,
    /// The counter that was read last since time passed, and how often it has been read again.
    last_read: Option<(RawFd, u64)>,
}

struct SimulatedChild {
    pid: Tid,
    /// `None` while it is parked.
    ends_at: Option<Duration>,
    status: Status,
}

impl Simulator {
    /// Starts `world` at time zero. It keeps the sysfs and procfs of `files` up to date.
    pub fn new(world: World, files: Rc<FakeMachine>) -> Self {
        let state = SimulatorState {
            script: world.script.clone().into(),
            ..SimulatorState::default()
        };
        let simulator = Self {
            world,
            files,
            state: state.into(),
        };

        simulator.files.write("sys/kernel/uevent_seqnum", "0");
        simulator.write_resident_state('R');
        simulator.follow_script(&mut simulator.state.borrow_mut());
        simulator
    }

    /// How many counters have been opened and not closed.
    pub fn open_counters(&self) -> usize {
        self.state.borrow().scheduler.open_counters
    }

    /// Every system call so far, in order.
    pub fn calls(&self) -> Vec<Call> {
        self.state.borrow().calls.clone()
    }

    /// Logs and serves a system call. Tests that count allocations do not see the simulator's.
    fn serve<T>(&self, call: Call, body: impl FnOnce(&mut SimulatorState) -> T) -> T {
        let mut answer = None;
        allocation_counter::opt_out(|| {
            let mut state = self.state.borrow_mut();
            state.calls.push(call);
            answer = Some(body(&mut state));
        });
        answer.unwrap()
    }

    fn write_resident_state(&self, state: char) {
        let path = format!("proc/{RESIDENT}/task/{RESIDENT}/stat");
        self.files
            .write(&path, &format!("{RESIDENT} (app) {state}"));
    }

    /// The CPU on which `thread` is running, if it is.
    fn cpu_of_thread(&self, state: &SimulatorState, thread: Tid) -> Option<Cpu> {
        let ends_at = match &state.child {
            _ if PidArg::Thread(thread) == PidArg::CALLING_THREAD => return Some(Cpu(0)),
            _ if thread == RESIDENT => self.world.lifetime,
            Some(child) if child.pid == thread => child.ends_at?,
            _ => return None,
        };

        if state.now >= ends_at {
            return None;
        }
        (self.world.task_cpu)(state.now)
    }

    /// Moves time on to `limit`, or to the next moment at which anything changes.
    fn step(&self, state: &mut SimulatorState, limit: Duration) {
        let next_turn = TURN * (state.now.as_nanos() / TURN.as_nanos() + 1) as u32;
        let changes = [
            Some(next_turn),
            state.script.front().map(|(at, _)| *at),
            state.child.as_ref().and_then(|child| child.ends_at),
            Some(self.world.lifetime).filter(|&end| end > state.now),
        ];
        let end = changes.into_iter().flatten().fold(limit, Duration::min);

        let mut scheduler = std::mem::take(&mut state.scheduler);
        let length = (end - state.now).as_nanos() as u64;
        scheduler.run(&self.world, state.now, length, |thread| {
            self.cpu_of_thread(state, thread)
        });
        if end == next_turn {
            scheduler.rotate();
        }
        state.scheduler = scheduler;
        state.now = end;

        if end == self.world.lifetime {
            self.write_resident_state('Z');
        }
        self.follow_script(state);
    }

    fn follow_script(&self, state: &mut SimulatorState) {
        while let Some(&(at, world_event)) = state.script.front()
            && at <= state.now
        {
            state.script.pop_front();
            match world_event {
                WorldEvent::Offline(cpu) => {
                    state.scheduler.take_offline(cpu);
                    self.announce_hotplug(state);
                }
                WorldEvent::Online(cpu) => {
                    state.scheduler.offline.remove(&cpu);
                    self.announce_hotplug(state);
                }
                WorldEvent::Held(cpu, counters) => {
                    state.scheduler.held.insert(cpu, counters);
                }
                WorldEvent::Signal(number) => state.pending_signal = Some(number),
                WorldEvent::CgroupCreated(number) => {
                    std::fs::create_dir_all(self.cgroup_path(number)).unwrap();
                    state.has_cgroup_news = true;
                }
                WorldEvent::CgroupRemoved(number) => {
                    std::fs::remove_dir(self.cgroup_path(number)).unwrap();
                    state.has_cgroup_news = true;
                }
            }
        }
    }

    fn cgroup_path(&self, number: u32) -> PathBuf {
        self.files.root.path().join(format!("cgroup/jobs/{number}"))
    }

    fn announce_hotplug(&self, state: &mut SimulatorState) {
        state.uevent_seqnum += 1;
        self.files
            .write("sys/kernel/uevent_seqnum", &state.uevent_seqnum.to_string());

        let path = self
            .files
            .root
            .path()
            .join("sys/devices/system/cpu/present");
        let present = std::fs::read_to_string(path).unwrap();
        let present: CpuSet = present.trim().parse().unwrap();
        let offline = state.scheduler.offline.iter().copied().collect();
        let online = present.difference(&offline);
        self.files
            .write("sys/devices/system/cpu/online", &online.to_string());
    }

    /// What ends a wait on `descriptors` now, if anything does.
    fn pending_wake(&self, state: &mut SimulatorState, descriptors: &[RawFd]) -> Option<Wake> {
        let now = state.now;
        let has_ended = |child: &mut SimulatedChild| child.ends_at.is_some_and(|end| end <= now);
        if let Some(child) = state.child.take_if(has_ended) {
            state.scheduler.exit(child.pid);
            return Some(Wake::ChildEnded(Exit {
                status: child.status,
                user: Duration::ZERO,
                system: Duration::ZERO,
                peak_bytes: 0,
                had_children: None,
                counts: self.world.usage,
            }));
        }

        if let Some(number) = state.pending_signal.take() {
            return Some(Wake::Signal {
                number,
                reached_child: false,
            });
        }

        // The cgroups are real directories, and a run lists its inotify descriptor first.
        if let Some(&inotify) = descriptors.first()
            && std::mem::take(&mut state.has_cgroup_news)
        {
            return Some(Wake::Readable(inotify));
        }

        let pidfd = state.pidfd?;
        let is_readable = now >= self.world.lifetime && descriptors.contains(&pidfd);
        is_readable.then_some(Wake::Readable(pidfd))
    }
}

impl Kernel for Simulator {
    fn open(&self, args: &OpenArgs) -> Result<CounterFd, Errno> {
        self.serve(Call::Open, |state| {
            if let Some(errno) = (self.world.refusal)(*args) {
                return Err(errno);
            }
            if state.scheduler.open_counters >= self.world.descriptor_limit {
                return Err(Errno::MFILE);
            }

            let child = state.child.as_ref().map(|child| child.pid);
            if let PidArg::Thread(thread) = args.pid
                && ![Some(Tid(0)), Some(RESIDENT), child].contains(&Some(thread))
            {
                return Err(Errno::SRCH);
            }

            let number = state.scheduler.open(&self.world, args)?;
            Ok(CounterFd::simulated(number))
        })
    }

    /// Only tracepoints take a filter, and there are none.
    fn set_filter(&self, _: &CounterFd, _: &str) -> Result<(), Errno> {
        Err(Errno::INVAL)
    }

    fn set_enabled(&self, leader: &CounterFd, enabled: bool) -> Result<(), Errno> {
        self.serve(Call::Switch, |state| {
            state.scheduler.set_enabled(leader.as_raw_fd(), enabled);
        });
        Ok(())
    }

    fn read(&self, counter: &CounterFd, words: &mut [u64]) -> Result<usize, Errno> {
        let counter = counter.as_raw_fd();
        let cpu = self.state.borrow().scheduler.cpu_of(counter);

        self.serve(Call::Read(cpu), |state| {
            let repeats = match state.last_read {
                Some((last, repeats)) if last == counter => repeats + 1,
                _ => 0,
            };
            state.last_read = Some((counter, repeats));
            state.scheduler.read(&self.world, counter, words, repeats)
        })
    }

    fn close(&self, counter: CounterFd) {
        self.serve(Call::Close, |state| {
            state.scheduler.close(counter.as_raw_fd());
        });
    }

    fn set_affinity(&self, cpu: Option<Cpu>) {
        self.serve(Call::Move(cpu), |_| ());
    }

    fn descriptor_limit(&self) -> u64 {
        self.world.descriptor_limit as u64
    }

    fn raw_time(&self) -> u64 {
        self.now().as_nanos() as u64
    }
}

impl Host for Simulator {
    fn now(&self) -> Duration {
        self.state.borrow().now
    }

    fn wall_clock(&self) -> SystemTime {
        SystemTime::UNIX_EPOCH + self.now()
    }

    /// Every command does the same work, but `false` fails.
    fn park(&self, launch: &Launch) -> Result<Tid> {
        let mut state = self.state.borrow_mut();
        assert!(state.child.is_none(), "there is one child at a time");

        state.children_started += 1;
        let pid = Tid(1000 + state.children_started);
        state.child = Some(SimulatedChild {
            pid,
            ends_at: None,
            status: Status::Code((launch.argv[0] == "false").into()),
        });
        Ok(pid)
    }

    fn release(&self) -> Result<()> {
        let state = &mut *self.state.borrow_mut();
        let child = state.child.as_mut().expect("a child is parked");
        child.ends_at = Some(state.now + self.world.lifetime);
        state.scheduler.exec(child.pid);
        Ok(())
    }

    fn abandon(&self) {
        self.state.borrow_mut().child = None;
    }

    /// A signal kills the child, unless it is SIGCONT or the world's task ignores it.
    fn signal_child(&self, signal: i32) {
        let state = &mut *self.state.borrow_mut();
        if let Some(child) = &mut state.child
            && signal != libc::SIGCONT
            && !self.world.ignored_signals.contains(&signal)
        {
            child.ends_at = Some(state.now);
            child.status = Status::Signal(signal);
        }
    }

    fn watch_exit(&self, process: Tid) -> Option<OwnedFd> {
        if process != RESIDENT {
            return None;
        }

        let pidfd = OwnedFd::from(File::open("/dev/null").ok()?);
        self.state.borrow_mut().pidfd = Some(pidfd.as_raw_fd());
        Some(pidfd)
    }

    fn wait(&self, deadline: Option<Duration>, descriptors: &[RawFd]) -> Result<Wake> {
        const FOR_EVER: Duration = Duration::from_secs(3600);

        self.serve(Call::Wait, |state| {
            state.last_read = None;
            let limit = match deadline {
                Some(deadline) => deadline + (self.world.lateness)(deadline),
                None => state.now + FOR_EVER,
            };

            loop {
                if let Some(wake) = self.pending_wake(state, descriptors) {
                    return Ok(wake);
                }
                if state.now >= limit {
                    assert!(deadline.is_some(), "nothing will ever end this wait");
                    return Ok(Wake::Deadline);
                }
                self.step(state, limit);
            }
        })
    }
}
