//! A plan as JSON. A saved plan can only narrow what a fresh plan would do, and never adds to it.

use std::path::Path;

use anyhow::{Context, Result};
use bytesize::ByteSize;
use jiff::Timestamp;
use reconcilers::facts::ApplyId;
use reconcilers::manifest::desired::Bounds;
use reconcilers::names::{RepoKey, sha256_hex};
use reconcilers::plan::action::{Action, ActionId};
use reconcilers::plan::address::Address;
use reconcilers::plan::change::Change;
use reconcilers::plan::finding::{Finding, Kind};
use reconcilers::plan::op::Op;
use reconcilers::plan::{Plan, Provider};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize, Serializer};
use serde_json::Value;
use serde_json::value::{RawValue, to_raw_value};

use super::planner::Planner;
use crate::adapters::site::Site;
use crate::adapters::state::Outcome;
use crate::sys::error::refuse;
use crate::sys::files::{
    Durability, if_found, make_private, read_users_text, real_path, write_atomic,
};

const FORMAT: u32 = 1;

/// What `hiveform plan --json` prints and `--out` saves.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(title = "hiveform plan")]
pub struct PlanFile {
    pub format: u32,
    #[schemars(with = "String")]
    pub created_at: Timestamp,
    pub project: ProjectEntry,
    /// The apply that this plan takes back.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<u32>")]
    pub undoes: Option<ApplyId>,
    /// Whether it was planned with `--retry`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub retry: bool,
    /// In a stable order, each after the actions that it depends on.
    pub actions: Vec<ActionEntry>,
    pub findings: Vec<FindingEntry>,
    /// What an undo leaves as it is, and what the manifest will plan again.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<NoteEntry>,
    /// Tells one saved plan from an equal one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    nonce: Option<String>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct ProjectEntry {
    pub key: RepoKey,
    pub provider: Provider,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct ActionEntry {
    #[schemars(with = "String")]
    pub id: ActionId,
    #[schemars(with = "String")]
    pub address: Address,
    pub op: Op,
    /// Whether it needs `--confirm-ids`.
    pub destructive: bool,
    /// The ids of the actions that must succeed first.
    #[schemars(with = "Vec<String>")]
    pub after: Vec<ActionId>,
    pub reason: String,
    /// A unified diff, for people.
    pub diff: String,
    /// What an approval covers. Apply compares it with a fresh plan's; its fields may change.
    #[schemars(with = "Value")]
    pub payload: Payload,
}

/// A payload, kept as JSON text, since the parsed tree of a large plan takes ten times the memory.
#[derive(Debug, Deserialize)]
pub struct Payload(Box<RawValue>);

impl Payload {
    fn of(change: &Change) -> Self {
        Self(to_raw_value(change).expect("changes are plain data"))
    }

