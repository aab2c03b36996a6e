//! `apply` and `undo`: the same steps, with another source of desire.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use reconcilers::action::ActionId;
use reconcilers::change::Change;
use reconcilers::facts::{ApplyId, Facts};
use reconcilers::finding::Kind;
use reconcilers::names::Branch;
use reconcilers::plan::{Plan, Scope};
use reconcilers::text::{count, quoted};
use reconcilers::undo::Undo;
use serde::Serialize;

use super::plan::{Commands, Selection, show};
use super::{Exit, Global, suggest};
use crate::apply::{self, Approved, Consent, refuse_automation};
use crate::error::refuse;
use crate::plan_file::{FindingEntry, PlanFile};
use crate::planner::Planner;
use crate::site::Site;
use crate::state::{Held, Outcome, Status};
use crate::{render, terminal};

#[derive(Args)]
pub struct Arguments {
    /// Run only what this saved plan holds
    #[arg(conflicts_with_all = ["target", "exclude", "retry"])]
    file: Option<PathBuf>,
    /// Run the actions that are not destructive; without it, nothing changes
    #[arg(long)]
    confirm: bool,
    /// Also run the saved plan's destructive actions at these addresses
    #[arg(long, value_name = "A,B")]
    confirm_ids: Vec<String>,
    /// Print the plan and its results as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    selection: Selection,
}

#[derive(Args)]
pub struct UndoArguments {
    /// The apply's number in `history` [default: the last that was not an undo]
    id: Option<u32>,
    /// Run the actions that are not destructive; without it, nothing changes
    #[arg(long)]
    confirm: bool,
    /// Save the plan, for `apply FILE`
    #[arg(long, value_name = "FILE", conflicts_with = "confirm")]
    out: Option<PathBuf>,
    /// Print the plan and its results as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(global: &Global, arguments: &Arguments) -> Result<Exit> {
    let Arguments { file, confirm, confirm_ids, json, selection } = arguments;
    if !confirm_ids.is_empty() && (file.is_none() || !confirm) {
        let hint = format!(
            "run `{}`, read the plan, and run the command that it prints",
            global.command("plan --out plan.json")
        );
        return Err(refuse("--confirm-ids needs a saved plan and --confirm", hint));
    }
    let site = Site::here()?;
    let saved = file.as_ref().map(|file| PlanFile::load(&site, file)).transpose()?;
    let lock = confirm.then(|| lock(&site)).transpose()?;
    let (mut planner, mut facts) = match saved.as_ref().and_then(|saved| saved.undoes) {
        Some(id) => Planner::undoing(&site, global.manifest.as_deref(), undo_of(&site, Some(id))?)?,
        None => selection.open(&site, global)?,
    };
    let commands =
        Commands { global, confirm: "apply", save: "plan", arguments: selection.flags() };
    let (Some(file), Some(saved)) = (file, saved) else {
        let approved = Approved::plan(selection.narrow(planner.plan(&mut facts, None))?);
        return Run { planner, facts, approved, scope: Some(selection.scope()), json: *json }
            .go(lock, &commands);
    };
    let consent = (!confirm_ids.is_empty())
        .then(|| Consent::from_terminal(&site.state, &saved, confirm_ids))
        .transpose()?;
    planner.desired.retry = saved.retry;
    planner.desired.prune_within = saved.prune_bounds();
    let approved = Approved::saved(planner.plan(&mut facts, None), &saved, consent);
    let commands = saved.undoes.map_or(commands, |id| undo_commands(global, id));
    let run = Run { planner, facts, approved, scope: None, json: *json };
    if lock.is_none() && !json {
        terminal::print(&run.preview());
        commands.offer_saved(&saved, file);
        return Ok(run.exit_unconfirmed());
    }
    run.go(lock, &commands)
}

pub fn undo(global: &Global, arguments: &UndoArguments) -> Result<Exit> {
    let site = Site::here()?;
    let lock = arguments.confirm.then(|| lock(&site)).transpose()?;
    let undo = undo_of(&site, arguments.id.map(ApplyId))?;
    let commands = undo_commands(global, undo.apply);
    let (planner, mut facts) = Planner::undoing(&site, global.manifest.as_deref(), undo)?;
    let plan = planner.plan(&mut facts, None);
    if let Some(out) = &arguments.out {
        return show(&planner, &plan, &facts, arguments.json, Some(out), &commands)
            .map(|()| Exit::Done);
    }
    Run {
        planner,
        facts,
        approved: Approved::plan(plan),
        scope: Some(Scope::default()),
        json: arguments.json,
    }
    .go(lock, &commands)
}

fn undo_commands(global: &Global, id: ApplyId) -> Commands<'_> {
    Commands { global, confirm: "undo", save: "undo", arguments: format!(" {id}") }
}

fn undo_of(site: &Site, id: Option<ApplyId>) -> Result<Undo> {
    let applied = id.map_or_else(|| site.state.last_to_undo(), |id| site.state.applied(id))?;
    let which = id.map_or("to undo".to_owned(), |id| id.to_string());
    Ok(applied
        .ok_or_else(|| {
            refuse(format!("there is no apply {which}"), "`hiveform history` lists them")
        })?
        .into_undo())
}

fn lock(site: &Site) -> Result<Held> {
    refuse_automation("--confirm")?;
    apply::lock(site)
}

struct Run<'a> {
    planner: Planner<'a>,
    facts: Facts,
    approved: Approved,
    /// What the user asked to converge. A saved plan asks only for its own actions.
    scope: Option<Scope>,
    json: bool,
}

