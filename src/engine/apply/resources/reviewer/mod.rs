//! Running a review. The ledger names the reviewer before it starts, and it runs under an owner of
//! its own, so a run after a kill goes on with the same one.

mod checkout;

use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use reconcilers::facts::agent_state::Ending;
use reconcilers::facts::{Begun, Cause, Delivered, Record, Round, RoundResult, Setback};
use reconcilers::names::AgentId;
use reconcilers::plan::change::{Change, RunReview};
use reconcilers::plan::finding::Kind;
use reconcilers::resources::agent::message::Message;
use reconcilers::resources::reviewer::brief;
use reconcilers::text::clipped;

use crate::adapters::state::{AgentFolder, Held, Slot};
use crate::engine::agent::{Order, Turn, control};
use crate::engine::apply::Job;
use crate::sys::crash_point;
use crate::sys::interrupt::interrupted;

const GLANCE: Duration = Duration::from_millis(100);
/// How often the plan is asked whether the review is still wanted.
const SECOND_THOUGHT: Duration = Duration::from_secs(3);

pub fn review(job: &Job, review: &RunReview) -> Result<String> {
    let state = &job.site.state;
    let _place = take_place(job)?;
    let begun = state.record(&review.branch)?.and_then(|it| it.reviews.begun().cloned());
    if let Some(Begun { agent, of }) = begun {
        let has_started = state.agent_folder(&agent).published()?.owner.is_some();
        let is_this_one = has_started && of.covers(&review.of);
        if is_this_one {
            attend(job, review, &agent)?;
        }
        match end(job, review, &agent)? {
            Some(result) if is_this_one => return Ok(describe(Some(&result))),
            // The plan counts the rounds, so it has the next word.
            _ if has_started => return Ok(describe(None)),
            _ => {}
        }
    }
    checkout::clear_abandoned(job)?;
    let agent = control::new_id();
    let begin = |record: &mut Record| record.reviews.begin(agent.clone(), review.of.clone());
    state.update(&review.branch, &review.path, begin)?;
    crash_point("review:begun");
    let order = checkout::prepare(job, review, &agent)?;
    state.agent_folder(&agent).put(Slot::Assignment, &order)?;
    start(job, &agent, &order)?;
    crash_point("review:started");
    attend(job, review, &agent)?;
    Ok(describe(end(job, review, &agent)?.as_ref()))
}

/// The plan keeps to `gates.jobs`, but two runs may have planned at the same moment.
fn take_place(job: &Job) -> Result<Held> {
    let jobs = job.executor.planner.desired.policy.gates.jobs();
    loop {
        if let Some(place) = job.site.state.try_lock_review_place(jobs)? {
            return Ok(place);
        }
        ensure!(!interrupted(), "interrupted");
        thread::sleep(GLANCE);
    }
}

/// A program that cannot be run is a reviewer that gives no verdict, so that it is not tried for ever.
fn start(job: &Job, agent: &AgentId, order: &Order) -> Result<()> {
    let Err(error) = control::start(job.site, agent, order) else { return Ok(()) };
    let state = job.site.state.agent_folder(agent).published()?.state;
    if matches!(state.ending, Ending::NotStarted(_)) { Ok(()) } else { Err(error) }
}

/// Waits until the reviewer has ended, or is no longer wanted. An interrupt leaves it at work.
fn attend(job: &Job, review: &RunReview, agent: &AgentId) -> Result<()> {
    job.step("waiting for its reviewer");
    let folder = job.site.state.agent_folder(agent);
    let mut asked = Instant::now();
    loop {
        if !folder.has_owner()? {
            let Some(order) = reminder(&folder)? else { return Ok(()) };
            start(job, agent, &order)?;
        }
        ensure!(
            !interrupted(),
            "interrupted; its reviewer goes on, and the next run takes the verdict"
        );
        if asked.elapsed() > SECOND_THOUGHT {
            if !is_wanted(job, review) {
                return Ok(());
            }
            asked = Instant::now();
        }
        thread::sleep(GLANCE);
    }
}

