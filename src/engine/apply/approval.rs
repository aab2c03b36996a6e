//! Who may run what. A [`Consent`] is made only here, and nothing destructive runs without one.

use std::collections::{BTreeSet, HashMap};
use std::env;
use std::io::{IsTerminal, Write, stdin};

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};
use reconcilers::manifest::policy::Policy;
use reconcilers::plan::Plan;
use reconcilers::plan::action::{Action, ActionId};
use reconcilers::plan::address::Address;
use reconcilers::plan::op::Op;
use reconcilers::text::list;

use super::recheck::{as_tasks, stale_because};
use crate::adapters::anti_hall::switches;
use crate::adapters::commands::AUTOMATION;
use crate::adapters::state::{Outcome, State, Status};
use crate::engine::plan_file::PlanFile;
use crate::sys::error::refuse;

const PLAN_LIFE: SignedDuration = SignedDuration::from_mins(15);

/// `--confirm`, and a command that needs none, is for people and their scripts.
pub fn refuse_automation(what: &str) -> Result<()> {
    match env::var_os(AUTOMATION).map(|_| AUTOMATION).or_else(switches::automation_sign) {
        Some(name) => Err(refuse(
            format!("{what} is for people, and {name} says that this is an agent or a timer"),
            "show a person the output of `hiveform plan`; they confirm it from their own shell",
        )),
        None => Ok(()),
    }
}

/// Proof that a person at a terminal approved these addresses of a plan that they just saw.
pub struct Consent {
    addresses: BTreeSet<Address>,
    /// The digest of the saved plan that was approved. Applying it marks that plan as used.
    digest: Option<String>,
}

impl Consent {
    /// The consent of a person at a terminal who has named a saved plan's destructive actions.
    pub fn from_terminal(state: &State, saved: &PlanFile, named: &[String]) -> Result<Self> {
        refuse_automation("--confirm")?;
        let again = "run the same `plan --out` or `undo --out` again, read it, and run the command that it prints";
        if !stdin().is_terminal() {
            return Err(refuse(
                "--confirm-ids needs a terminal on stdin",
                "type the command yourself; no setting lifts this",
            ));
        }
        let addresses = named_addresses(saved, named)?;
        let digest = saved.digest();
        let Some(registered) = state.registered_plan(&digest)? else {
            return Err(refuse(
                "this plan was not saved here by --out, or has been edited since",
                again,
            ));
        };
        if registered.used {
            return Err(refuse("this plan has already been used", again));
        }
        if !(SignedDuration::ZERO..PLAN_LIFE)
            .contains(&Timestamp::now().duration_since(registered.saved_at))
        {
            return Err(refuse("this plan was not saved within the last 15 minutes", again));
        }
        Ok(Self { addresses, digest: Some(digest) })
    }

    /// For all of a plan that has just been shown. None unless a person at a terminal says yes.
    pub fn by_asking(shown: &PlanFile, question: &str) -> Result<Option<Self>> {
        if refuse_automation("deleting").is_err() || !stdin().is_terminal() {
            return Ok(None);
        }
        let asked = Timestamp::now();
        let mut answer = String::new();
        write!(std::io::stderr(), "{question} [y/N] ")?;
        stdin().read_line(&mut answer)?;
        let is_yes = ["y", "yes"].contains(&&*answer.trim().to_lowercase())
            && Timestamp::now().duration_since(asked) < PLAN_LIFE;
        Ok(is_yes.then(|| Self {
            addresses: shown.actions.iter().map(|it| it.address.clone()).collect(),
            digest: None,
        }))
    }
}