#[derive(Serialize)]
struct ReportFile<'a> {
    #[serde(flatten)]
    plan: PlanFile,
    apply: Option<ApplyId>,
    results: Vec<ResultEntry<'a>>,
}

#[derive(Serialize)]
struct ResultEntry<'a> {
    id: &'a ActionId,
    #[serde(flatten)]
    outcome: &'a Outcome,
}

impl Run<'_> {
    /// With no lock, nothing was confirmed.
    fn go(&self, lock: Option<Held>, commands: &Commands) -> Result<Exit> {
        let Self { planner, facts, approved, json, .. } = self;
        let plan = &approved.plan;
        let Some(lock) = lock else {
            if *json {
                self.print_json(None, &approved.stale, plan)?;
            } else {
                show(planner, plan, facts, false, None, commands)?;
            }
            return Ok(self.exit_unconfirmed());
        };
        let manifest = commands.global.manifest.as_deref();
        planner.site.state.note_place(&facts.repository.primary, manifest)?;
        if !json {
            terminal::print(&render::plan::plan(plan));
        }
        let report = apply::run(
            planner,
            facts,
            approved,
            &apply::OnTerminal::new(plan.actions.len()),
            &lock,
        )?;
        let ran = plan.actions.iter().map(|action| action.id()).zip(report.outcomes);
        let results: Vec<_> = ran.chain(approved.stale.iter().cloned()).collect();
        let mut remaining = report.remaining.narrowed(&self.scope.clone().unwrap_or_default());
        if self.scope.is_none() {
            remaining.actions.retain(|action| results.iter().any(|(id, _)| *id == action.id()));
        }
        if *json {
            self.print_json(report.apply, &results, &remaining)?;
        } else if !results.is_empty() {
            self.print_results(report.apply, &results, &remaining, commands);
        }
        let has = |statuses: &[Status]| {
            results.iter().any(|(_, outcome)| statuses.contains(&outcome.status))
        };
        Ok(match () {
            () if has(&[Status::Failed, Status::Partial]) => Exit::Failed,
            () if has(&[Status::Skipped, Status::Unapproved]) || has_work(&remaining) => {
                Exit::WorkRemains
            }
            () => Exit::Done,
        })
    }

    fn print_json(
        &self,
        apply: Option<ApplyId>,
        results: &[(ActionId, Outcome)],
        remaining: &Plan,
    ) -> Result<()> {
        let mut plan = PlanFile::new(&self.planner, &self.approved.plan, self.facts.now);
        plan.findings = remaining.findings.iter().map(FindingEntry::from).collect();
        let results = results.iter().map(|(id, outcome)| ResultEntry { id, outcome }).collect();
        let report = ReportFile { plan, apply, results };
        terminal::print_json(&report)?;
        Ok(())
    }

    fn print_results(
        &self,
        apply: Option<ApplyId>,
        results: &[(ActionId, Outcome)],
        remaining: &Plan,
        commands: &Commands,
    ) {
        let outcomes =
            render::apply::outcomes(results.iter().map(|(id, outcome)| (id, Some(outcome))));
        let total = render::apply::total(apply, results.iter().map(|(_, outcome)| outcome.status));
        terminal::print(&format!("\n{outcomes}\n{total}"));
        let seen = &self.approved.plan;
        if let Some(branch) = awaiting_start(seen, results) {
            let start = commands.global.command(&format!("start {}", quoted(branch)));
            suggest("To start an agent", &start);
        }
        let new_actions = remaining
            .actions
            .iter()
            .filter(|action| results.iter().all(|(id, _)| *id != action.id()))
            .count();
        let new_findings = remaining
            .findings
            .iter()
            .filter(|f| f.kind != Kind::Waiting && !seen.findings.contains(f))
            .count();
        if new_actions + new_findings > 0 {
            let purpose = format!(
                "The plan now has {} and {}",
                count(new_actions, "new action"),
                count(new_findings, "new finding")
            );
            suggest(
                &purpose,
                &commands.global.command(&format!("{}{}", commands.save, commands.arguments)),
            );
        } else {
            commands.offer(remaining);
        }
    }

    fn preview(&self) -> String {
        let stale = render::apply::outcomes(
            self.approved.stale.iter().map(|(id, outcome)| (id, Some(outcome))),
        );
        format!(
            "{stale}{}{}",
            if stale.is_empty() { "" } else { "\n" },
            render::plan::plan(&self.approved.plan)
        )
    }

    fn exit_unconfirmed(&self) -> Exit {
        if has_work(&self.approved.plan) || !self.approved.stale.is_empty() {
            Exit::WorkRemains
        } else {
            Exit::Done
        }
    }
}

/// The first workspace that was created with nothing to start its agent.
fn awaiting_start<'a>(plan: &'a Plan, results: &[(ActionId, Outcome)]) -> Option<&'a Branch> {
    let ran = plan.actions.iter().zip(results);
    let mut done = ran.filter(|(_, (_, outcome))| outcome.status == Status::Done);
    done.find_map(|(action, _)| match &action.change {
        Change::Create(create) if !create.in_app && create.launch.is_none() => Some(&create.branch),
        _ => None,
    })
}

fn has_work(plan: &Plan) -> bool {
    !plan.actions.is_empty()
        || plan.findings.iter().any(|finding| matches!(finding.kind, Kind::Blocked | Kind::Unknown))
}
