//! A workspace's way past the reviewer.

use schemars::JsonSchema;
use serde::Serialize;

use super::{Workspace, gates, land, merge, rest, review};
use crate::facts::{
    Approval, Cause, LongJob, RefusalCause, Reviewed, Reviews, RoundResult, Standing, Task,
    Worktree,
};
use crate::manifest::policy::Reviewer;
use crate::names::{CommitId, TaskDigest};
use crate::plan::Decision;
use crate::plan::change::{Change, RunReview};
use crate::plan::code::Code;
use crate::plan::finding::{Finding, Kind};
use crate::resources::agent::decide::LOGIN_HOLD;
use crate::resources::agent::next::Hold;
use crate::resources::agent::{self, words};
use crate::resources::net_change::{self, Pending};
use crate::resources::reviewer;
use crate::text::{Description, clipped, count, list, quoted};

/// The reviewer's part in a row of `status`.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct ReviewerRow {
    /// Where its change stands. Until it is done again, that is how its last review ended.
    pub state: ReviewState,
    /// What the reviewer failed it for, or why there is no verdict.
    pub findings: Option<String>,
    /// The tokens of its reviews that have ended. Its agent's count includes them.
    pub tokens: u64,
}

/// Where a change stands with the reviewer, in one word.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ReviewState {
    /// It has not been reviewed.
    Due,
    /// The reviewer has passed it.
    Passed,
    /// The reviewer has failed it.
    Failed,
    /// The reviewer gave no verdict.
    Unanswered,
    /// A person has approved it with no pass.
    Overruled,
}

/// A change that has still to get past the reviewer.
pub(super) struct Unreviewed<'a> {
    reviewer: &'a Reviewer,
    pending: Pending<'a>,
    standing: Standing<'a>,
}

fn reviews<'a>(workspace: &Workspace<'a>) -> Option<&'a Reviews> {
    workspace.record.map(|record| &record.reviews)
}

fn task_digest(workspace: &Workspace) -> TaskDigest {
    let given = workspace.task.and_then(Task::attempt).and_then(|it| it.digest.clone());
    given.or(workspace.declared.map(|it| it.task())).unwrap_or_else(|| TaskDigest::of(None))
}

fn standing<'a>(workspace: &Workspace<'a>, reviewer: &Reviewer, pending: &Pending) -> Standing<'a> {
    let head = &pending.candidate.question.head;
    reviews(workspace).map_or(Standing::Due(1), |reviews| {
        reviews.standing(
            head,
            pending.change,
            &task_digest(workspace),
            reviewer.rounds.get().into(),
        )
    })
}

/// None if there is no reviewer, if it has passed the change, or if a person has approved that.
pub(super) fn unreviewed<'a>(workspace: &Workspace<'a>) -> Result<Option<Unreviewed<'a>>, Finding> {
    let Some(reviewer) = &workspace.world.policy.gates.reviewer else { return Ok(None) };
    let pending = net_change::of(workspace)?;
    let standing = standing(workspace, reviewer, &pending);
    let is_cleared =
        matches!(standing, Standing::Passed(_)) || pending.candidate.is_approved(pending.change);
    Ok((!is_cleared && !pending.is_nothing()).then_some(Unreviewed { reviewer, pending, standing }))
}

/// The pass or the approval under which it may land, if it needs one. The queue holds it to that.
pub(super) fn clearance(
    workspace: &Workspace,
    pending: &Pending,
) -> Result<Option<Approval>, Finding> {
    let Some(reviewer) = &workspace.world.policy.gates.reviewer else { return Ok(None) };
    match standing(workspace, reviewer, pending) {
        _ if !pending.objections().is_empty() => Ok(None),
        Standing::Passed(pass) => Ok(Some(pass.clone())),
        _ if pending.candidate.is_approved(pending.change) => {
            Ok(workspace.record.and_then(|it| it.review.approval.clone()))
        }
        standing => {
            let hint = "run `hiveform done`; it lands once the reviewer has passed it";
            Err(workspace.finding(Kind::Waiting, Code::Reviewer, objection(standing), hint))
        }
    }
}

fn objection(standing: Standing) -> &'static str {
    match standing {
        Standing::Failed { .. } => "its reviewer has failed it",
        Standing::Unanswered(_) => "its reviewer gave no verdict",
        _ => "its reviewer has not judged it",
    }
}

impl<'a> Unreviewed<'a> {
    /// What a person overrules by approving it.
    pub fn objection(&self) -> String {
        objection(self.standing).into()
    }