fn named_addresses(saved: &PlanFile, named: &[String]) -> Result<BTreeSet<Address>> {
    let destructive: Vec<_> = saved
        .actions
        .iter()
        .filter(|action| action.destructive)
        .map(|action| &action.address)
        .collect();
    let find =
        |name: &str| destructive.iter().copied().find(|address| address.to_string() == name.trim());
    // A branch may have a comma in it, so a value is split only if it is no address as it stands.
    let names = named.iter().flat_map(|value| {
        if find(value).is_some() { vec![&**value] } else { value.split(',').collect() }
    });
    let hint = match destructive[..] {
        [] => "leave out --confirm-ids".to_owned(),
        _ => format!("it has them at {}", list(&destructive)),
    };
    let missing = |name| refuse(format!("the plan has no destructive action at {name:?}"), &hint);
    names.map(|name| find(name).cloned().ok_or_else(|| missing(name))).collect()
}

/// A plan that may be run, less the actions that are withheld.
pub struct Approved {
    pub plan: Plan,
    /// Actions of a saved plan that the fresh plan does not hold as they were saved.
    pub stale: Vec<(ActionId, Outcome)>,
    /// Actions of the fresh plan that cannot run, because they depend on one that will not.
    orphaned: HashMap<ActionId, Outcome>,
    consent: Option<Consent>,
}

impl Approved {
    /// Every action that is not destructive.
    pub fn plan(plan: Plan) -> Self {
        Self { plan, stale: Vec::new(), orphaned: HashMap::new(), consent: None }
    }

    /// The timer's approval: what the recorded policy covers, and never a [`Consent`].
    pub fn unattended(plan: Plan, recorded: &Policy) -> Self {
        Self::plan(plan.keeping(|action| recorded.covers(action)))
    }

    /// The actions of `fresh` that `saved` holds with the same payload, or as a part of one.
    pub fn saved(mut fresh: Plan, saved: &PlanFile, consent: Option<Consent>) -> Self {
        let by_id: HashMap<_, _> =
            fresh.actions.iter().map(|action| (action.id(), action)).collect();
        let mut stale = Vec::new();
        let mut standing = HashMap::new();
        for entry in &saved.actions {
            let upgraded = as_tasks(entry);
            let entry = upgraded.as_ref().unwrap_or(entry);
            // A unit whose update was cut short may be in no scheduler, and is then to be created.
            let anew = ActionId { op: Op::Create, ..entry.id.clone() };
            let is_anew = matches!(anew.address, Address::Unit(_)) && by_id.contains_key(&anew);
            let id = if is_anew { anew } else { entry.id.clone() };
            match stale_because(entry, by_id.get(&id).copied(), &fresh) {
                Some(moved) => stale.push((entry.id.clone(), Status::Skipped.because(moved))),
                None => _ = standing.insert(id, entry.after.clone()),
            }
        }
        // A saved action that is no longer planned at all may simply be done, as after a crash.
        let is_held_up = |id: &&ActionId| {
            !standing.contains_key(id)
                && (by_id.contains_key(id) || fresh.obstacle_at(&id.address).is_some())
        };
        let orphaned = standing.iter().filter_map(|(id, saved_after)| {
            let missing = by_id[id].after.iter().chain(saved_after).find(is_held_up)?;
            Some((
                id.clone(),
                Status::Skipped.because(format!("it depends on {missing}, which will not run")),
            ))
        });
        let orphaned = orphaned.collect();
        fresh.actions.retain(|action| standing.contains_key(&action.id()));
        Self { plan: fresh, stale, orphaned, consent }
    }

    /// Why an action of the plan will not be run.
    pub fn withheld(&self, action: &Action) -> Option<Outcome> {
        if action.change.is_destructive() && self.consent_to(&action.address).is_none() {
            return Some(
                Status::Unapproved.because("destructive: it needs a saved plan and --confirm-ids"),
            );
        }
        self.orphaned.get(&action.id()).cloned()
    }

    pub(super) fn consent_to(&self, address: &Address) -> Option<&Consent> {
        self.consent.as_ref().filter(|consent| consent.addresses.contains(address))
    }

    /// Marks the saved plan as used. It is called last, so that after a crash the same command can
    /// finish the job.
    pub(super) fn use_up(&self, state: &State) -> Result<()> {
        self.consent
            .iter()
            .filter_map(|consent| consent.digest.as_ref())
            .try_for_each(|digest| state.use_up_plan(digest))
    }
}