    /// The parsed payload. If it is nested too deep to read, this is null, which matches no action.
    pub fn value(&self) -> Value {
        serde_json::from_str(self.0.get()).unwrap_or_default()
    }
}

/// It is laid out afresh, so that a plan's digest does not depend on how it was saved.
impl Serialize for Payload {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.value().serialize(serializer)
    }
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct FindingEntry {
    #[schemars(with = "String")]
    pub address: Address,
    pub kind: Kind,
    pub code: String,
    pub message: String,
    /// The next step.
    pub hint: String,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct NoteEntry {
    #[schemars(with = "String")]
    pub address: Address,
    pub message: String,
}

/// What `apply --json` prints: the plan with its results, and the findings that remain.
#[derive(Serialize)]
pub struct ResultFile<'a> {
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

impl<'a> ResultFile<'a> {
    pub fn new(
        mut plan: PlanFile,
        apply: Option<ApplyId>,
        results: &'a [(ActionId, Outcome)],
        remaining: &Plan,
    ) -> Self {
        plan.findings = remaining.findings.iter().map(Into::into).collect();
        let results = results.iter().map(|(id, outcome)| ResultEntry { id, outcome }).collect();
        Self { plan, apply, results }
    }
}

impl From<&Action> for ActionEntry {
    fn from(action: &Action) -> Self {
        Self {
            id: action.id(),
            address: action.address.clone(),
            op: action.change.op(),
            destructive: action.change.is_destructive(),
            after: action.after.clone(),
            reason: action.reason.clone(),
            diff: action.diff.clone(),
            payload: Payload::of(&action.change),
        }
    }
}

impl From<&Finding> for FindingEntry {
    fn from(finding: &Finding) -> Self {
        let Finding { address, kind, code, message, hint, .. } = finding.clone();
        Self { address, kind, code: code.to_string(), message, hint }
    }
}

impl PlanFile {
    pub fn new(planner: &Planner, plan: &Plan, now: Timestamp) -> Self {
        Self {
            format: FORMAT,
            created_at: Timestamp::from_second(now.as_second()).unwrap_or(now),
            project: ProjectEntry {
                key: planner.site.project.key.clone(),
                provider: plan.provider,
            },
            undoes: planner.undo.as_ref().map(|undo| undo.apply),
            retry: planner.desired.retry,
            actions: plan.actions.iter().map(Into::into).collect(),
            findings: plan.findings.iter().map(Into::into).collect(),
            notes: plan
                .notes
                .iter()
                .cloned()
                .map(|(address, message)| NoteEntry { address, message })
                .collect(),
            nonce: None,
        }
    }

    /// The bounds of its prune. A fresh plan within them prunes nothing that this plan did not
    /// show.
    pub fn prune_bounds(&self) -> Option<Bounds> {
        #[derive(Deserialize)]
        struct Prune {
            bounds: Bounds,
        }
        let prune = self.actions.iter().find(|action| action.id.op == Op::Prune)?;
        Some(serde_json::from_str::<Prune>(prune.payload.0.get()).ok()?.bounds)
    }

    pub fn to_json(&self) -> String {
        serde_json::to_string_pretty(self).expect("a plan is plain data") + "\n"
    }

    /// The same for every way of saving the same plan.
    pub fn digest(&self) -> String {
        sha256_hex(self.to_json())
    }

    /// Registers it too if it is destructive, which starts the clock for `--confirm-ids`.
    pub fn save(&mut self, site: &Site, path: &Path) -> Result<()> {
        let is_plan = |text: String| text.trim().is_empty() || format_of(&text).is_some();
        let path = real_path(&std::path::absolute(path)?);
        if path.exists() && !(path.is_file() && read_users_text(&path, LIMIT).is_ok_and(is_plan)) {
            return Err(refuse(
                format!("{} exists and is not a saved plan", path.display()),
                "name another file",
            ));
        }
        if_found(make_private(&path))
            .with_context(|| format!("cannot write {}", path.display()))?;
        self.nonce = Some(format!("{:016x}", fastrand::u64(..)));
        write_atomic(&path, self.to_json(), Durability::Unsynced)?;
        if self.actions.iter().any(|action| action.destructive) {
            site.state.register_plan(&self.digest())?;
        }
        Ok(())
    }

    pub fn load(site: &Site, path: &Path) -> Result<Self> {
        let text = read_users_text(path, LIMIT)?;
        let shown = path.display();
        let again =
            "save a plan with `hiveform plan --out FILE`; a manifest is named with `--manifest`";
        if let Some(format) = format_of(&text).filter(|format| *format != FORMAT) {
            return Err(refuse(
                format!("{shown} is a plan of format {format}, and this hiveform reads {FORMAT}"),
                again,
            ));
        }
        let plan: Self = serde_json::from_str(&text)
            .map_err(|error| refuse(error.to_string(), again))
            .with_context(|| format!("{shown} is not a saved plan"))?;
        if plan.project.key != site.project.key {
            let cause = format!(
                "{shown} was planned for {}, and this is {}",
                plan.project.key, site.project.key
            );
            return Err(refuse(cause, "run it in that project, or plan again here"));
        }
        Ok(plan)
    }
}

const LIMIT: ByteSize = ByteSize::mib(64);

/// None for anything that is not a plan.
fn format_of(text: &str) -> Option<u32> {
    #[derive(Deserialize)]
    struct Header {
        format: u32,
        #[serde(rename = "actions")]
        _actions: serde::de::IgnoredAny,
    }
    serde_json::from_str::<Header>(text).ok().map(|header| header.format)
}
