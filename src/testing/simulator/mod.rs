//! A kernel with virtual time, a few counters and known true rates. It shares no code with `pack`,
//! whose plans it judges. Time passes only in [`Host::wait`], so every figure is exact.

mod scheduler;
mod world;

use std::cell::RefCell;
use std::collections::VecDeque;
use std::fs::File;
use std::os::fd::{AsRawFd, OwnedFd, RawFd};
use std::rc::Rc;
use std::time::{Duration, SystemTime};

use scheduler::Scheduler;
pub use world::*;

use super::machine::FakeMachine;
use crate::cpus::{Cpu, CpuSet};
use crate::diag::Result;
use crate::stream::{Exit, Status, Tid};
use crate::sys::{CounterFd, Errno, Host, Kernel, Launch, OpenArgs, PidArg, Wake};

/// How long a group keeps its counters before the next has its turn.
pub const TURN: Duration = Duration::from_millis(4);
/// The process that is there to attach to, from the beginning until the world's `lifetime` is over.
pub const RESIDENT: Tid = Tid(700);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Call {
    Open,
    Switch,
    Read(Option<Cpu>),
    Close,
    Move(Option<Cpu>),
    Wait,
}

pub struct Simulator {
    world: World,
    machine: Rc<FakeMachine>,
    state: RefCell<State>,
}

#[derive(Default)]
struct State {
    now: Duration,
    scheduler: Scheduler,
    script: VecDeque<(Duration, Happening)>,
    signal: Option<i32>,
    child: Option<Child>,
    children: i32,
    exit_watch: Option<RawFd>,
    calls: Vec<Call>,
    device_events: u64,
    /// The counter that was read last since time passed, and how often it has been read again.
    reread: Option<(RawFd, u64)>,
}

struct Child {
    id: Tid,
    /// `None` while it is parked.
    ends: Option<Duration>,
    status: Status,
}

impl Simulator {
    /// It keeps the files of `machine` up to date.
    pub fn new(world: World, machine: Rc<FakeMachine>) -> Self {
        let state = State {
            script: world.script.clone().into(),
            ..State::default()
        };
        let simulator = Self {
            world,
            machine,
            state: state.into(),
        };
        simulator.machine.write("sys/kernel/uevent_seqnum", "0");
        simulator.follow_script(&mut simulator.state.borrow_mut());
        simulator.set_resident_state('R');
        simulator
    }

    pub fn open_counters(&self) -> usize {
        self.state.borrow().scheduler.open
    }

    pub fn calls(&self) -> Vec<Call> {
        self.state.borrow().calls.clone()
    }

    fn set_resident_state(&self, state: char) {
        self.machine.write(
            &format!("proc/{RESIDENT}/task/{RESIDENT}/stat"),
            &format!("{RESIDENT} (app) {state}"),
        );
    }

    /// What the simulator allocates is not the program's.
    fn call<T>(&self, call: Call, serve: impl FnOnce(&mut State) -> T) -> T {
        let mut answer = None;
        allocation_counter::opt_out(|| {
            let mut state = self.state.borrow_mut();
            state.calls.push(call);
            answer = Some(serve(&mut state));
        });
        answer.unwrap()
    }

    fn place(&self, state: &State, thread: Tid) -> Option<Cpu> {
        let ends = match &state.child {
            _ if PidArg::Thread(thread) == PidArg::CALLING_THREAD => return Some(Cpu(0)),
            _ if thread == RESIDENT => self.world.lifetime,
            Some(child) if child.id == thread => child.ends?,
            _ => return None,
        };
        (self.world.whereabouts)(state.now).filter(|_| state.now < ends)
    }

    /// Moves time on to `limit`, or to the next moment at which anything changes.
    fn step(&self, state: &mut State, limit: Duration) {
        let next_turn = TURN * (state.now.as_nanos() / TURN.as_nanos() + 1) as u32;
        let changes = [
            state.script.front().map(|(at, _)| *at),
            state.child.as_ref().and_then(|child| child.ends),
            Some(self.world.lifetime).filter(|&end| end > state.now),
        ];
        let end = changes
            .into_iter()
            .flatten()
            .fold(limit.min(next_turn), Duration::min);
        let mut scheduler = std::mem::take(&mut state.scheduler);
        let length = (end - state.now).as_nanos() as u64;
        scheduler.run(&self.world, state.now, length, |thread| {
            self.place(state, thread)
        });
        if end == next_turn {
            scheduler.rotate();
        }
        (state.scheduler, state.now) = (scheduler, end);
        if end == self.world.lifetime {
            self.set_resident_state('Z');
        }
        self.follow_script(state);
    }

    fn follow_script(&self, state: &mut State) {
        while state.script.front().is_some_and(|(at, _)| *at <= state.now) {
            let (_, happening) = state.script.pop_front().unwrap();
            self.let_happen(state, happening);
        }
    }

    fn let_happen(&self, state: &mut State, happening: Happening) {
        match happening {
            Happening::Offline(cpu) => state.scheduler.take_offline(cpu),
            Happening::Online(cpu) => _ = state.scheduler.offline.remove(&cpu),
            Happening::Held(cpu, counters) => _ = state.scheduler.held.insert(cpu, counters),
            Happening::Signal(number) => state.signal = Some(number),
        }
        state.device_events += u64::from(matches!(
            happening,
            Happening::Offline(_) | Happening::Online(_)
        ));
        self.machine
            .write("sys/kernel/uevent_seqnum", &state.device_events.to_string());
        let present = self
            .machine
            .root
            .path()
            .join("sys/devices/system/cpu/present");
        let present: CpuSet = std::fs::read_to_string(present)
            .unwrap()
            .trim()
            .parse()
            .unwrap();
        let online = present.difference(&state.scheduler.offline.iter().copied().collect());
        self.machine
            .write("sys/devices/system/cpu/online", &online.to_string());
    }

