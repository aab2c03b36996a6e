//! One sweep. It looks, starts what is due, and looks again for as long as anything of its own runs.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, mpsc};
use std::thread;

use anyhow::Result;
use reconcilers::manifest::policy::Policy;
use reconcilers::plan::finding::Kind;
use reconcilers::plan::outlook::Outlook;
use reconcilers::text::inert;

use super::period::Period;
use super::{liveness, unattended};
use crate::adapters::site::Site;
use crate::engine::drift::Item;
use crate::engine::observe;
use crate::engine::planner::Planner;
use crate::sys::error::ErrorKind;
use crate::sys::interrupt::interrupted;
use crate::sys::parallel::{cores, locked};
use crate::sys::progress;
use crate::sys::redact::redact;

/// One running sweep.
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

pub fn sweep(site: &Site, manifest: Option<&Path>, period: &mut Period) -> Result<Swept> {
    let Some(_alone) = site.state.try_lock_sweep()? else { return Ok(Swept::LeftToAnother) };
    let _task = progress::task("sweeping");
    site.allow_downloads();
    let (tell, endings) = mpsc::channel();
    thread::scope(|scope| {
        loop {
            let mut start = |work| {
                let tell = tell.clone();
                scope.spawn(move || tell.send(unattended::Work::run(work)));
            };
            let swept = if interrupted() {
                Swept::Whole
            } else {
                look(site, manifest, period, &mut start)
                    .inspect_err(|error| note_failure(site, error))?
            };
            if period.attempts.running().next().is_none() {
                return Ok(swept);
            }
            if swept != Swept::Whole {
                period.look_again_within(super::WHILE_BUSY);
            }
            for (job, in_vain) in period
                .wait(|pause| endings.recv_timeout(pause).ok())
                .into_iter()
                .chain(endings.try_iter())
            {
                period.attempts.end(&job, in_vain);
                period.reported = None;
            }
        }
    })
}

/// The sweep's stamp would otherwise pass for a sign that all is well.
fn note_failure(site: &Site, error: &anyhow::Error) {
    if ErrorKind::of(error) != ErrorKind::NewerFormat && !interrupted() {
        site.state.note_failed_sweep(&format!("{error:#}"));
    }
}

fn look<'a>(
    site: &'a Site,
    manifest: Option<&Path>,
    period: &mut Period,
    start: &mut dyn FnMut(unattended::Work<'a>),
) -> Result<Swept> {
    let is_new_period = period.begin_look(site);
    // Taken before observing, so that the policy and the facts are not from half-way through an apply.
    let mut lock = site.state.try_lock_apply()?;
    let is_in_the_way = lock.is_none() && !period.attempts.holds_lock();
    if is_in_the_way && !is_new_period {
        return Ok(Swept::LeftToAnApply);
    }
    let steady = lock.is_none().then(|| site.state.lock_worktrees(false)).transpose()?;
    let mut facts = observe::cheap_facts(site);
    drop(steady);
    let primary = facts.as_ref().map_or(&site.project.top, |facts| &facts.repository.primary);
    let sweep = Sweep { site, primary: primary.clone(), failures: period.failures.clone() };
    let recorded =
        facts.as_ref().map_or_else(|_| site.state.policy().ok(), |it| it.policy.clone().ok());
    // If the policy cannot be read, no command is known to be approved, so none runs. The report
    // names the cause.
    let policy = recorded.map(|recorded| recorded.unwrap_or_else(|| site.fallback_policy()));
    if is_new_period {
        site.state.stamp_sweep()?;
        if let (Ok(facts), Some(policy)) = (&mut facts, &policy) {
            sweep.duty("liveness", liveness::judge_all(&sweep, facts, policy));
        }
    }
    if is_in_the_way {
        return Ok(Swept::LeftToAnApply);
    }
    let mut findings = Vec::new();
    let mut given_up = Vec::new();
    let mut has_started = false;
    if let (Ok(facts), Some(desired)) =
        (&mut facts, policy.clone().and_then(Policy::standing_desire))
    {
        let planner = Planner::new(site, desired);
        let plan = unattended::plan(&sweep, &planner, facts, period, lock.is_some());
        for (job, part) in
            period.attempts.start(&plan, &planner.desired.policy, lock.is_some(), cores().max(4))
        {
            let lock = lock.take_if(|_| job.is_none());
            start(unattended::Work {
                sweep: sweep.clone(),
                desired: planner.desired.clone(),
                facts: facts.clone(),
                plan: part,
                job,
                lock,
            });
            has_started = true;
        }
        let spent = plan.actions.iter().filter(|it| period.attempts.has_given_up(it));
        given_up.extend(spent.map(|it| it.id().to_string()));
        findings.extend(plan.findings.into_iter().filter(|it| it.kind != Kind::Waiting));
        let is_going = |it: &Period| it.outlook(site, &planner.desired, facts) == Outlook::Going;
        sweep.duty("awake", period.stay_awake_if(is_going));
    } else {
        sweep.duty("awake", period.stay_awake_if(|_| false));
    }
    let drift = Vec::from_iter(findings.iter().map(|it| (it.address.clone(), it.code)));
    if lock.take().is_some() && !has_started && period.reported.as_ref() != Some(&drift) {
        let running = Vec::from_iter(period.attempts.running().map(ToString::to_string));
        sweep.report(
            manifest,
            facts,
            policy.and_then(|policy| policy.supervisor),
            &running,
            &given_up,
        )?;
        period.reported = Some(drift);
    }
    Ok(Swept::Whole)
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
