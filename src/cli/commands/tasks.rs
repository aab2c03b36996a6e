//! `amend`, `restart`, `drop`, `revert` and `accept`. Each edits the manifest, and shows the plan.

use std::collections::BTreeSet;

use anyhow::Result;
use clap::Args;
use indexmap::IndexMap;
use jiff::Timestamp;
use reconcilers::facts::{Task, TaskOutcome};
use reconcilers::manifest::{State, nearest};
use reconcilers::names::{Branch, BranchPattern};
use reconcilers::resources::task::{Standing, way_to_revert};
use reconcilers::text::{inert, quoted};

use super::editing::Editing;
use crate::adapters::manifest::{Declaration, ManifestFile, Tables};
use crate::adapters::site::Site;
use crate::cli::{Exit, Global, terminal};
use crate::engine::observe;
use crate::sys::error::refuse;

#[derive(Args)]
pub struct Branches {
    /// The tasks' branches; `*` matches anything
    #[arg(value_name = "BRANCH", required = true)]
    pub names: Vec<BranchPattern>,
}

#[derive(Args)]
pub struct Amend {
    #[command(flatten)]
    branches: Branches,
    /// The whole new text of the task
    #[arg(short, long, value_name = "TEXT", allow_hyphen_values = true)]
    prompt: String,
}

#[derive(Args)]
pub struct Restart {
    #[command(flatten)]
    branches: Branches,
    /// A new text for the task
    #[arg(short, long, value_name = "TEXT", allow_hyphen_values = true)]
    prompt: Option<String>,
}

/// The tasks that a command acts on.
type Chosen = IndexMap<Branch, Standing>;

