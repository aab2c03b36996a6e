//! One sweep. It looks, starts what is due, and looks again for as long as anything of its own runs.

use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, Mutex, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use reconcilers::facts::Facts;
use reconcilers::manifest::desired::Desired;
use reconcilers::manifest::policy::Policy;
use reconcilers::planners::outlook::Outlook;
use reconcilers::supervisor::{Agenda, Uptime, WHILE_BUSY};
use reconcilers::text::inert;

use super::events::Marks;
use super::job::{Ended, News, Planned, Started};
use super::liveness;
use crate::adapters::site::Site;
use crate::engine::drift::Item;
use crate::engine::observe;
use crate::engine::planner::Planner;
use crate::sys::awake::StayAwake;
use crate::sys::error::ErrorKind;
use crate::sys::interrupt::interrupted;
use crate::sys::parallel::{cores, locked};
use crate::sys::progress;
use crate::sys::redact::redact;

/// What lasts from one sweep to the next.
#[derive(Default)]
pub struct Supervisor<'m> {
    pub agenda: Agenda,
    /// Where the tasks stood at the last look. None if the policy lets it do nothing.
    pub outlook: Option<Outlook>,
    manifest: Option<&'m Path>,
    /// Whether it goes on after a sweep.
    stays: bool,
    /// None where the machine cannot be kept awake, and for a single sweep.
    awake: Option<StayAwake>,
    marks: Marks,
    /// The duties and actions that failed in this period.
    failures: Arc<Mutex<Vec<Item>>>,
    /// The jobs that the next look is to verify.
    ended: Vec<Ended>,
}

/// What the duties and jobs of one look share.
#[derive(Clone)]
pub struct Sweep<'a> {
    pub(super) site: &'a Site,
    pub(super) primary: PathBuf,
    pub(super) failures: Arc<Mutex<Vec<Item>>>,
}

/// Whether a sweep did its work, or left it to another process that holds the lock.
#[derive(Clone, Copy, PartialEq)]
pub enum Swept {
    Whole,
    LeftToAnother,
    LeftToAnApply,
}

impl<'m> Supervisor<'m> {
    pub fn for_one_sweep(manifest: Option<&'m Path>) -> Self {
        Self { manifest, ..Self::default() }
    }

    /// It keeps the machine awake while there is work.
    pub fn that_stays(manifest: Option<&'m Path>) -> Self {
        Self { manifest, stays: true, awake: StayAwake::find(), ..Self::default() }
    }

    pub fn sweep(&mut self, site: &Site) -> Result<Swept> {
        let Some(_alone) = site.state.try_lock_sweep()? else { return Ok(Swept::LeftToAnother) };
        let _task = progress::task("sweeping");
        site.allow_downloads();
        let (tell, news) = mpsc::channel();
        thread::scope(|scope| {
            loop {
                let mut start = |job| {
                    let tell = tell.clone();
                    scope.spawn(move || Started::run(job, &tell));
                };
                let swept = self.look(site, &mut start).inspect_err(|it| note_failure(site, it))?;
                if self.agenda.jobs.is_idle() {
                    return Ok(swept);
                }
                let first = self.wait(site, swept, |pause| news.recv_timeout(pause).ok());
                for news in first.into_iter().chain(news.try_iter()) {
                    if let News::Ended(ended) = news {
                        self.agenda.end(&ended.job);
                        self.ended.push(ended);
                    }
                }
            }
        })
    }

    /// Waits for an event, the time of the next look, or something from `pause`.
    pub fn wait<T>(
        &mut self,
        site: &Site,
        swept: Swept,
        mut pause: impl FnMut(Duration) -> Option<T>,
    ) -> Option<T> {
        if swept != Swept::Whole {
            return pause(WHILE_BUSY);
        }
        loop {
            let given = pause(self.agenda.glance(uptime()));
            if given.is_some() || self.marks.are_outdated(site) {
                self.agenda.note_event(uptime());
                return given;
            } else if interrupted() || self.agenda.is_look_due(uptime()) {
                return None;
            }
        }
    }

