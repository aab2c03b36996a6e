//! Looking at the workspaces for a person. Nothing here writes.

use std::collections::HashMap;
use std::io::Write;
use std::mem::replace;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};
use reconcilers::facts::{Facts, Questions};
use reconcilers::manifest::desired::Desired;
use reconcilers::names::Branch;
use reconcilers::plan::address::Address;
use reconcilers::plan::code::Code;
use reconcilers::report::table::{self, Need, Row, Rows, Status};
use reconcilers::resources::net_change::{self, Shown};
use reconcilers::text::{quoted, some_of};

use super::drift::{DriftSnapshot, Item, ItemKind, Report, Subject};
use super::observe;
use super::planner::Planner;
use crate::adapters::commands::anonymous_process;
use crate::adapters::git::sandbox::Sandbox;
use crate::adapters::manifest::ManifestFile;
use crate::adapters::site::Site;
use crate::adapters::{git, manifest, tmux};
use crate::sys::error::refuse;
use crate::sys::files::{list, modified};
use crate::sys::process::Process;
use crate::sys::redact::redact;
use crate::sys::screen;

/// Goes by the manifest, and without one by the recorded policy.
pub(super) fn open(site: &Site, chosen: Option<&Path>) -> Result<(Desired, Facts)> {
    let facts = observe::cheap_facts(site)?;
    let recorded =
        || facts.policy.clone().ok().flatten().unwrap_or_else(|| site.fallback_policy()).into();
    Ok((
        manifest::desired_if_any(site, chosen, &facts.repository.primary)?.unwrap_or_else(recorded),
        facts,
    ))
}

/// One observation of a project, from which its status is made.
pub struct Look<'a> {
    pub(super) planner: Planner<'a>,
    pub(super) facts: Facts,
    manifest: Option<&'a Path>,
}

impl<'a> Look<'a> {
    pub fn open(site: &'a Site, manifest: Option<&'a Path>) -> Result<Self> {
        let (desired, facts) = open(site, manifest)?;
        Ok(Self { planner: Planner::new(site, desired), facts, manifest })
    }

    /// The status if no worktree has uncommitted work, to show while they are scanned.
    pub fn sketch(&mut self, wanted: Rows) -> Status {
        let scans = replace(&mut self.facts.costly.uncommitted, Questions::assuming(Vec::new()));
        let status = self.status(wanted);
        self.facts.costly.uncommitted = scans;
        Status { is_sketch: true, ..status }
    }

    /// The workspaces, with all the drift that `hiveform drift` would report now.
    pub fn status(&mut self, wanted: Rows) -> Status {
        let Self { planner, facts, manifest } = self;
        let site = planner.site;
        let plan = planner.plan(facts, None);
        let rows =
            planner.settle(facts, |facts| table::rows(&planner.desired, facts, &plan, wanted));
        let project = Subject::new(&site.project.key, &facts.repository.primary, *manifest);
        // A project that never had a manifest lacks nothing.
        let was_applied = matches!(facts.policy, Ok(Some(_)));
        let lost = ManifestFile::read(project.manifest.clone()).err().filter(|_| was_applied);
        let mut snapshot = DriftSnapshot::of_plan(site, project, &plan, facts);
        snapshot.items.extend(lost.map(|error| Item::unreadable("manifest", &error)));
        let mut status = with_drift(rows, Report::current(site, snapshot).items);
        // A ledger that cannot be read is a finding of the plan.
        status.count_finished(site.state.outcomes().unwrap_or_default());
        status
    }
}