/// Why a command does not fit a task, and what to do.
type Unfit = Option<(&'static str, String)>;

pub fn amend(global: &Global, Amend { branches, prompt }: &Amend) -> Result<Exit> {
    let site = Site::here()?;
    let mut editing = Editing::begin(global, &site, "amend")?;
    let chosen = choose(&mut editing, branches, is_no_proposal)?;
    let declared = declare(&mut editing, &chosen)?;
    let mut tables = Tables::of(&declared)?;
    chosen.keys().try_for_each(|branch| set_prompt(&mut tables, branch, prompt))?;
    editing.finish(&tables.into_file(), &[], || number_attempts(&site, &chosen))
}

pub fn restart(global: &Global, Restart { branches, prompt }: &Restart) -> Result<Exit> {
    let site = Site::here()?;
    let mut editing = Editing::begin(global, &site, "restart")?;
    let chosen = choose(&mut editing, branches, is_no_proposal)?;
    let declared = declare(&mut editing, &chosen)?;
    let before = declared.desired(Some(&site))?.policy.workspaces;
    let mut tables = Tables::of(&declared)?;
    for (branch, standing) in &chosen {
        let table = &before[branch];
        if let Some(last) = standing.attempt.filter(|last| *last >= table.attempt) {
            tables.set(branch, "attempt", i64::from(last) + 1)?;
        }
        if !table.state.is_wanted() {
            tables.set(branch, "state", State::UntilDone.to_string())?;
        }
        if table.merged_as.is_some() {
            tables.unset(branch, "merged_as")?;
        }
        prompt.iter().try_for_each(|prompt| set_prompt(&mut tables, branch, prompt))?;
    }
    editing.finish(&tables.into_file(), &[], || number_attempts(&site, &chosen))
}

pub fn drop(global: &Global, branches: &Branches) -> Result<Exit> {
    let site = Site::here()?;
    let mut editing = Editing::begin(global, &site, "drop")?;
    let mut chosen = choose(&mut editing, branches, |_, _, _| None)?;
    let is_dismissed =
        |branch: &Branch, it: &mut Standing| it.task.is_proposal() && !editing.is_declared(branch);
    let dismissed = Chosen::from_iter(chosen.extract_if(.., is_dismissed));
    // These are retired already, and for good.
    let tables = &editing.desired.policy.workspaces;
    chosen.retain(|branch, standing| match tables.get(branch).map(|it| it.state) {
        Some(State::Reverted) => standing.task.outcome() != Some(TaskOutcome::Reverted),
        Some(state) => state.is_wanted(),
        None => standing.has_worktree || standing.task.ended().is_none(),
    });
    let edited = with_state(&mut editing, &chosen, State::Archived)?;
    editing.finish(&edited, &[], || {
        let dismiss = |task: &mut Task| task.end(TaskOutcome::Dropped, Timestamp::now());
        site.state.update_tasks(dismissed.keys().map(|branch| (branch, dismiss)))?;
        dismissed
            .keys()
            .for_each(|it| terminal::print(&inert(format!("Dismissed the proposal {it}.\n"))));
        Ok(())
    })
}

pub fn revert(global: &Global, branches: &Branches) -> Result<Exit> {
    let site = Site::here()?;
    let mut editing = Editing::begin(global, &site, "revert")?;
    let chosen = choose(&mut editing, branches, |branch, standing, _| {
        let hint = format!("`hiveform drop {}` gives it up", quoted(branch));
        standing.task.standing_landings().next().is_none().then_some(("has landed nothing", hint))
    })?;
    if let Err(cause) = way_to_revert(&editing.desired.policy) {
        let landings = chosen.values().flat_map(|it| it.task.standing_landings().rev());
        let commits = Vec::from_iter(landings.map(|it| it.commit.short())).join(" ");
        return Err(refuse(
            cause,
            format!("take the work back with `git revert`; it landed up to {commits}"),
        ));
    }
    let edited = with_state(&mut editing, &chosen, State::Reverted)?;
    editing.finish(&edited, &[], || Ok(()))
}

pub fn accept(global: &Global, branches: &Branches) -> Result<Exit> {
    let site = Site::here()?;
    let mut editing = Editing::begin(global, &site, "accept")?;
    let chosen = choose(&mut editing, branches, |_, standing, is_declared| {
        let hint = "`hiveform status` lists the proposals".to_owned();
        (is_declared || !standing.task.is_proposal()).then_some(("is no proposal that waits", hint))
    })?;
    let names = Vec::from_iter(chosen.keys().cloned());
    if let Some((branch, cause)) = editing.name_clash(&names) {
        let hint = format!(
            "`hiveform explain {0}` has its text; add that under another name, and drop {0}",
            quoted(branch)
        );
        return Err(refuse(cause, hint));
    }
    let edited = declare(&mut editing, &chosen)?;
    editing.finish(&edited, &names, || Ok(()))
}

fn is_no_proposal(branch: &Branch, standing: &Standing, is_declared: bool) -> Unfit {
    let hint = format!("take it up first with `hiveform accept {}`", quoted(branch));
    (standing.task.is_proposal() && !is_declared).then_some(("is only proposed", hint))
}

/// The tasks that `branches` name. A pattern stands for those declared or proposed ones that the
/// command fits, and a name must fit.
fn choose(
    editing: &mut Editing,
    Branches { names }: &Branches,
    unfit: impl Fn(&Branch, &Standing, bool) -> Unfit,
) -> Result<Chosen> {
    let proposed =
        editing.facts.tasks.iter().filter(|(_, task)| task.is_proposal()).map(|(name, _)| name);
    let known = Vec::from_iter(editing.desired.policy.workspaces.keys().chain(proposed).cloned());
    let mut chosen = Chosen::new();
    for name in names {
        let named = name.as_branch();
        let matches = named
            .clone()
            .map_or_else(|| name.select(&known).into_iter().cloned().collect(), |it| vec![it]);
        let mut fitting = Vec::new();
        for (branch, standing) in matches.iter().zip(editing.standings(&matches)?) {
            let is_declared = editing.is_declared(branch);
            if !is_declared && standing.attempt.is_none() && standing.task == Task::default() {
                let near = nearest(branch.as_str(), known.iter().map(Branch::as_str));
                let hint = near.map_or("`hiveform status` lists the tasks".into(), |it| {
                    format!("did you mean `{it}`?")
                });
                return Err(refuse(format!("there is no task `{branch}`"), hint));
            }
            match unfit(branch, &standing, is_declared) {
                None => fitting.push((branch.clone(), standing)),
                Some((cause, hint)) if named.is_some() => {
                    return Err(refuse(format!("`{branch}` {cause}"), hint));
                }
                Some(_) => {}
            }
        }
        if fitting.is_empty() {
            let hint = "`hiveform status` lists the tasks; put a pattern in quotes";
            return Err(refuse(format!("`{name}` matches no task that this applies to"), hint));
        }
        chosen.extend(fitting);
    }
    Ok(chosen)
}

/// The manifest with a table for each task that has none, made from its workspace and its record.
fn declare(editing: &mut Editing, chosen: &Chosen) -> Result<ManifestFile> {
    let undeclared = BTreeSet::from_iter(chosen.keys().filter(|it| !editing.is_declared(it)));
    if undeclared.is_empty() {
        return Ok(editing.file.clone());
    }
    let policy = editing.site.policy()?;
    let workspaces = observe::workspaces(editing.site, &editing.desired, &mut editing.facts)?;
    let declaration = |branch: &&Branch| {
        let Standing { task, attempt, .. } = &chosen[*branch];
        let mut declaration = match workspaces.iter().find(|it| it.branch == **branch) {
            Some(workspace) => Declaration::of(workspace, &policy),
            None => Declaration::task((*branch).clone(), task.title.clone(), None, Vec::new()),
        };
        declaration.state = None;
        declaration.prompt = task.prompt.as_ref().map(|it| it.0.to_string());
        declaration.attempt = attempt.filter(|it| *it > 1);
        declaration
    };
    editing.file.with(&Vec::from_iter(undeclared.iter().map(declaration)))
}

fn with_state(editing: &mut Editing, chosen: &Chosen, state: State) -> Result<ManifestFile> {
    let declared = declare(editing, chosen)?;
    if chosen.is_empty() {
        return Ok(declared);
    }
    let mut tables = Tables::of(&declared)?;
    chosen.keys().try_for_each(|branch| tables.set(branch, "state", state.to_string()))?;
    Ok(tables.into_file())
}

fn set_prompt(tables: &mut Tables, branch: &Branch, prompt: &str) -> Result<()> {
    if prompt.trim().is_empty() {
        return Err(refuse("the prompt is empty", "give -p the whole new text of the task"));
    }
    tables.set(branch, "prompt", prompt.replace("\r\n", "\n"))?;
    tables.unset(branch, "prompt_file")
}

/// Notes what each attempt was before the edit. For a workspace that hiveform did not create, the
/// edit would otherwise pass for what it has always been.
fn number_attempts(site: &Site, chosen: &Chosen) -> Result<()> {
    let begun =
        chosen.iter().filter_map(|(branch, it)| Some((branch, it.attempt?, it.digest.clone())));
    site.state.update_tasks(begun.map(|(branch, number, digest)| {
        (branch, move |task: &mut Task| task.adopt(number, digest))
    }))
}