    fn pending(&self, state: &mut State, descriptors: &[RawFd]) -> Option<Wake> {
        let now = state.now;
        if let Some(child) = state
            .child
            .take_if(|child| child.ends.is_some_and(|ends| ends <= now))
        {
            let (user, system) = Default::default();
            return Some(Wake::ChildEnded(Exit {
                status: child.status,
                user,
                system,
                peak_bytes: 0,
                switches: Default::default(),
            }));
        }
        let ended = state
            .exit_watch
            .filter(|watch| now >= self.world.lifetime && descriptors.contains(watch));
        let signal = state.signal.take().map(|number| Wake::Signal {
            number,
            from_terminal: false,
        });
        signal.or(ended.map(Wake::Readable))
    }
}

impl Kernel for Simulator {
    fn open(&self, opening: &OpenArgs) -> Result<CounterFd, Errno> {
        self.call(Call::Open, |state| {
            let exists = |thread| {
                [Tid(0), RESIDENT].contains(&thread)
                    || state.child.as_ref().is_some_and(|child| child.id == thread)
            };
            match ((self.world.refusal)(*opening), opening.pid) {
                (Some(errno), _) => Err(errno),
                _ if state.scheduler.open >= self.world.descriptor_limit => Err(Errno::MFILE),
                (_, PidArg::Thread(thread)) if !exists(thread) => Err(Errno::SRCH),
                _ => state
                    .scheduler
                    .open(&self.world, opening)
                    .map(CounterFd::simulated),
            }
        })
    }

    /// Only tracepoints take a filter, and there are none.
    fn set_filter(&self, _: &CounterFd, _: &str) -> Result<(), Errno> {
        Err(Errno::INVAL)
    }

    fn set_enabled(&self, leader: &CounterFd, on: bool) -> Result<(), Errno> {
        self.call(Call::Switch, |state| {
            state.scheduler.switch(leader.as_raw_fd(), on)
        });
        Ok(())
    }

    fn read(&self, counter: &CounterFd, words: &mut [u64]) -> Result<usize, Errno> {
        let counter = counter.as_raw_fd();
        let cpu = self.state.borrow().scheduler.cpu_of(counter);
        self.call(Call::Read(cpu), |state| {
            let again = state
                .reread
                .filter(|&(last, _)| last == counter)
                .map_or(0, |(_, again)| again + 1);
            state.reread = Some((counter, again));
            state.scheduler.read(counter, words, again)
        })
    }

    fn close(&self, counter: CounterFd) {
        self.call(Call::Close, |state| {
            state.scheduler.close(counter.as_raw_fd())
        });
    }

    fn set_affinity(&self, cpu: Option<Cpu>) {
        self.call(Call::Move(cpu), |_| ());
    }

    fn descriptor_limit(&self) -> u64 {
        self.world.descriptor_limit as u64
    }
}

impl Host for Simulator {
    fn now(&self) -> Duration {
        self.state.borrow().now
    }

    fn wall_clock(&self) -> SystemTime {
        SystemTime::UNIX_EPOCH + self.now()
    }

    /// Every command does the same, but `false` fails.
    fn park(&self, launch: &Launch) -> Result<Tid> {
        let mut state = self.state.borrow_mut();
        assert!(state.child.is_none(), "there is one child at a time");
        state.children += 1;
        let (id, status) = (
            Tid(1000 + state.children),
            Status::Code((launch.argv[0] == "false").into()),
        );
        state.child = Some(Child {
            id,
            ends: None,
            status,
        });
        Ok(id)
    }

    fn release(&self) -> Result<()> {
        let state = &mut *self.state.borrow_mut();
        let child = state.child.as_mut().expect("a child is parked");
        child.ends = Some(state.now + self.world.lifetime);
        state.scheduler.exec(child.id);
        Ok(())
    }

    fn abandon(&self) {
        self.state.borrow_mut().child = None;
    }

    fn signal_child(&self, signal: i32) {
        let state = &mut *self.state.borrow_mut();
        if let Some(child) = state.child.as_mut().filter(|_| signal != libc::SIGCONT) {
            (child.ends, child.status) = (Some(state.now), Status::Signal(signal));
        }
    }

    fn watch_exit(&self, process: Tid) -> Option<OwnedFd> {
        let watch = OwnedFd::from(
            File::open("/dev/null")
                .ok()
                .filter(|_| process == RESIDENT)?,
        );
        self.state.borrow_mut().exit_watch = Some(watch.as_raw_fd());
        Some(watch)
    }

    fn wait(&self, deadline: Option<Duration>, descriptors: &[RawFd]) -> Result<Wake> {
        const FOR_EVER: Duration = Duration::from_secs(3600);
        self.call(Call::Wait, |state| {
            state.reread = None;
            let limit =
                deadline.map_or(state.now + FOR_EVER, |due| due + (self.world.lateness)(due));
            loop {
                if let Some(wake) = self.pending(state, descriptors) {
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