    /// Its review, or why it gets none.
    pub fn next_step(
        &self,
        workspace: &Workspace<'a>,
        worktree: &Worktree,
        head: &'a CommitId,
    ) -> Decision {
        let rounds = count(self.reviewer.rounds.get(), "round");
        let setback =
            workspace.gates(Some(head)).setback().filter(|it| it.cause == Cause::Reviewer);
        let is_begun = reviews(workspace)
            .and_then(Reviews::begun)
            .is_some_and(|begun| begun.of.is(head, self.pending.change, &task_digest(workspace)));
        let again = "or have it reviewed with `hiveform apply --retry --confirm`";
        let decide = review::hint(workspace);
        let (message, hint) = match self.standing {
            Standing::Failed { .. } if let Some(setback) = setback => {
                return land::turned_away(workspace, setback).map_or(Ok(None), Err);
            }
            Standing::Failed { findings, is_final: true } => (
                format!("its reviewer fails it after {rounds}: {}", clipped(findings, 2000)),
                decide,
            ),
            Standing::Failed { findings, .. } => {
                let findings = clipped(findings, 2000);
                (
                    format!("its agent stands by work that its reviewer has failed: {findings}"),
                    decide,
                )
            }
            Standing::Unanswered(why) if !is_begun && !workspace.world.desired.retry => (
                format!("its reviewer gave no verdict: {why}"),
                format!(
                    "`hiveform logs {}` shows why; {decide}; {again}",
                    quoted(workspace.branch)
                ),
            ),
            Standing::OutOfRounds if !is_begun && !workspace.world.desired.retry => (
                format!("it has changed again, and has had its {rounds} of review"),
                format!("{decide}; {again}"),
            ),
            _ => return self.review(workspace, worktree, head, is_begun),
        };
        Err(workspace.finding(Kind::Blocked, Code::Reviewer, message, hint))
    }

    fn review(
        &self,
        workspace: &Workspace<'a>,
        worktree: &Worktree,
        head: &'a CommitId,
        is_begun: bool,
    ) -> Decision {
        let Self { reviewer, pending, .. } = self;
        let policy = workspace.world.policy;
        let task = task_digest(workspace);
        let earlier = reviews(workspace).map_or(&[][..], |it| it.spent(&task));
        let round = format!("round {} of {}", earlier.len() + 1, reviewer.rounds);
        let job = LongJob::Review(workspace.branch.clone());
        gates::is_not_running(workspace, job, &format!("its reviewer is at work, in {round}"))?;
        if let Some(hold) = hold(workspace, reviewer, is_begun)? {
            let host = (workspace.world.facts.hosts)(&reviewer.command());
            return Err(words::waiting_for_provider(workspace.address(), host, &hold));
        }
        if !is_begun {
            if let Err(unmet) = reviewer::can_run(workspace.world, reviewer) {
                let hint = format!("see `{}`", unmet.address);
                let message = "for its reviewer to be usable";
                return Err(workspace.finding(Kind::Waiting, unmet.code, message, hint));
            }
            // Either one means that the work is about to change.
            let mail = rest::has_read_its_mail(workspace, worktree);
            rest::clean(workspace, worktree).required()?;
            mail?;
        }
        let gates = workspace.gates(Some(head));
        let checks = gates.all_checks();
        for check in checks.values() {
            workspace.expand(check, &worktree.path, Some(head))?;
        }
        let diff = Description::default()
            .with("reviewer", &reviewer.agent)
            .with("change", &pending.change.size)
            .with(
                "may",
                list(
                    ["read a throwaway checkout".into()]
                        .into_iter()
                        .chain(checks.values().map(|it| format!("run `{it}`"))),
                ),
            );
        let recorded = workspace.task;
        let review = RunReview {
            branch: workspace.branch.clone(),
            path: worktree.path.clone(),
            source: workspace.source()?.clone(),
            head: head.clone(),
            reviewer: (*reviewer).clone(),
            checks,
            run: policy.setup.run.clone(),
            timeout: policy.gates.timeout,
            memory_limit: workspace.declared.map_or(&policy.rules, |it| &it.rules).memory_limit,
            of: Reviewed { change: Approval::of(head, pending.change, Vec::new()), task },
            question: pending.candidate.question.clone(),
            earlier: earlier.to_vec(),
            title: workspace
                .declared
                .and_then(|it| it.title.clone())
                .or(recorded.and_then(|it| it.title.clone())),
            task: recorded
                .and_then(|it| it.prompt.clone())
                .or(workspace.declared.and_then(|it| it.prompt.clone())),
            summary: recorded.and_then(Task::attempt).and_then(|it| it.summary.clone()),
            scope: gates.guards().and_then(|it| it.scope.clone()),
            held: pending.held(),
            done_at: gates.done_at(),
            ids: workspace.ids(),
        };
        let reason = format!("done at {}, and not reviewed; {round}", head.short());
        Ok(Some(workspace.action(Change::Review(Box::new(review)), reason, diff.added())))
    }
}

