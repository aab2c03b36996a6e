//! `init`, `adopt` and `validate`.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use reconcilers::manifest::desired::Desired;
use reconcilers::manifest::{State, nearest};
use reconcilers::names::Branch;
use reconcilers::plan::address::Address;
use reconcilers::plan::finding::Kind;
use reconcilers::text::{count, quoted};

use super::editing::refuse_agents;
use crate::adapters::env_file;
use crate::adapters::manifest::{self, Declaration, ManifestFile, proposal};
use crate::adapters::site::Site;
use crate::cli::{Exit, Global, suggest, terminal};
use crate::engine::observe;
use crate::engine::planner::Planner;
use crate::sys::error::refuse;
use crate::sys::files::exists;

#[derive(Args)]
pub struct AdoptArguments {
    /// The branches of open or archived workspaces
    #[arg(value_name = "BRANCH", required = true)]
    branches: Vec<Branch>,
}

pub fn validate(global: &Global) -> Result<Exit> {
    let primary = match global.manifest {
        Some(_) => PathBuf::new(),
        None => Site::here()?.project.repository()?.primary,
    };
    let file = ManifestFile::read(manifest::locate(global.manifest.as_deref(), &primary))?;
    let own = Site::here().map(|site| manifest::locate(None, &site.project.top));
    if let Some(own) =
        own.ok().filter(|own| global.manifest.is_none() && *own != file.path && own.exists())
    {
        suggest(
            "Only the Primary's manifest counts. To check this worktree's",
            &format!("hiveform validate --manifest {}", quoted(own.display())),
        );
    }
    let policy = file.desired(Site::here().ok().as_ref())?.policy;
    // Outside a project, only the manifest itself can be checked.
    if let (Some(name), Ok(site)) = (&policy.setup.env_file, Site::here()) {
        env_file::read(&site.home, &site.project.repository()?.primary, Some(name))?;
    }
    let workspaces = count(policy.workspaces.len(), "workspace");
    terminal::print(&reconcilers::text::inert(format!(
        "{} is valid, with {workspaces}.\n",
        file.path.display()
    )));
    Ok(Exit::Done)
}

pub fn init(global: &Global) -> Result<Exit> {
    let site = Site::here()?;
    let mut facts = observe::cheap_facts(&site)?;
    let path = manifest::locate(global.manifest.as_deref(), &facts.repository.primary);
    if exists(&path)? {
        return Err(refuse(
            format!("{} already exists", path.display()),
            "add workspaces to it with `hiveform adopt BRANCH`",
        ));
    }
    let policy = site.policy()?;
    let mut found = observe::workspaces(&site, &Desired::default(), &mut facts)?;
    found.retain(|found| {
        policy.gates.workspaces.contains_key(&found.branch)
            || !(found.archived || found.worktree.gone)
    });
    let mut entries: Vec<_> = found.iter().map(|found| Declaration::of(found, &policy)).collect();
    let template =
        |policy| manifest::template(policy, &facts.anti_hall.clone().unwrap_or_default());
    let proposed = proposal::propose(&facts.repository.primary, &policy)?;
    let plain = template(&policy);
    let fitted = template(&proposed);
    let proposals = Vec::from_iter(fitted.lines().filter(|line| {
        line.contains(" = ") && !line.starts_with('#') && !plain.lines().any(|it| it == *line)
    }));
    // A project that is under way goes on as it is.
    let is_new = entries.is_empty() && matches!((&facts.policy, &facts.app), (Ok(None), Ok(None)));
    let heading = if is_new {
        "From what it found here, it has set"
    } else {
        "These would fit this repository, if you add them"
    };
    let proposals = String::from_iter(proposals.iter().map(|line| format!("  {line}\n")));
    let empty = ManifestFile { path, text: if is_new { fitted } else { plain } };

    // Workspaces that the default state would act on get an explicit state, so that the first plan
    // is empty.
    let trial =
        Planner::new(&site, empty.with(&entries)?.desired(Some(&site))?).plan(&mut facts, None);
    for entry in &mut entries {
        let address = Address::Workspace(entry.branch.clone());
        let has_finding = trial
            .findings
            .iter()
            .any(|finding| finding.address == address && finding.kind != Kind::Waiting);
        if has_finding || trial.actions.iter().any(|action| action.address == address) {
            entry.state =
                Some((State::Active, "remove this line to have it archived once it is finished"));
        }
    }
    let file = empty.with(&entries)?;
    let planner = Planner::new(&site, file.desired(Some(&site))?);
    file.create()?;
    planner.remember(&facts, false)?;
    terminal::print(&reconcilers::text::inert(format!(
        "Wrote {}, with {}.\n",
        file.path.display(),
        count(entries.len(), "workspace")
    )));
    if !proposals.is_empty() {
        terminal::print(&reconcilers::text::inert(format!("{heading}:\n{proposals}")));
    }
    let has = |path: &str| facts.repository.primary.join(path).exists();
    let folder = ["tests/", "test/", "spec/", "__tests__/"].into_iter().find(|it| has(it));
    if let Some(tests) = has("go.mod").then_some("*_test.go").or(folder) {
        let advice = format!("add `pinned = [\"{tests}\"]` under [gates]");
        terminal::print(&format!("So that no agent passes by weakening a test, {advice}.\n"));
    }
    if proposed.gates.checks.is_empty() {
        terminal::print("It found no tests; name their command in `gates.checks`.\n");
    }
    suggest("To add a task", &global.command("add BRANCH -p PROMPT"));
    Ok(Exit::Done)
}

pub fn adopt(global: &Global, AdoptArguments { branches }: &AdoptArguments) -> Result<Exit> {
    let site = Site::here()?;
    refuse_agents(&site, "adopt")?;
    let _alone = site.state.lock_manifest()?;
    let mut facts = observe::cheap_facts(&site)?;
    let file = ManifestFile::read(manifest::locate(
        global.manifest.as_deref(),
        &facts.repository.primary,
    ))?;
    let desired = file.desired(Some(&site))?;
    let policy = site.policy()?;
    let found = observe::workspaces(&site, &desired, &mut facts)?;
    let mut entries = Vec::<Declaration>::new();
    let mut said = String::new();
    for branch in branches {
        if desired.policy.workspaces.contains_key(branch)
            || entries.iter().any(|entry| entry.branch == *branch)
        {
            said += &format!("`{branch}` is already declared.\n");
            continue;
        }
        let workspace = found.iter().find(|found| found.branch == *branch).ok_or_else(|| {
            let hint =
                match nearest(branch.as_str(), found.iter().map(|found| found.branch.as_str())) {
                    Some(near) => format!("did you mean `{near}`?"),
                    None => format!(
                        "to have one created, add [workspaces.\"{branch}\"] to the manifest"
                    ),
                };
            refuse(format!("no workspace is on the branch `{branch}`"), hint)
        })?;
        entries.push(Declaration::of(workspace, &policy));
        said += &format!("Added `{branch}` to {}.\n", file.path.display());
    }
    if !entries.is_empty() {
        let file = file.with(&entries)?;
        let planner = Planner::new(&site, file.desired(Some(&site))?);
        file.replace()?;
        planner.remember(&facts, false)?;
    }
    terminal::print(&reconcilers::text::inert(said));
    Ok(Exit::Done)
}
