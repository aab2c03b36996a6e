//! One row for each workspace, as `status`, `ui` and the HTML report show it.

use std::collections::{BTreeMap, HashMap};

use jiff::{SignedDuration, Timestamp};
use schemars::JsonSchema;
use serde::Serialize;

use crate::facts::agent_state::Refusal;
use crate::facts::{Comparison, Facts, Task, TaskOutcome};
use crate::landing_rules::conflicts_among;
use crate::manifest::desired::Desired;
use crate::manifest::{Argv, State};
use crate::names::{Branch, CommitId, GateName};
use crate::plan::Plan;
use crate::plan::code::Code;
use crate::plan::finding::{Finding, Kind};
use crate::plan::op::Op;
use crate::plan::world::World;
use crate::resources::agent::{AgentStatus, AgentView};
use crate::resources::net_change::{self, Pending};
use crate::resources::pull_request;
use crate::resources::task::{self, Look};
use crate::resources::workspace::{self, Presence, ReviewState, ReviewerRow, Workspace, stack};
use crate::status::gates::{Failure, GateState, Progress};

/// A finished task keeps its row for this long, if it is among the latest few.
const LAST_DAY: SignedDuration = SignedDuration::from_hours(24);
const MOST_FINISHED_ROWS: usize = 5;

/// Which rows are wanted, and how full.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Rows {
    /// The stage and the needs of each task. git is not asked about work that is not done.
    Brief,
    /// The usual rows, none of them marked `dirty`, which takes a scan of each worktree.
    Unmarked,
    /// Every declared, proposed or open workspace.
    Usual,
    /// Also the archived ones that are not declared.
    All,
}

/// What `hiveform status --json` prints.
#[derive(Debug, Clone, Default, Serialize, JsonSchema)]
#[schemars(title = "hiveform status")]
pub struct Status {
    /// The version of this format.
    pub format: u32,
    /// What needs a person comes first, and the rest is in the manifest's order.
    pub workspaces: Vec<Row>,
    /// What needs a person and belongs to no one workspace, such as a base that fails.
    pub needs_you: Vec<Need>,
    /// The actions that only `hiveform apply` will take.
    pub to_apply: Vec<String>,
    /// The addresses of the open workspaces that the manifest does not declare.
    pub undeclared: Vec<String>,
    /// How many further tasks have had each outcome. They are on record, and not in `workspaces`.
    pub finished: BTreeMap<TaskOutcome, usize>,
    /// Whether it takes every worktree for clean, since none has been scanned yet.
    #[serde(skip)]
    pub is_sketch: bool,
}

impl Status {
    /// All that needs a person, each with what it is about.
    pub fn needs(&self) -> impl Iterator<Item = Need> {
        let own = self.workspaces.iter().filter_map(|row| {
            Some(Need { address: Some(row.branch.to_string()), ..row.needs_you.clone()? })
        });
        self.needs_you.iter().cloned().chain(own)
    }

    /// Takes in how many tasks the ledger has with each outcome.
    pub fn count_finished(&mut self, mut on_record: BTreeMap<TaskOutcome, usize>) {
        for outcome in self.workspaces.iter().filter_map(|row| row.recorded_outcome) {
            on_record.entry(outcome).and_modify(|count| *count = count.saturating_sub(1));
        }
        on_record.retain(|_, count| *count > 0);
        self.finished = on_record;
    }

    /// Only counts the finished tasks, but for the latest of the last day, which go to the end.
    pub fn folded(mut self, now: Timestamp) -> Self {
        let mut finished = Vec::from_iter(self.workspaces.extract_if(.., |row| row.is_over()));
        finished.sort_by_key(|row| row.ended_at);
        let old = finished
            .partition_point(|it| it.ended_at.is_none_or(|at| now.duration_since(at) > LAST_DAY));
        let recent = finished.split_off(old.max(finished.len().saturating_sub(MOST_FINISHED_ROWS)));
        self.workspaces.extend(recent);
        for outcome in finished.iter().filter_map(|row| row.outcome) {
            *self.finished.entry(outcome).or_default() += 1;
        }
        self
    }
}

impl Row {
    /// Whether its task has ended, and nothing more is to happen to its workspace.
    pub fn is_over(&self) -> bool {
        self.outcome.is_some()
            && (self.stage == Stage::Archived || self.head.is_none())
            && self.needs_you.is_none()
            && self.place.is_none()
    }

    /// Its stage, or its outcome where that says more.
    pub fn standing(&self) -> String {
        self.outcome.map_or(self.stage.to_string(), |outcome| outcome.to_string())
    }
}

