//! What a person is told of a task, by `report`.

use std::collections::{BTreeSet, HashMap};

use indexmap::IndexSet;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Serialize;

use super::table::{Row, Stage};
use crate::facts::{DiffSize, Extent, Facts, Task, TaskOutcome};
use crate::landing_rules::guards::is_test_file;
use crate::manifest::desired::Desired;
use crate::names::{Branch, CommitId, GateName};
use crate::plan::world::World;
use crate::resources::net_change;
use crate::resources::task::Look;
use crate::resources::task::explain::{origin, up_to_date};
use crate::resources::workspace::{Presence, Workspace};

/// One task. Its counts are of all of its attempts.
#[derive(Debug, Clone, Serialize, JsonSchema)]
#[schemars(rename = "Task")]
pub struct Story {
    /// Its name.
    pub branch: Branch,
    /// Its title.
    pub title: Option<String>,
    /// The workspace whose agent proposed it, or the file that it was added from.
    pub origin: Option<String>,
    /// Null until it has ended.
    pub outcome: Option<TaskOutcome>,
    /// When it ended.
    #[schemars(with = "Option<String>")]
    pub ended_at: Option<Timestamp>,
    /// How far it has come, until it has ended.
    pub stage: Option<Stage>,
    /// What it waits for, which needs nobody.
    pub waiting: Option<String>,
    /// The commit that landed or reverted it.
    pub commit: Option<CommitId>,
    /// The size of what it has landed or would land, if that is known.
    pub size: Option<DiffSize>,
    /// What its agent said with `done`.
    pub summary: Option<String>,
    /// The last thing that its agent said.
    pub last_words: Option<String>,
    /// How often it was begun.
    pub attempts: usize,
    /// The branches that were given the work of earlier attempts.
    pub kept_as: Vec<Branch>,
    /// How often its work was sent back.
    pub sent_back: u32,
    /// The latest reasons for that, oldest first.
    pub reasons: Vec<String>,
    /// The test files that it edits or deletes. New ones are not listed.
    pub changed_tests: Vec<String>,
    /// Its own checks that passed without its work too.
    pub proved_nothing: Vec<GateName>,
    /// How many of its agents' commands were refused.
    pub refused: u32,
    /// The latest of those, oldest first.
    pub refused_commands: Vec<String>,
    /// How long its agents were busy.
    pub seconds: u64,
    /// Its agents' tokens, except reads from the provider's cache. A plain program counts none.
    pub tokens: u64,
}

/// The tasks that are open or have ended `since`, of the `rows` and of those that are only `on_record`.
/// Ended ones come first, oldest first.
pub fn stories(
    desired: &Desired,
    facts: &Facts,
    rows: &[Row],
    on_record: &[Branch],
    since: Timestamp,
) -> Vec<Story> {
    let world = World::new(desired, facts);
    let by_name = HashMap::<_, _>::from_iter(rows.iter().map(|row| (&row.branch, row)));
    let is_recent = |row: &&Row| row.ended_at.is_none_or(|at| at >= since);
    let names = rows.iter().filter(is_recent).map(|row| &row.branch);
    let names = names.chain(on_record.iter().filter(|it| !by_name.contains_key(it)));
    let story = |branch| story(&Workspace::new(&world, branch), by_name.get(branch).copied());
    let mut stories = Vec::from_iter(IndexSet::<_>::from_iter(names).into_iter().map(story));
    stories.retain(|it| it.outcome.is_some() || it.stage.is_some());
    stories.sort_by_key(|it| (it.ended_at.is_none(), it.ended_at));
    stories
}

fn story(workspace: &Workspace, row: Option<&Row>) -> Story {
    let task = up_to_date(workspace, if row.is_some() { Look::Close } else { Look::Quick });
    let ended = task.ended().filter(|_| row.is_none_or(|row| row.outcome.is_some()));
    let attempts = task.attempts();
    let latest = task.attempt().cloned().unwrap_or_default();
    let (size, changed_tests) = match ended.map(|it| it.outcome) {
        Some(TaskOutcome::Landed | TaskOutcome::Reverted) => landed_work(workspace, &task),
        Some(_) => None,
        None => pending_work(workspace),
    }
    .unzip();
    let proved_nothing = workspace.record.map(|it| it.review.proved_nothing.clone());
    Story {
        branch: workspace.branch.clone(),
        title: row.and_then(|it| it.title.clone()).or(task.title.clone()),
        origin: origin(&task),
        outcome: ended.map(|it| it.outcome),
        ended_at: ended.map(|it| it.at),
        stage: row.filter(|_| ended.is_none()).map(|it| it.stage),
        waiting: row.filter(|_| ended.is_none()).and_then(|it| it.waiting.clone()),
        commit: ended.and_then(|it| it.commit.clone()),
        size,
        summary: latest.summary,
        last_words: latest.usage.last_words,
        attempts: attempts.len(),
        kept_as: attempts.iter().filter_map(|it| it.kept_as.clone()).collect(),
        sent_back: attempts.iter().map(|it| it.sent_back).sum(),
        reasons: latest.reasons,
        changed_tests: changed_tests.unwrap_or_default(),
        proved_nothing: proved_nothing.unwrap_or_default(),
        refused: attempts.iter().fold(0, |sum, it| it.usage.refused.saturating_add(sum)),
        refused_commands: latest.usage.refused_commands,
        seconds: attempts.iter().map(|it| it.usage.seconds).sum(),
        tokens: attempts.iter().fold(0, |sum, it| it.usage.tokens.saturating_add(sum)),
    }
}

/// The size of the landings of its last attempt that has any, and the tests that they changed.
fn landed_work(workspace: &Workspace, task: &Task) -> Option<(DiffSize, Vec<String>)> {
    let attempt = task.landings().last()?.attempt;
    let landings = task.landings().iter().filter(|it| it.attempt == attempt);
    let asked = Vec::from_iter(landings.map(|it| {
        let ask = || workspace.world.costly.landed_files.ask(it.clone()).ok();
        (it.extent != Extent::Unknown).then(ask)?
    }));
    let files =
        Vec::from_iter(asked.into_iter().collect::<Option<Vec<_>>>()?.into_iter().flatten());
    let size = DiffSize {
        files: BTreeSet::from_iter(files.iter().map(|it| &it.path)).len(),
        added: files.iter().map(|it| it.added).sum(),
        removed: files.iter().map(|it| it.removed).sum(),
    };
    Some((size, changed_tests(files.iter().map(|it| (&it.path, it.existed)))))
}

fn pending_work(workspace: &Workspace) -> Option<(DiffSize, Vec<String>)> {
    let Presence::Open(_) = workspace.presence else { return None };
    let change = net_change::of(workspace).ok()?.change;
    Some((change.size.clone(), changed_tests(change.files.iter().map(|it| (&it.path, it.existed)))))
}

/// Each file comes with whether it was there before.
fn changed_tests<'a>(files: impl Iterator<Item = (&'a String, bool)>) -> Vec<String> {
    let tests = files.filter(|(path, existed)| *existed && is_test_file(path));
    BTreeSet::from_iter(tests.map(|(path, _)| path.clone())).into_iter().collect()
}