/// Gives each item of the `drift` a place, unless the supervisor will see to it. A row shows its
/// question, or else its most pressing item.
fn with_drift(rows: Vec<Row>, drift: Vec<Item>) -> Status {
    let places: HashMap<_, _> = rows.iter().map(|row| row.branch.clone()).zip(0..).collect();
    let mut status = Status { format: 1, workspaces: rows, ..Status::default() };
    for Item { id, address, kind, code, message, hint, unattended, .. } in drift {
        match kind {
            ItemKind::Change if unattended => {}
            ItemKind::Change => status.to_apply.push(id),
            ItemKind::Unmanaged => status.undeclared.push(address),
            ItemKind::Unknown | ItemKind::Blocked | ItemKind::Unhealthy => {
                let parsed = address.parse::<Address>().ok();
                let need = Need { address: None, code, message, hint };
                let Some(&place) = parsed.and_then(|it| places.get(it.concerns()?)) else {
                    status.needs_you.push(Need { address: Some(address), ..need });
                    continue;
                };
                let shown = &mut status.workspaces[place].needs_you;
                if shown.is_none() || need.code == Code::Question.to_string() {
                    *shown = Some(need);
                }
            }
        }
    }
    for row in &mut status.workspaces {
        let need = row.needs_you.as_mut().map(|need| &mut need.message);
        for text in need.into_iter().chain(&mut row.waiting) {
            *text = redact(text);
        }
    }
    status.workspaces.sort_by_key(|row| row.needs_you.is_none());
    status
}

/// Hands `show` the `git diff` of what a workspace would land, or of what it has landed, with
/// remarks on it. The diff can be run only until `show` returns.
pub fn diff<T>(
    site: &Site,
    manifest: Option<&Path>,
    branch: &Branch,
    show: impl FnOnce(Process, Vec<String>) -> Result<T>,
) -> Result<T> {
    site.allow_downloads();
    let (desired, mut facts) = open(site, manifest)?;
    let shown = observe::settle(site, &desired, &mut facts, |facts| {
        net_change::to_show(&desired, facts, branch)
    });
    let primary = &facts.repository.primary;
    match shown.map_err(|finding| refuse(finding.message, finding.hint))? {
        Shown::Landed(ends) => {
            let git = anonymous_process("git", primary).arg("diff").args(ends);
            show(git, vec!["It has landed, and this is what it changed.".into()])
        }
        Shown::Pending { question, objections, waits_for, held } => {
            let objects = site.objects(&question.source)?;
            let sandbox = Sandbox::for_trials(&objects, primary);
            let merged = git::change::changes(&sandbox, &[&question]).remove(0);
            let merged = merged.map_err(|unknown| anyhow!(unknown.0))?;
            let trees = [merged.before, merged.after(&sandbox)?].map(|tree| tree.to_string());
            let waits = waits_for.iter().filter(|_| objections.is_empty()).map(|it| {
                format!("It holds the work of `{it}` too, which lands first and is left out here.")
            });
            let objections = objections.iter().map(|it| format!("It cannot land as it is: {it}."));
            // No setting may hide a part of it.
            let whole = ["diff", "--ignore-submodules=none", "--no-relative"];
            let mut git = sandbox.git()?.args(whole);
            let mut remarks = Vec::from_iter(waits.chain(objections));
            let mut order = tempfile::NamedTempFile::new()?;
            if !held.is_empty() {
                remarks.push(format!(
                    "These are protected or pinned, and come first: {}.",
                    some_of(&held, 10)
                ));
                // git reads each line as a pattern, in which a backslash makes any character plain.
                let plain = |path: &String| String::from_iter(path.chars().flat_map(|c| ['\\', c]));
                held.iter().try_for_each(|path| writeln!(order, "{}", plain(path)))?;
                git = git.arg("-O").arg(order.path());
            }
            show(git.args(trees), remarks)
        }
    }
}

/// The end of each of its logs by name, the newest last.
pub fn logs(site: &Site, branch: &Branch, lines: usize) -> Result<Vec<(PathBuf, Vec<String>)>> {
    let mut files = list(&site.state.workspace_folder(branch))?;
    files.retain(|file| file.extension().is_some_and(|it| it == "log"));
    files.sort_by_key(|file| modified(file).ok().flatten());
    Ok(files
        .into_iter()
        .map(|file| (file.clone(), screen::last_lines(&file, lines)))
        .filter(|it| !it.1.is_empty())
        .collect())
}

/// The command that opens its agent's terminal.
pub fn attach(site: &Site, branch: &Branch) -> Result<Process> {
    tmux::attach(&site.state.workspace_folder(branch))?.ok_or_else(|| {
        let hint = format!("`hiveform logs {}` shows its output; with `launch = \"tmux\"`, each running agent has a terminal", quoted(branch));
        refuse(format!("`{branch}` has no terminal of hiveform's"), hint)
    })
}