/// One workspace.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Row {
    /// Its name.
    pub branch: Branch,
    /// Its title in the manifest.
    pub title: Option<String>,
    /// The branch that its work lands on.
    pub source: Option<Branch>,
    /// The workspace that it is stacked on.
    pub on: Option<Branch>,
    /// How far it has come.
    pub stage: Stage,
    /// When it reached that stage, if that is known.
    #[schemars(with = "Option<String>")]
    pub since: Option<Timestamp>,
    /// How its task has ended, if it has.
    pub outcome: Option<TaskOutcome>,
    /// When that was.
    #[schemars(with = "Option<String>")]
    pub ended_at: Option<Timestamp>,
    #[serde(skip)]
    recorded_outcome: Option<TaskOutcome>,
    /// What its agent said with `done`.
    pub summary: Option<String>,
    /// Null when nothing does.
    pub needs_you: Option<Need>,
    /// What it waits for, which needs nobody.
    pub waiting: Option<String>,
    /// The code of that wait.
    #[serde(skip)]
    pub waiting_code: Option<Code>,
    /// Its place in the merge queue, from 1.
    pub place: Option<usize>,
    /// The address of its latest pull request.
    pub pull_request: Option<String>,
    /// Its agent.
    pub agent: AgentRow,
    /// The commit that it is at.
    pub head: Option<CommitId>,
    /// The commit of the source that holds its work.
    pub landed_as: Option<CommitId>,
    /// When that commit was made.
    #[schemars(with = "Option<String>")]
    pub landed_at: Option<Timestamp>,
    /// How it compares with its source.
    #[serde(flatten)]
    pub comparison: Comparison,
    /// Whether it has work that no commit holds.
    pub dirty: bool,
    /// The result of each check at its HEAD.
    pub checks: BTreeMap<GateName, CheckResult>,
    /// Null if no reviewer has seen its work, or is about to.
    pub reviewer: Option<ReviewerRow>,
    /// The source, or the other open workspaces, with which its commits would not merge.
    pub conflicts: Vec<Conflict>,
}

/// How far a workspace has come.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema, strum::Display,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Stage {
    /// An agent has proposed it, and a person has still to decide.
    Proposed,
    /// It is declared, and has no worktree yet.
    Queued,
    /// It is not done, or its work was turned away.
    Working,
    /// It is done, and waits for its reviewer or a person's approval.
    Review,
    /// It is done, and its work is not in its source yet.
    Landing,
    /// Its work is in its source.
    Landed,
    /// It is retired.
    Archived,
}

/// Something that only a person can settle.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
pub struct Need {
    /// What it is about, unless it stands in a workspace's row.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub address: Option<String>,
    /// Its code in the plan or the drift report.
    pub code: String,
    /// The question or the cause.
    pub message: String,
    /// The command that answers it.
    pub hint: String,
}

/// A workspace's agent.
#[derive(Debug, Clone, Default, Serialize, JsonSchema)]
pub struct AgentRow {
    /// What it is doing.
    pub state: AgentStatus,
    /// Null for a program whose use of tokens is not known.
    pub tokens: Option<u64>,
    /// How often it was started again.
    pub restarts: u32,
    /// The program that was started last, which may be one of `fallback`.
    pub command: Option<Argv>,
    /// How long it has been busy in all.
    pub seconds: i64,
    /// The last thing that it said. For a program, the end of its output.
    pub last_words: Option<String>,
    /// How many of its commands were refused.
    pub refused: u32,
    /// The latest of those, each once, oldest first.
    pub refusals: Vec<Refusal>,
}

/// How a check stands.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema, strum::Display,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum CheckResult {
    /// It failed, on the branch or on the merge result.
    Failed,
    /// It has not run at this commit.
    Due,
    /// It passed.
    Passed,
}

/// A branch with which a workspace's commits would not merge.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Conflict {
    /// The source, or another workspace.
    pub with: Branch,
    /// Where.
    pub files: Vec<String>,
}

impl From<&Finding> for Need {
    fn from(Finding { code, message, hint, .. }: &Finding) -> Self {
        Self { address: None, code: code.to_string(), message: message.clone(), hint: hint.clone() }
    }
}