/// Models often give their verdict in words alone, so a conversation gets one more turn.
fn reminder(folder: &AgentFolder) -> Result<Option<Order>> {
    let state = folder.published()?.state;
    let is_due = !state.is_in_turn()
        && state.ending == Ending::Finished
        && state.conversation.is_some()
        && folder.verdict()?.is_none();
    let first = folder.read::<Order>(Slot::Assignment)?;
    Ok(first.filter(|it| is_due && it.turn.number == state.turn).map(|first| Order {
        resume: state.conversation,
        turn: Turn {
            number: first.turn.number + 1,
            message: Message { news: Some(brief::reminder()), ..first.turn.message },
            delivered: Delivered::new(),
        },
        ..first
    }))
}

/// What cannot be observed stops no review.
fn is_wanted(job: &Job, review: &RunReview) -> bool {
    let address = &job.action.address;
    let Ok(plan) = job.executor.plan_afresh(address) else { return true };
    match plan.action(&job.action.id()).map(|it| &it.change) {
        Some(Change::Review(fresh)) => review.of.covers(&fresh.of),
        _ => plan.obstacle_at(address).is_some_and(|it| it.kind == Kind::Unknown),
    }
}

/// Ends the reviewer, throws its checkout away and records what it said. A fail is mailed first, so
/// that a crash cannot lose it.
fn end(job: &Job, review: &RunReview, agent: &AgentId) -> Result<Option<RoundResult>> {
    let RunReview { branch, path, .. } = review;
    let state = &job.site.state;
    let folder = state.agent_folder(agent);
    control::end(&folder, job.executor.planner.desired.agent_grace, &Ending::Stopped)?;
    checkout::clear(job, agent)?;
    crash_point("review:cleared");
    let verdict = folder.verdict()?;
    let left = folder.published()?.state;
    let mut record = state.record(branch)?.unwrap_or_default();
    let result = record.reviews.end(verdict.clone(), &left);
    let setback = if result.is_some() { send_back(job, review, agent, &record)? } else { None };
    crash_point("review:mailed");
    state.update_with_task(branch, path, |record, task| {
        if let (Some(RoundResult::Failed(findings)), Some(_)) = (&result, &setback) {
            task.send_back(format!("its reviewer found: {}", clipped(findings, 200)));
        }
        record.reviews.end(verdict, &left);
        setback.into_iter().for_each(|setback| record.results.set_back(setback));
    })?;
    Ok(result)
}

/// Mails the last round of `record` if that is a fail. The findings of the final round go to a person
/// instead, and a person's approval or a new task makes them void.
fn send_back(
    job: &Job,
    review: &RunReview,
    agent: &AgentId,
    record: &Record,
) -> Result<Option<Setback>> {
    let spent = record.reviews.spent(&review.of.task);
    let Some(Round { of, result: RoundResult::Failed(findings) }) = spent.last() else {
        return Ok(None);
    };
    let is_approved = record.review.approval.iter().any(|it| it.is_of_same_change(&of.change));
    if is_approved || spent.len() >= review.reviewer.rounds.get().into() {
        return Ok(None);
    }
    let mail = brief::send_back(&of.change.head, spent.len(), review.reviewer.rounds, findings);
    let id = &job.registered(&review.ids, &review.path)?[0];
    job.notify(id, &format!("review {agent}"), &mail)?;
    Ok(Some(Setback {
        head: if of.covers(&review.of) { &review.head } else { &of.change.head }.clone(),
        answers: review.done_at,
        checks: review.checks.clone(),
        cause: Cause::Reviewer,
        message: format!(
            "its reviewer has failed it, in round {} of {}",
            spent.len(),
            review.reviewer.rounds
        ),
        log: None,
        count: record.results.setback.as_ref().map_or(0, |it| it.count) + 1,
    }))
}

fn describe(result: Option<&RoundResult>) -> String {
    match result {
        Some(RoundResult::Passed) => "the reviewer passes it".into(),
        Some(RoundResult::Failed(findings)) => {
            format!("the reviewer fails it: {}", clipped(findings, 200))
        }
        Some(RoundResult::Unanswered(why)) => format!("no verdict: {}", clipped(why, 200)),
        None => "it ended with no verdict on this change, and is planned again if need be".into(),
    }
}
