//! What `apply` and `undo` do with a plan: show it, or run it and report.

use anyhow::Result;
use reconcilers::facts::{ApplyId, Facts};
use reconcilers::names::Branch;
use reconcilers::plan::action::ActionId;
use reconcilers::plan::address::Address;
use reconcilers::plan::change::Change;
use reconcilers::plan::code::Code;
use reconcilers::plan::finding::Kind;
use reconcilers::plan::{Plan, Scope};
use reconcilers::planners::outlook::reported_done;
use reconcilers::text::{count, quoted};

use super::show::{Commands, show};
use crate::adapters::site::Site;
use crate::adapters::state::{ApplyLock, Outcome, Status};
use crate::cli::{Exit, render, suggest, terminal};
use crate::engine::agent::control::is_under_an_agent;
use crate::engine::apply::{self, Approved, refuse_automation};
use crate::engine::observe;
use crate::engine::plan_file::{PlanFile, ResultFile};
use crate::engine::planner::Planner;
use crate::sys::error::refuse;

/// Takes the apply lock for `--confirm`, which is refused to automation.
pub fn lock(site: &Site) -> Result<ApplyLock> {
    refuse_automation("--confirm")?;
    // An agent that has cleared its environment could otherwise record a policy of its own.
    // An agent's state that cannot be read must not keep a person from applying.
    if is_under_an_agent(site).unwrap_or(false) {
        return Err(refuse(
            "--confirm is for people, and an agent has started this",
            "show a person the output of `hiveform plan`; they confirm it from their own shell",
        ));
    }
    apply::lock(site)
}

/// A plan that is ready to be shown or run.
pub struct Run<'a> {
    pub planner: Planner<'a>,
    pub facts: Facts,
    pub approved: Approved,
    /// What the user asked to converge. A saved plan asks only for its own actions.
    pub scope: Option<Scope>,
    pub json: bool,
}

impl Run<'_> {
    /// Runs the plan under the `lock`. Without one nothing was confirmed, and it only shows the plan.
    pub fn finish(&self, lock: Option<ApplyLock>, commands: &Commands) -> Result<Exit> {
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
            Some(lock),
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
            () if has(&[Status::Skipped, Status::Unapproved]) || self.leaves_work(&remaining) => {
                Exit::WorkRemains
            }
            () => Exit::Done,
        })
    }

    /// Whether the apply left work. What agents did while it ran is not its own, however fast they
    /// were: their `done`, their questions and the ends of their turns.
    fn leaves_work(&self, remaining: &Plan) -> bool {
        if !has_work(remaining) {
            return false;
        }
        let Self { planner, facts, approved, .. } = self;
        let done_in = |facts: &mut Facts| {
            planner.settle(facts, |facts| reported_done(&planner.desired, facts))
        };
        let done_before = done_in(&mut facts.clone());
        let done_now = observe::cheap_facts(planner.site).map(|mut it| done_in(&mut it));
        let done_now = done_now.unwrap_or_default();
        let is_agents_doing = |address: &Address, is_of_a_turn: bool| {
            address.concerns().is_some_and(|branch| {
                !done_before.contains(branch) && (is_of_a_turn || done_now.contains(branch))
            })
        };
        let mut own = remaining.clone();
        own.actions
            .retain(|it| !is_agents_doing(&it.address, matches!(it.address, Address::Agent(_))));
        own.findings.retain(|it| {
            approved.plan.findings.contains(it)
                || !is_agents_doing(&it.address, it.code == Code::Question)
        });
        has_work(&own)
    }

    fn print_json(
        &self,
        apply: Option<ApplyId>,
        results: &[(ActionId, Outcome)],
        remaining: &Plan,
    ) -> Result<()> {
        let plan = PlanFile::new(&self.planner, &self.approved.plan, self.facts.now);
        terminal::print_json(&ResultFile::new(plan, apply, results, remaining))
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

    pub fn preview(&self) -> String {
        let stale = render::apply::outcomes(
            self.approved.stale.iter().map(|(id, outcome)| (id, Some(outcome))),
        );
        format!(
            "{stale}{}{}",
            if stale.is_empty() { "" } else { "\n" },
            render::plan::plan(&self.approved.plan)
        )
    }

    pub fn exit_unconfirmed(&self) -> Exit {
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
        Change::Create(create)
            if !create.in_app && create.launch.is_none() && !create.is_managed =>
        {
            Some(&create.branch)
        }
        _ => None,
    })
}

fn has_work(plan: &Plan) -> bool {
    !plan.actions.is_empty()
        || plan.findings.iter().any(|finding| matches!(finding.kind, Kind::Blocked | Kind::Unknown))
}