/// A row for each workspace, beside its `plan`. What the drift asks of a person is not in them yet.
pub fn rows(desired: &Desired, facts: &Facts, plan: &Plan, wanted: Rows) -> Vec<Row> {
    let world = World::new(desired, facts);
    let mut workspaces = Workspace::all(&world);
    workspaces.retain(|it| {
        wanted == Rows::All
            || it.declared.is_some()
            || !matches!(it.presence, Presence::Archived(..))
    });
    let proposed = plan.findings.iter().filter(|it| it.code == Code::Proposed);
    let proposed = proposed.filter_map(|it| Some(Workspace::new(&world, it.address.branch()?)));
    workspaces.extend(proposed.filter(|it| it.worktree().is_none()));
    let mut findings = HashMap::<_, Vec<_>>::new();
    plan.findings.iter().for_each(|it| findings.entry(it.address.concerns()).or_default().push(it));
    let queue = Vec::from_iter(
        plan.actions.iter().filter(|it| it.change.op() == Op::Land).map(|it| it.address.branch()),
    );
    let places = HashMap::<_, _>::from_iter(queue.into_iter().zip(1..));
    let mut rows = Vec::from_iter(workspaces.iter().map(|it| {
        let own = findings.get(&Some(it.branch)).map_or(&[][..], Vec::as_slice);
        Row { place: places.get(&Some(it.branch)).copied(), ..row(it, own, wanted) }
    }));
    if wanted != Rows::Brief {
        compare(&world, &workspaces, &mut rows);
    }
    rows
}

fn row(workspace: &Workspace, findings: &[&Finding], wanted: Rows) -> Row {
    let is_full = wanted != Rows::Brief;
    let worktree = workspace.worktree().filter(|it| !it.gone);
    let open = worktree.filter(|_| matches!(workspace.presence, Presence::Open(_)));
    let head = worktree.and_then(|it| it.head.as_ref());
    let record = workspace.record;
    let gates = workspace.gates(head);
    let look = if is_full { Look::Close } else { Look::Quick };
    let ended = task::outcome(workspace, look).unwrap_or_default();
    let may_have_landed = is_full || open.is_some() && ended.is_some();
    let proof =
        may_have_landed.then(|| workspace::landed_as(workspace).unwrap_or_default()).flatten();
    let is_proposal = workspace.declared.is_none() && workspace.task.is_some_and(Task::is_proposal);
    let has_run = record.is_some_and(|it| it.session.tries.at.is_some());
    let agent = open
        .or(worktree.filter(|_| has_run && is_full))
        .and_then(|it| AgentView::of(workspace, it, is_full).ok());

    // The plan has no finding for the question of an agent that hiveform does not run, nor for a
    // create that it would try again.
    let question = agent.as_ref().filter(|_| open.is_some()).and_then(AgentView::asking);
    let trouble = question.or_else(|| workspace::failed_create(workspace));
    let waiting = findings.iter().find(|it| it.kind == Kind::Waiting && proof.is_none());
    let done_at = gates.done_at().and_then(|at| Timestamp::from_millisecond(at).ok());
    let has_failed = matches!(gates.progress(), Progress::Failed(_));
    let landed_at = proof
        .as_ref()
        .and_then(|it| workspace.world.costly.commit_times.ask(it.commit.clone()).ok().copied());
    let is_waiting = open.is_some() && proof.is_none() && gates.is_done();
    let reviewer = workspace::reviewer::row(workspace, is_waiting);
    let is_up_to_the_reviewer = reviewer
        .as_ref()
        .is_some_and(|it| !matches!(it.state, ReviewState::Passed | ReviewState::Overruled));
    let is_up_to_a_person = findings.iter().any(|it| {
        matches!(it.code, Code::Disputed | Code::Protected | Code::Pinned)
            && gates.is_done()
            && it.kind == Kind::Blocked
    }) || gates.is_done()
        && head.is_some_and(|it| workspace::awaits_review(workspace, it) == Ok(true));
    let (stage, since) = match (workspace.presence, &proof) {
        (Presence::Archived(_, at), _) => (Stage::Archived, Some(at)),
        (Presence::Missing, _)
            if record.is_some_and(|it| it.life.archived.is_some() || it.life.deleted) =>
        {
            (Stage::Archived, record.and_then(|it| Some(it.life.archived.as_ref()?.at)))
        }
        (Presence::Missing, None) if !workspace.state().is_none_or(State::is_wanted) => {
            (Stage::Archived, None)
        }
        (_, Some(_)) => (Stage::Landed, landed_at),
        (Presence::Missing, _) if is_proposal => (Stage::Proposed, None),
        (Presence::Missing | Presence::Unknown, _) => (Stage::Queued, None),
        _ if !gates.is_done() || has_failed => {
            (Stage::Working, record.and_then(|it| it.life.created_at))
        }
        _ if is_up_to_the_reviewer || is_up_to_a_person => (Stage::Review, done_at),
        _ => (Stage::Landing, done_at),
    };
    let check = |gate: &GateName| match gates.state(gate) {
        GateState::CheckFailed(_) => CheckResult::Failed,
        _ if gates.progress() == Progress::Failed(Failure::Check) => CheckResult::Failed,
        GateState::CheckPassed => CheckResult::Passed,
        _ => CheckResult::Due,
    };
    let checked = gates.required().filter(|gate| head.is_some() && gates.check(gate).is_some());
    Row {
        branch: workspace.branch.clone(),
        title: workspace
            .declared
            .map_or(workspace.task.and_then(|it| it.title.clone()), |it| it.title.clone()),
        source: workspace.source().ok().cloned(),
        on: workspace::stack::named_parent(workspace).cloned(),
        stage,
        since,
        outcome: ended.as_ref().map(|it| it.outcome),
        ended_at: ended.map(|it| it.at),
        recorded_outcome: workspace.task.and_then(Task::outcome),
        summary: workspace.task.and_then(|it| it.attempt()?.summary.clone()),
        needs_you: trouble.as_ref().map(Need::from),
        waiting: waiting.map(|it| it.message.clone()),
        waiting_code: waiting.map(|it| it.code),
        place: None,
        pull_request: pull_request::of(workspace)
            .filter(|it| !it.is_of_earlier_task)
            .and_then(|it| it.url.clone()),
        agent: agent.map_or_else(AgentRow::default, |it| AgentRow {
            state: match it.status() {
                _ if proof.is_some() && !it.state.is_there() => AgentStatus::None,
                _ if findings.iter().any(|it| it.code == Code::Question) => AgentStatus::Asking,
                status => status,
            },
            tokens: it.tokens().filter(|tokens| *tokens > 0),
            restarts: it.session.restarts_in_all,
            seconds: it.situation().worked().as_secs(),
            command: it.state.command,
            last_words: it.state.last_words,
            refused: it.state.refused,
            refusals: it.state.refusals,
        }),
        head: head.cloned(),
        landed_at,
        landed_as: proof.map(|proof| proof.commit),
        comparison: Comparison::default(),
        dirty: open.filter(|_| matches!(wanted, Rows::Usual | Rows::All)).is_some_and(|it| {
            workspace
                .world
                .costly
                .uncommitted
                .ask(it.path.clone())
                .is_ok_and(|work| !work.is_empty())
        }),
        checks: checked.map(|gate| (gate.clone(), check(gate))).collect(),
        reviewer,
        conflicts: Vec::new(),
    }
}