    /// Observes and plans once. That verifies the jobs that have ended, and decides on new ones.
    fn look<'a>(&mut self, site: &'a Site, start: &mut dyn FnMut(Started<'a>)) -> Result<Swept> {
        let mut sweep =
            Sweep { site, primary: site.project.top.clone(), failures: self.failures.clone() };
        if interrupted() {
            self.conclude(&sweep, None);
            return Ok(Swept::Whole);
        }
        // Taken first, so that no later event is missed.
        self.marks = Marks::take(site);
        let is_new_period = self.agenda.begin_look(uptime(), || period(site));
        // Taken before observing, so that the facts are not from half-way through another's apply.
        let lock = site.state.try_lock_apply()?;
        if lock.is_none() && !is_new_period && self.ended.is_empty() {
            return Ok(Swept::LeftToAnApply);
        }
        let mut facts = observe::steady_facts(site);
        if let Ok(facts) = &facts {
            sweep.primary = facts.repository.primary.clone();
        }
        let policy = policy_in_force(site, &facts);
        if is_new_period {
            locked(&self.failures).clear();
            site.state.stamp_sweep()?;
            if let (Ok(facts), Some(policy)) = (&mut facts, &policy) {
                sweep.duty("liveness", liveness::judge_all(&sweep, facts, policy));
            }
        }
        let settings = policy.as_ref().and_then(|policy| policy.supervisor.clone());
        let mut planned = match (facts, policy.and_then(Policy::standing_desire)) {
            (Ok(facts), Some(desired)) => Ok(self.plan(&sweep, desired, facts, lock.is_some())),
            (facts, _) => Err(facts),
        };
        self.conclude(&sweep, planned.as_mut().ok());
        let Some(lock) = lock else { return Ok(Swept::LeftToAnApply) };

        let mut has_started = false;
        if let Ok(Planned { planner: Planner { desired, .. }, facts, plan }) = &planned {
            for (job, actions) in self.agenda.start(plan, &desired.policy, cores().max(4)) {
                let lock = job.needs_lock().then(|| lock.clone());
                let sweep = sweep.clone();
                let desired = desired.clone();
                let facts = facts.clone();
                start(Started { sweep, desired, facts, job, actions, lock });
                has_started = true;
            }
        }
        // A report must not see a job's half-made changes.
        let is_steady = !has_started && Arc::strong_count(&lock) == 1;
        drop(lock);
        self.note_outlook(&sweep, planned.as_mut().ok());
        let (facts, plan) = match planned {
            Ok(Planned { facts, plan, .. }) => (Ok(facts), plan),
            Err(facts) => (facts, Default::default()),
        };
        let is_going = self.outlook == Some(Outlook::Going);
        if !is_steady {
            self.agenda.look_again_by(uptime() + 2 * WHILE_BUSY);
        } else if self.agenda.takes_report(uptime(), &plan.findings, is_going) {
            let jobs = &self.agenda.jobs;
            let running = Vec::from_iter(jobs.running().map(ToString::to_string));
            let given_up = plan.actions.iter().filter(|action| jobs.has_given_up(action));
            let given_up = Vec::from_iter(given_up.map(|action| action.id().to_string()));
            let began = uptime();
            sweep.report(self.manifest, facts, settings, &running, &given_up)?;
            self.agenda.note_report(uptime() - began);
        }
        Ok(Swept::Whole)
    }

