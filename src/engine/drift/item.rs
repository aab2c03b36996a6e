//! One piece of drift.

use std::fmt;

use jiff::Timestamp;
use reconcilers::plan::action::Action;
use reconcilers::plan::finding::{Finding, Kind};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::sys::error::hint;
use crate::sys::redact::redact;

const SWEEP: &str = "sweep";
const FAILED_ACTION: &str = "unattended_failed";

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Item {
    /// `address:code`. It stays the same while ages, counts and commits change.
    pub id: String,
    /// An address of the plan, or `manifest`, `project` or `sweep`.
    pub address: String,
    pub kind: ItemKind,
    /// An action's `op`, a finding's `code`, or the duty of the sweep that failed.
    pub code: String,
    pub message: String,
    /// The next step.
    pub hint: String,
    /// A unified diff, for a change.
    pub diff: String,
    /// When a sweep first saw it; the time of this report if none has.
    #[schemars(with = "String")]
    pub since: Timestamp,
    /// Whether the sweep before this report did not have it.
    pub new: bool,
}

/// The kind of an item: that of its finding, or `change` for an action.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum ItemKind {
    Unknown,
    Blocked,
    Unhealthy,
    Unmanaged,
    /// An action of the plan.
    Change,
}

impl ItemKind {
    pub const ALL: [Self; 5] =
        [Self::Unknown, Self::Blocked, Self::Unhealthy, Self::Unmanaged, Self::Change];
}

impl fmt::Display for ItemKind {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(f)
    }
}

impl Item {
    fn new(
        address: impl ToString,
        kind: ItemKind,
        code: impl ToString,
        message: &str,
        hint: &str,
    ) -> Self {
        let (address, code) = (address.to_string(), code.to_string());
        Self {
            id: format!("{address}:{code}"),
            address,
            kind,
            code,
            message: redact(message),
            hint: hint.to_owned(),
            diff: String::new(),
            since: Timestamp::UNIX_EPOCH,
            new: true,
        }
    }

    /// A source without which there is no plan.
    pub fn unreadable(address: &str, error: &anyhow::Error) -> Self {
        let hint = hint(error).unwrap_or("`hiveform plan` shows the details");
        Self::new(address, ItemKind::Unknown, "unreadable", &format!("{error:#}"), hint)
    }

    pub fn failed_duty(duty: &str, error: &anyhow::Error) -> Self {
        let hint = hint(error).unwrap_or("mend the cause; `hiveform supervise` tries again");
        Self::new(SWEEP, ItemKind::Unhealthy, duty, &format!("{duty} failed: {error:#}"), hint)
    }

    pub fn failed_action(action: &Action, detail: &str) -> Self {
        let message = format!("the timer could not {} it: {detail}", action.change.op());
        let hint = "mend the cause, then `hiveform apply --confirm`";
        Self::new(&action.address, ItemKind::Unhealthy, FAILED_ACTION, &message, hint)
    }

    /// For a finding that stands under the recorded policy, though not under the manifest.
    pub fn held_up(finding: &Finding) -> Self {
        let message = format!("the timer could not go on: {}", finding.message);
        let hint = "`hiveform apply --confirm` makes it follow the manifest's changes";
        Self::new(&finding.address, ItemKind::Unhealthy, FAILED_ACTION, &message, hint)
    }

    pub fn is_of_sweep(&self) -> bool {
        self.address == SWEEP
    }

    /// Whether it would disappear from the plan if a source of facts could not be read.
    pub(super) fn can_be_hidden(&self) -> bool {
        !self.is_of_sweep() && self.kind != ItemKind::Unknown
    }

    pub(super) fn is_failed_action(&self) -> bool {
        self.code == FAILED_ACTION
    }

    /// Takes in an item with the same identity, and says whether it did.
    pub(super) fn absorb(&mut self, other: &Self) -> bool {
        if self.id == other.id && !self.message.contains(&other.message) {
            self.message += &format!("\n{}", other.message);
        }
        self.id == other.id
    }
}

impl From<&Action> for Item {
    fn from(action: &Action) -> Self {
        let hint = match action.change.is_destructive() {
            true => "hiveform plan --out plan.json",
            false => "hiveform apply --confirm",
        };
        let item =
            Self::new(&action.address, ItemKind::Change, action.change.op(), &action.reason, hint);
        // A command in the manifest may hold a URL with a token.
        Self { diff: redact(&action.diff), ..item }
    }
}

impl From<&Finding> for Item {
    fn from(Finding { address, kind, code, message, hint, .. }: &Finding) -> Self {
        let kind = match kind {
            Kind::Unknown => ItemKind::Unknown,
            Kind::Blocked => ItemKind::Blocked,
            Kind::Unhealthy => ItemKind::Unhealthy,
            Kind::Unmanaged => ItemKind::Unmanaged,
            Kind::Waiting => unreachable!("waiting is not drift"),
        };
        Self::new(address, kind, code, message, hint)
    }
}
