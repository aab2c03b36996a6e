//! One piece of drift.

use std::fmt;

use jiff::Timestamp;
use reconcilers::plan::action::Action;
use reconcilers::plan::address::Address;
use reconcilers::plan::code::Code;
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
    /// Whether it is an action that the supervisor will take by itself.
    #[serde(default)]
    pub unattended: bool,
    /// The id of the action that failed, for `unattended_failed`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) failed_action: Option<String>,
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
        let address = address.to_string();
        let code = code.to_string();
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
            unattended: false,
            failed_action: None,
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

    /// For a failure that left no finding.
    pub fn failed_action(action: &Action, detail: &str) -> Self {
        let cause = format!("{} it: {detail}", action.change.op());
        let item = Self::timer_could_not(&action.address, &cause);
        Self { failed_action: Some(action.id().to_string()), ..item }
    }

    /// For a failure that is a finding of the timer's plan, where a person's plan has an action.
    pub(super) fn held_up(finding: &Finding) -> Self {
        Self::timer_could_not(&finding.address, &format!("go on: {}", finding.message))
    }

    fn timer_could_not(address: &Address, what: &str) -> Self {
        let message = format!("the timer could not {what}");
        let hint = "mend the cause, then `hiveform apply --confirm`";
        Self::new(address, ItemKind::Unhealthy, FAILED_ACTION, &message, hint)
    }

    /// For a state folder in which a sweep could not even leave its report.
    pub(super) fn unwritable(cause: &str) -> Self {
        let hint = "make room or mend the cause, then `hiveform supervise`";
        Self::new("project", ItemKind::Unhealthy, Code::Unwritable, cause, hint)
    }

    pub fn is_of_sweep(&self) -> bool {
        self.address == SWEEP
    }

    /// Whether it would disappear from the plan if a source of facts could not be read.
    pub(super) fn can_be_hidden(&self) -> bool {
        !self.is_of_sweep() && self.kind != ItemKind::Unknown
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