    /// Only a look that `has_lock` fetches, or writes to the ledger.
    fn plan<'a>(
        &mut self,
        sweep: &Sweep<'a>,
        desired: Desired,
        mut facts: Facts,
        has_lock: bool,
    ) -> Planned<'a> {
        let site = sweep.site;
        let began = uptime();
        let planner = Planner::new(site, desired);
        facts.under_way = self.agenda.jobs.under_way();
        let mut plan = planner.plan(&mut facts, None);
        if has_lock && sweep.duty("unattended", planner.remember(&facts, false)) == Some(true) {
            // The report then records verdicts on the questions that later plans will ask.
            (facts.ledger, facts.tasks) = observe::ledger(site);
            self.agenda.look_again_by(began);
        }
        if has_lock && self.agenda.is_fetch_due(&planner.desired, &facts) {
            let fetched = planner.catch_up(&facts, || site.state.lock_worktrees(false));
            let fetched = sweep.duty("fetch", fetched);
            self.agenda.note_fetch(uptime(), fetched.is_some());
            if let Some(fetched) = fetched {
                facts = Facts { under_way: facts.under_way, ..fetched };
                plan = planner.plan(&mut facts, None);
            }
        }
        self.agenda.note_plan(uptime(), &planner.desired, &facts, &plan, uptime() - began);
        Planned { planner, facts, plan }
    }

    fn conclude(&mut self, sweep: &Sweep, mut planned: Option<&mut Planned>) {
        if self.ended.is_empty() {
            return;
        }
        for ended in self.ended.drain(..) {
            ended.conclude(sweep, planned.as_deref_mut(), &mut self.agenda);
        }
        sweep.site.record_verdicts();
    }

    /// A single sweep needs to know only whether its own jobs run.
    fn note_outlook(&mut self, sweep: &Sweep, planned: Option<&mut Planned>) {
        let planned = planned.filter(|_| self.stays || !self.agenda.jobs.is_idle());
        self.outlook = planned.map(|Planned { planner, facts, plan }| {
            let now = uptime();
            planner.settle(facts, |facts| self.agenda.outlook(now, &planner.desired, facts, plan))
        });
        match &mut self.awake {
            Some(awake) if self.outlook == Some(Outlook::Going) => {
                _ = sweep.duty("awake", awake.hold())
            }
            Some(awake) => awake.let_go(),
            None => {}
        }
    }
}

pub(super) fn uptime() -> Uptime {
    static STARTED: LazyLock<Instant> = LazyLock::new(Instant::now);
    STARTED.elapsed()
}

fn period(site: &Site) -> Duration {
    let settings = site.state.policy().ok().flatten().and_then(|policy| policy.supervisor);
    settings.unwrap_or_default().every.to_std()
}

/// None if the policy cannot be read. No command is then known to be approved, so none runs, and
/// the report names the cause.
fn policy_in_force(site: &Site, facts: &Result<Facts>) -> Option<Policy> {
    let recorded = match facts {
        Ok(facts) => facts.policy.clone().ok()?,
        Err(_) => site.state.policy().ok()?,
    };
    Some(recorded.unwrap_or_else(|| site.fallback_policy()))
}

/// The sweep's stamp would otherwise pass for a sign that all is well.
fn note_failure(site: &Site, error: &anyhow::Error) {
    if ErrorKind::of(error) != ErrorKind::NewerFormat && !interrupted() {
        site.state.note_failed_sweep(&format!("{error:#}"));
    }
}

impl Sweep<'_> {
    /// A duty that fails becomes an item of the report, and the others go on.
    pub(super) fn duty<T>(&self, name: &str, result: Result<T>) -> Option<T> {
        result.map_err(|error| self.failed(Item::failed_duty(name, &error))).ok()
    }

    pub(super) fn failed(&self, item: Item) {
        let mut failures = locked(&self.failures);
        if failures
            .iter()
            .all(|earlier| (&earlier.id, &earlier.message) != (&item.id, &item.message))
        {
            failures.push(item);
        }
    }

    pub(super) fn log(&self, line: &str) {
        let line = inert(redact(line)).replace('\n', "\n    ");
        progress::say(&line);
        self.duty("log", self.site.state.log_sweep(&line));
    }
}
