//! `add`: one new task, or one for each item of a file.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::Args;
use reconcilers::facts::{Task, TaskOrigin};
use reconcilers::manifest::EACH;
use reconcilers::manifest::desired::LONGEST_PROMPT;
use reconcilers::names::{Branch, BranchPattern};
use reconcilers::text::{clipped, count, inert, some_of};

use super::editing::Editing;
use crate::adapters::manifest::items::{self, Item};
use crate::adapters::manifest::{Declaration, Invalid};
use crate::adapters::site::Site;
use crate::cli::{Exit, Global, terminal};
use crate::sys::error::refuse;
use crate::sys::redact::redact;

const LONGEST_TITLE: usize = 256;

#[derive(Args)]
pub struct Arguments {
    /// The new workspace's branch
    branch: String,
    /// Its agent's task
    #[arg(short, long, allow_hyphen_values = true)]
    prompt: Option<String>,
    /// A task that must have landed first, or a pattern; give it once for each
    #[arg(long, value_name = "BRANCH")]
    after: Vec<BranchPattern>,
    /// A task whose work it starts from as soon as that is done
    #[arg(long, value_name = "BRANCH")]
    on: Option<Branch>,
    /// Its title, which is also the subject of its squashed commit
    #[arg(short, long, allow_hyphen_values = true)]
    title: Option<String>,
    /// Add a task for each object of this JSON (`-` is stdin), filling `{field}` into BRANCH, -t and -p
    #[arg(long, value_name = "FILE")]
    from: Option<PathBuf>,
}

pub fn run(global: &Global, arguments: Arguments) -> Result<Exit> {
    let site = Site::here()?;
    match &arguments.from {
        Some(file) => add_items(global, &site, file, &arguments),
        None => add_one(Editing::begin(global, &site, "add")?, arguments),
    }
}

fn add_one(
    mut editing: Editing,
    Arguments { branch, prompt, after, on, title, .. }: Arguments,
) -> Result<Exit> {
    let names = [branch.parse::<Branch>()?];
    let [branch] = &names;
    if editing.is_declared(branch) {
        let hint =
            "choose another name, or change that task with `hiveform amend` or `hiveform restart`";
        return Err(refuse(format!("`{branch}` is declared already"), hint));
    }
    if let Some((_, cause)) = editing.name_clash(&names) {
        return Err(refuse(cause, "name a new branch for the task, such as `feat/api`"));
    }
    // What cannot be found out about the name is a finding of the plan.
    let standing = editing.standings(&names).ok().and_then(|mut it| it.pop());
    // Under the name of a finished task, it is that task's next attempt.
    let finished = standing.filter(|it| it.task.ended().is_some());
    let last = finished.and_then(|it| Some((it.attempt?, it.digest)));
    let mut declaration = Declaration::task(branch.clone(), title, prompt, after);
    declaration.on = on;
    declaration.attempt = last.as_ref().map(|(number, _)| number.saturating_add(1));
    let edited = editing.file.with(&[declaration])?;
    let state = &editing.site.state;
    editing.finish(&edited, &[], || {
        last.map_or(Ok(()), |(number, digest)| {
            state.update_task(branch, |task| task.adopt(number, digest))
        })
    })
}

fn add_items(global: &Global, site: &Site, file: &Path, arguments: &Arguments) -> Result<Exit> {
    let items = items::read(file)?;
    let mut editing = Editing::begin(global, site, "add")?;
    let mut places = HashMap::new();
    let mut declarations = Vec::new();
    for (place, item) in items.iter().enumerate() {
        let declaration = declare(item, arguments)?;
        if let Some(earlier) = places.insert(declaration.branch.clone(), place) {
            return Err(item.refuse(format!(
                "item {} has the branch `{}` too",
                earlier + 1,
                declaration.branch
            )));
        }
        declarations.push(declaration);
    }
    let names = Vec::from_iter(declarations.iter().map(|it| it.branch.clone()));
    let mut known = Vec::new();
    let mut new = Vec::new();
    for (declaration, standing) in declarations.into_iter().zip(editing.standings(&names)?) {
        let is_on_record = standing.attempt.is_some()
            || standing.task.ended().is_some()
            || standing.task.is_proposal();
        if is_on_record || editing.is_declared(&declaration.branch) {
            known.push(declaration.branch);
        } else {
            new.push(declaration);
        }
    }
    let names = Vec::from_iter(new.iter().map(|it| it.branch.clone()));
    if let Some((branch, cause)) = editing.name_clash(&names) {
        return Err(items[places[&branch]].refuse(cause));
    }
    let edited = if new.is_empty() { editing.file.clone() } else { editing.file.with(&new)? };
    if let Err(error) = edited.desired(Some(site)) {
        let message = error.downcast_ref::<Invalid>().map(|it| &it.diagnostics[0].message);
        let culprit = names
            .iter()
            .rev()
            .find(|it| message.is_some_and(|said| said.contains(&format!("`{it}`"))));
        return Err(culprit
            .zip(message)
            .map(|(it, said)| items[places[it]].refuse(said))
            .unwrap_or(error));
    }
    let origin = &TaskOrigin::Import(redact(&items::name_of(file)));
    let note_origin = |task: &mut Task| task.originate(origin.clone(), None, None);
    let exit = editing.finish(&edited, &names, || {
        site.state.update_tasks(names.iter().map(|it| (it, note_origin)))
    })?;
    let mut said = format!("Added {}", count(names.len(), "task"));
    if !known.is_empty() {
        said +=
            &format!(", and skipped {}: {}", count(known.len(), "known one"), some_of(&known, 5));
    }
    terminal::print(&inert(said + ".\n"));
    Ok(exit)
}

/// An item gives text to these three keys, and to no other.
fn declare(
    item: &Item,
    Arguments { branch, prompt, after, on, title, .. }: &Arguments,
) -> Result<Declaration> {
    let branch: Branch = redact(&item.fill(branch)?).parse().map_err(|bad| item.refuse(bad))?;
    if branch.as_str().contains(EACH) {
        return Err(item.refuse(format!("a branch cannot have `{EACH}` in it")));
    }
    let text = |template: &Option<String>| {
        anyhow::Ok(template.as_deref().map(|it| item.fill(it)).transpose()?.map(|it| redact(&it)))
    };
    let title = text(title)?
        .map(|it| clipped(&it.replace(char::is_control, " "), LONGEST_TITLE))
        .filter(|it| !it.is_empty());
    let prompt = match text(prompt)? {
        // An issue may say all in its title.
        Some(blank) if blank.trim().is_empty() => {
            Some(title.clone().ok_or_else(|| item.refuse("its prompt is empty"))?)
        }
        Some(text) if text.len() > LONGEST_PROMPT => {
            return Err(item.refuse("its prompt is over the limit of 128 KiB"));
        }
        Some(text) if text.contains('\0') => {
            return Err(item.refuse("its prompt contains a NUL character"));
        }
        prompt => prompt,
    };
    let mut declaration = Declaration::task(branch, title, prompt, after.clone());
    declaration.on = on.clone();
    Ok(declaration)
}
