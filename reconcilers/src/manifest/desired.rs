//! What should be: the manifest with its defaults applied and its prompt files read.

use std::num::NonZeroU32;
use std::time::Duration;

use super::agents::AgentRules;
pub use super::bounds::{Bounds, PartitionBound};
use super::policy::{Declared, Policy, Prompt};
use super::{AntiHall, Diagnostic, EACH, Manifest, Problem, Units, WorkspaceKeys, after};
use crate::manifest;
use crate::names::{Branch, BranchPattern, Month};
use crate::op::Op;

/// The prompt is passed as one argument, and Linux limits an argument to 128 KiB.
pub const LONGEST_PROMPT: usize = 128 * 1024 - 1;

/// Reads a `prompt_file`, or says why it cannot.
pub type ReadPrompt<'a> = &'a dyn Fn(&str) -> Result<String, String>;

/// Given what `after` names and the manifest does not declare, returns what no task on record matches.
pub type FindUnknown<'a> = &'a dyn Fn(Vec<BranchPattern>) -> Vec<BranchPattern>;

/// The state that a plan works towards.
#[derive(Debug, Clone)]
pub struct Desired {
    pub goal: Goal,
    /// The declared workspaces and their rules.
    pub policy: Policy,
    pub units: Option<Units>,
    pub anti_hall: AntiHall,
    /// The bounds of a prune that was approved. They can only narrow what is pruned.
    pub prune_within: Option<Bounds>,
    /// Whether checks and `land` that failed at the current commit are due again.
    pub retry: bool,
    /// More arguments for an agent that is started, from `recover`.
    pub agent_arguments: Vec<String>,
    /// How long an agent that is stopped has to end before it is killed.
    pub agent_grace: Duration,
}

/// What a plan is for.
#[derive(Debug, Clone, PartialEq)]
pub enum Goal {
    /// All that the manifest declares.
    Manifest,
    /// What the recorded policy lets the timer do. It never brings back an archived or deleted
    /// workspace.
    Unattended,
    /// One kind of action on one workspace: `spawn`, `archive`, `unarchive`, `merge` or `recover`.
    OneOff(Op, Branch),
    /// Clear away what finished tasks have left.
    Clean(Cleaning),
    /// Restore this month's archived message bodies, and prune nothing.
    RestoreMonth(Month),
}

/// How much `clean` clears away.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Cleaning {
    /// Only the disposable paths in their worktrees.
    Caches,
    /// Their worktrees.
    Worktrees,
    /// Their worktrees, branches and tables.
    Everything,
}

impl Desired {
    /// What a manifest's text declares, or all of its errors at once.
    pub fn parse(
        text: &str,
        read_prompt: ReadPrompt,
        find_unknown: FindUnknown,
    ) -> Result<Self, Vec<Diagnostic>> {
        manifest::parse(text, |manifest, problems| {
            let after = after::resolve(&manifest, find_unknown, problems);
            Self::new(manifest, after, read_prompt, problems)
        })
    }

    /// Whether the plan is for the supervisor, so that no person will read it.
    pub fn is_unattended(&self) -> bool {
        self.goal == Goal::Unattended
    }

    fn new(
        manifest: Manifest,
        after: Vec<Vec<Branch>>,
        read_prompt: ReadPrompt,
        problems: &mut Vec<Problem>,
    ) -> Self {
        let defaults = &manifest.defaults;
        let mut prompt_of = |keys, table: &[&str], item| {
            prompt(keys, table, item, read_prompt).map_err(|p| problems.push(p)).ok()?
        };
        let default_prompt = prompt_of(defaults, &["defaults"], None);
        let workspaces = manifest.workspaces.iter().zip(after).map(|((branch, keys), after)| {
            let item = keys.for_each.iter().flatten().next().map(String::as_str);
            let prompt = prompt_of(keys, &["workspaces", branch.as_str()], item).or_else(|| {
                let is_shared = item.is_none() || !default_prompt.as_ref()?.0.contains(EACH);
                if is_shared {
                    default_prompt.clone()
                } else {
                    prompt_of(defaults, &["defaults"], item)
                }
            });
            let declared = Declared {
                state: keys.state.or(defaults.state).unwrap_or_default(),
                source: keys.source.clone().or_else(|| defaults.source.clone()),
                title: keys
                    .title
                    .clone()
                    .or_else(|| Some(filled(defaults.title.clone()?, item)))
                    .filter(|title| !title.is_empty()),
                agent: keys.agent.clone().or_else(|| defaults.agent.clone()).unwrap_or_default().0,
                prompt: prompt.filter(|prompt| !prompt.0.is_empty()),
                rules: AgentRules::of(keys, defaults),
                after,
                on: after::parent(&manifest, branch).cloned(),
                attempt: keys.attempt.or(defaults.attempt).map_or(1, NonZeroU32::get),
                renamed_from: keys.renamed_from.clone(),
                paused: keys.paused.or(defaults.paused).unwrap_or_default(),
                merged_as: keys.merged_as.clone(),
            };
            (branch.clone(), declared)
        });
        let policy = Policy { workspaces: workspaces.collect(), ..Policy::declared_in(&manifest) };
        Self { units: manifest.units, anti_hall: manifest.anti_hall, ..policy.into() }
    }
}

impl From<Policy> for Desired {
    fn from(policy: Policy) -> Self {
        Self {
            goal: Goal::Manifest,
            policy,
            units: None,
            anti_hall: AntiHall::default(),
            prune_within: None,
            retry: false,
            agent_arguments: Vec::new(),
            agent_grace: Duration::from_secs(5),
        }
    }
}

impl Default for Desired {
    /// What a manifest of only `version = 1` declares.
    fn default() -> Self {
        Policy::default().into()
    }
}

/// Fills in the item of `for_each`, for text that comes from outside the workspace's own table.
fn filled(text: String, item: Option<&str>) -> String {
    item.map(|item| text.replace(EACH, item)).unwrap_or(text)
}

fn prompt(
    keys: &WorkspaceKeys,
    table: &[&str],
    item: Option<&str>,
    read: ReadPrompt,
) -> Result<Option<Prompt>, Problem> {
    let (key, text) = match (&keys.prompt, &keys.prompt_file) {
        (Some(text), _) => ("prompt", Ok(text.clone())),
        (None, Some(file)) => ("prompt_file", read(file)),
        (None, None) => return Ok(None),
    };
    let problem = |message: String, help| Problem::new(&[table, &[key]].concat(), message, help);
    let text = text.map_err(|cause| problem(cause, "the path is relative to the manifest"))?;
    let text = filled(text, item);
    if text.len() > LONGEST_PROMPT {
        let help = "keep the details in a file of the repository, and have the prompt point to it";
        return Err(problem("the prompt is over the limit of 128 KiB".into(), help));
    }
    if text.contains('\0') {
        return Err(problem(
            "the prompt contains a NUL character".into(),
            "save it as plain UTF-8 text",
        ));
    }
    Ok(Some(Prompt(text.into())))
}
