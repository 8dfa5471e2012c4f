//! Follows the machine during a run: gives up the counters of places that have gone, and opens
//! those of places that have come.

use super::Counters;
use super::opener::{Setback, Site, close};
use super::places::Where;
use super::post::Health;
use crate::cpus::Cpu;
use crate::kernel::{Start, Watched};
use crate::machine::Reach;
use crate::plan::{Placement, Planned, Target};
use crate::resolve::Event;
use crate::sample::{Note, Reading};
use crate::text::some_of;

impl Counters<'_> {
    /// Whether anything that is watched can come or go.
    pub fn needs_upkeep(&self) -> bool {
        self.posts.iter().any(|post| post.thread.is_none()) || self.plan.each_cgroup.is_some()
    }

    /// True if the manifest has changed. `reuse` lets a new cgroup take the slots of a removed one,
    /// which keeps memory flat but mixes their totals.
    pub fn upkeep(&mut self, reuse: bool) -> bool {
        let slots = self.manifest.slots.len();
        let followed = self.follow_cpus().and_then(|()| self.follow_cgroups(reuse));
        let changed = match followed {
            Ok(changed) => changed,
            Err(setback) => {
                self.remark_on_setback(setback);
                true
            }
        };
        let changed = changed || slots != self.manifest.slots.len();
        if changed {
            self.describe_places();
        }
        changed
    }

    /// After the last sweep: a cgroup that is only noticed now has a row that says what it lacks.
    /// True if the manifest has changed.
    pub fn admit_latecomers(&mut self, readings: &mut Vec<Reading>) -> bool {
        if self.plan.each_cgroup.is_none() || !self.upkeep(false) {
            return false;
        }
        readings.resize(self.manifest.slots.len(), Reading::default());
        let late = self.posts.iter().filter(|post| matches!(post.health, Health::Resumed | Health::Lost));
        late.flat_map(|post| post.slots.clone()).for_each(|slot| readings[slot].gaps += 1);
        true
    }

    fn remark_on_setback(&mut self, setback: Setback) {
        let note = Note::new(self.explain(setback).context("a new CPU or cgroup is not counted"));
        if self.notes.last() != Some(&note) {
            self.notes.push(note);
        }
    }

    fn start(&self) -> Start {
        if self.on { Start::Now } else { Start::WhenSwitchedOn }
    }

    /// Keeps what the post has counted, and closes it.
    pub(super) fn give_up(&mut self, index: usize, health: Health) {
        let post = &mut self.posts[index];
        if health == Health::Retired {
            post.read(self.kernel, &mut self.tracks, &mut [], &mut self.words);
        }
        close(self.kernel, &mut post.groups);
        self.tracks[post.slots.clone()].iter_mut().for_each(|track| track.carry_over());
        post.health = health;
    }

    pub(super) fn lose(&mut self, index: usize) {
        self.give_up(index, Health::Lost);
        let note = self.posts[index]
            .cpu
            .map(|cpu| Note::new(format!("CPU {cpu} went offline; it is counted again once it is back")));
        self.notes.extend(note.filter(|note| !self.notes.contains(note)));
    }

    /// If it fails, the post is lost, and is tried again in the next round.
    pub(super) fn reopen(&mut self, index: usize) {
        self.posts[index].health = Health::Lost;
        let post = &self.posts[index];
        let start = if post.on { Start::Now } else { Start::WhenSwitchedOn };
        let watched = match post.cgroup {
            Some(cgroup) => self.cgroup_site(cgroup),
            None => Some(Watched::Everything),
        };
        let opened = watched.ok_or(Setback::Gone).and_then(|watched| {
            self.opener.open(&self.bundles[post.bundle], Site { watched, cpu: post.cpu, start })
        });
        match opened {
            Ok(opened) if opened.groups.is_empty() => {}
            Ok(opened) => {
                let post = &mut self.posts[index];
                (post.groups, post.health, post.stayed_on) = (opened.groups, Health::Resumed, false);
            }
            Err(Setback::Gone) => {}
            Err(setback) => self.remark_on_setback(setback),
        }
    }

    fn follow_cpus(&mut self) -> Result<(), Setback> {
        if !self.online_watch.has_changed(self.machine)
            && self.posts.iter().all(|post| post.health != Health::Lost)
        {
            return Ok(());
        }
        let online = self.machine.online_now().map_err(Setback::Fatal)?;
        for index in 0..self.posts.len() {
            let post = &self.posts[index];
            let Some(cpu) = post.cpu.filter(|_| post.thread.is_none()) else { continue };
            // A shared PMU moves its counters to another CPU by itself.
            let stays = !self.plan.event(self.bundles[post.bundle].events[0]).pmu.is_shared();
            match (post.health, online.contains(cpu)) {
                (Health::Sound | Health::Resumed, false) if stays && !post.groups.is_empty() => {
                    self.give_up(index, Health::Retired);
                    self.lose(index);
                }
                (Health::Lost, true) => self.reopen(index),
                _ => {}
            }
        }
        match self.plan.target {
            Target::System => {
                online.difference(&self.known_cpus).iter().try_for_each(|cpu| self.add_cpu(cpu))
            }
            _ => Ok(()),
        }
    }

    fn add_cpu(&mut self, cpu: Cpu) -> Result<(), Setback> {
        self.remark_on_new_domains();
        self.known_cpus = self.known_cpus.iter().chain([cpu]).collect();
        for bundle in 0..self.bundles.len() {
            let Placement::Cpus(cpus) = &self.bundles[bundle].placement else { continue };
            let mut events = self.bundles[bundle].events.iter().map(|&id| self.plan.event(id));
            if !events.all(|event| counts_on_new_cpu(event, cpu)) {
                continue;
            }
            self.bundles[bundle].placement = Placement::Cpus(cpus.iter().chain([cpu]).collect());
            for cgroup in self.cgroups_of(bundle)? {
                self.add_late_post(bundle, Where { cpu: Some(cpu), thread: None, cgroup });
            }
        }
        Ok(())
    }

    /// A shared PMU's list of CPUs grows when the first CPU of a socket, a cache or a core comes.
    fn remark_on_new_domains(&mut self) {
        let shared = self.plan.events.iter().filter(|planned| planned.event.pmu.is_shared());
        let has_grown = |planned: &&Planned| {
            let now = planned.event.pmu.cpu_list("cpumask").ok().flatten();
            let then = planned.event.pmu.reach().ok();
            matches!((then, now), (Some(Reach::Shared(then)), Some(now)) if now.len() > then.len())
        };
        let names = some_of(shared.filter(has_grown).map(|planned| &*planned.name));
        let note = Note::new(format!(
            "not counted on the sockets or cores that came online since the start: {names}"
        ));
        if !names.is_empty() && !self.notes.contains(&note) {
            self.notes.push(note);
        }
    }

    /// Its first window lacks whatever happened before we noticed.
    pub(super) fn add_late_post(&mut self, bundle: usize, place: Where) {
        let first = self.posts.len();
        if let Err(setback) = self.add_post(bundle, place, self.start()) {
            self.remark_on_setback(setback);
            self.push_post(bundle, place, self.start(), None, None);
        }
        for post in self.posts[first..].iter_mut().filter(|post| post.health == Health::Sound) {
            (post.health, post.stayed_on) = (Health::Resumed, false);
        }
    }
}

/// A `cpu=` term can name only CPUs that were online before. A core type's list grows as its CPUs come.
fn counts_on_new_cpu(event: &Event, cpu: Cpu) -> bool {
    let is_of_another_type =
        || event.pmu.cpu_list("cpus").ok().flatten().is_some_and(|own| !own.contains(cpu));
    event.cpus.is_none() && !event.pmu.is_shared() && !is_of_another_type()
}