/// Compares those that are still to land with their source, and with each other.
fn compare(world: &World, workspaces: &[Workspace], rows: &mut [Row]) {
    // Until the stages are known, a comparison might be wasted.
    if world.costly.merges.has_open() || world.costly.ancestry.has_open() {
        return;
    }
    let mut by_source = BTreeMap::<_, Vec<_>>::new();
    for (place, workspace) in workspaces.iter().enumerate() {
        if rows[place].stage < Stage::Landed
            && workspace.worktree().is_some()
            && let (Ok(source), Ok(pending)) = (workspace.source(), net_change::of(workspace))
        {
            let Pending { candidate, change } = &pending;
            let diff = change.size.clone();
            rows[place].comparison =
                Comparison { ahead: candidate.ahead, behind: candidate.behind, diff };
            if !change.conflicts.is_empty() {
                let files = change.conflicts.clone();
                rows[place].conflicts.push(Conflict { with: source.clone(), files });
            }
            by_source.entry(source).or_default().push((place, pending));
        }
    }
    for group in by_source.values() {
        let pending =
            Vec::from_iter(group.iter().map(|(_, it)| (&it.candidate.question.head, it.change)));
        for (one, other, files) in conflicts_among(&pending, world.costly) {
            let [one, other] = [group[one].0, group[other].0];
            // A stack's own revisions are passed up through its agents.
            let is_on = |upper: usize, lower: usize| {
                stack::ancestors(&workspaces[upper]).any(|it| it.branch == workspaces[lower].branch)
            };
            if is_on(one, other) || is_on(other, one) {
                continue;
            }
            for (place, with) in [(one, other), (other, one)] {
                let with = workspaces[with].branch.clone();
                rows[place].conflicts.push(Conflict { with, files: files.to_vec() });
            }
        }
    }
}