/// What holds its reviewer back. Another agent's refusal does not stop one that has begun.
pub(crate) fn hold(
    workspace: &Workspace,
    reviewer: &Reviewer,
    is_begun: bool,
) -> Result<Option<Hold>, Finding> {
    let world = workspace.world;
    if agent::is_over_daily_tokens(world)? {
        return Ok(Some(Hold::DailyTokens));
    }
    let host = (world.facts.hosts)(&reviewer.command()).name;
    let refusals =
        workspace.known("what its provider says", world.costly.provider_refusals.ask(()))?;
    let mut own = refusals.iter().filter(|it| !is_begun && it.concerns(&reviewer.agent, host));
    let was_refused = reviews(workspace).is_some_and(Reviews::was_refused);
    Ok(own.find_map(|refusal| match &refusal.cause {
        RefusalCause::Limit { until, .. } => {
            (*until > world.facts.now).then_some(Hold::Limited(0, *until))
        }
        RefusalCause::Login(said) => {
            let stands = was_refused || world.since(refusal.at).abs() < LOGIN_HOLD;
            (stands && !world.desired.retry).then(|| Hold::Login(0, said.clone()))
        }
    }))
}

/// For `explain`. None if there is nothing for a reviewer to judge.
pub(super) fn condition(workspace: &Workspace) -> Option<Result<String, Finding>> {
    workspace.world.policy.gates.reviewer.as_ref()?;
    let ReviewerRow { state, findings, .. } = row(workspace, merge::is_to_land(workspace).ok()?)?;
    let unmet = |what: &str| {
        let message = list([what.to_owned()].into_iter().chain(findings.clone()));
        let hint = format!("hiveform logs {}", quoted(workspace.branch));
        Err(workspace.finding(Kind::Waiting, Code::Reviewer, message, hint))
    };
    Some(match state {
        ReviewState::Passed => Ok("it has passed the change".into()),
        ReviewState::Overruled => Ok("a person has approved the change".into()),
        ReviewState::Due => unmet("it has not judged the change"),
        ReviewState::Failed => unmet("it has failed the change"),
        ReviewState::Unanswered => unmet("it gave no verdict"),
    })
}

/// With `is_waiting`, it is about the change that would land now, and else about the last review.
pub(crate) fn row(workspace: &Workspace, is_waiting: bool) -> Option<ReviewerRow> {
    let reviewer = workspace.world.policy.gates.reviewer.as_ref().filter(|_| is_waiting);
    let now = reviewer.and_then(|it| Some((it, net_change::of(workspace).ok()?)));
    let (state, findings, is_approved) = match now {
        Some((reviewer, pending)) => {
            let (state, findings) = match standing(workspace, reviewer, &pending) {
                Standing::Passed(_) => (ReviewState::Passed, None),
                Standing::Failed { findings, .. } => (ReviewState::Failed, Some(findings)),
                Standing::Unanswered(why) => (ReviewState::Unanswered, Some(why)),
                Standing::Due(_) | Standing::OutOfRounds => (ReviewState::Due, None),
            };
            (state, findings, pending.candidate.is_approved(pending.change))
        }
        None => {
            let reviews = reviews(workspace)?;
            let last = reviews.last()?;
            let (state, findings) = match &last.result {
                RoundResult::Passed => (ReviewState::Passed, None),
                RoundResult::Failed(findings) => (ReviewState::Failed, Some(&**findings)),
                RoundResult::Unanswered(why) => (ReviewState::Unanswered, Some(&**why)),
            };
            let has_approval = workspace.record?.review.approval.is_some();
            (state, findings, has_approval && reviews.spent(&last.of.task).is_empty())
        }
    };
    Some(ReviewerRow {
        state: if is_approved && state != ReviewState::Passed {
            ReviewState::Overruled
        } else {
            state
        },
        findings: findings.map(String::from),
        tokens: reviews(workspace).map_or(0, Reviews::tokens),
    })
}
