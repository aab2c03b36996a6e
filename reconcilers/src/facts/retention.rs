//! What retention could take from the mesh store, as counts and bounds, and what it has archived.

use std::collections::BTreeMap;
use std::fmt;
use std::iter::Sum;
use std::ops::AddAssign;

use bytesize::ByteSize;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::manifest::desired::Bounds;
use crate::names::Month;

/// Which bodies could go under these rules.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct PruneQuestion {
    pub rules: PruneRules,
    /// Leaves out whatever these bounds do not cover.
    pub within: Option<Bounds>,
}

/// The limits of age and size that decide which message bodies are pruned.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct PruneRules {
    /// The age at which bodies are pruned. 0 prunes nothing.
    pub days: u16,
    pub keep_per_partition: u32,
    pub max_bytes: Option<u64>,
}

/// What a prune would remove from the store, and what it would keep.
#[derive(Debug, Clone, Default)]
pub struct Prunable {
    /// The size of the database, once its write-ahead log is checkpointed.
    pub size: u64,
    /// The part of `size` that is empty pages.
    pub free: u64,
    pub partitions: BTreeMap<String, Share>,
    /// Exactly the bodies that would go.
    pub bounds: Bounds,
    /// The first and the last month in which one of them was sent.
    pub months: Option<(Month, Month)>,
    /// Whether one of the bodies has been prunable for at least a day.
    pub overdue: bool,
    /// An earlier prune stopped before its last step.
    pub unfinished: bool,
}

impl Prunable {
    /// The bodies that would be pruned, over all partitions.
    pub fn going(&self) -> Amount {
        self.partitions.values().map(|share| share.going).sum()
    }

    /// The bodies that would stay, by the reason that keeps them.
    pub fn kept(&self) -> BTreeMap<Protection, Amount> {
        let mut all = BTreeMap::new();
        for (protection, amount) in self.partitions.values().flat_map(|share| &share.kept) {
            *all.entry(*protection).or_default() += *amount;
        }
        all
    }

    /// An estimate of the size after the prune. It is not exact, since rows may pack more or less
    /// tightly.
    pub(crate) fn size_afterwards(&self) -> u64 {
        self.size.saturating_sub(self.free + self.going().bytes)
    }
}

/// One partition's bodies.
#[derive(Debug, Clone, Default, Serialize)]
pub struct Share {
    pub going: Amount,
    /// The bodies that stay, each counted under the first reason that applies.
    pub kept: BTreeMap<Protection, Amount>,
}

/// Why a message's body is not pruned.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Protection {
    /// Some reader has not read it.
    Unread,
    /// It is a question.
    Question,
    /// Among the partition's last `keep_per_partition` rows.
    Newest,
    /// A sender's last heartbeat, or one of the last broadcasts.
    InSummary,
    /// It equals a line of the inbox file. The body is what shows that the two are one message.
    InInbox,
    /// Restored within the last week.
    Restored,
    /// It is not old enough.
    Young,
    /// Outside the bounds that were approved.
    NotInPlan,
}

impl fmt::Display for Protection {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(match self {
            Self::Unread => "unread",
            Self::Question => "asking for a reply",
            Self::Newest => "newest",
            Self::InSummary => "in the summary",
            Self::InInbox => "in the inbox file",
            Self::Restored => "restored lately",
            Self::Young => "too young",
            Self::NotInPlan => "not in the saved plan",
        })
    }
}

/// A number of message bodies, and their total size.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize)]
pub struct Amount {
    pub bodies: u64,
    pub bytes: u64,
}

impl Amount {
    /// One body of this size.
    pub fn one(bytes: u64) -> Self {
        Self { bodies: 1, bytes }
    }
}

impl AddAssign for Amount {
    fn add_assign(&mut self, other: Self) {
        self.bodies += other.bodies;
        self.bytes += other.bytes;
    }
}

impl Sum for Amount {
    fn sum<I: Iterator<Item = Self>>(amounts: I) -> Self {
        let mut sum = Self::default();
        amounts.for_each(|amount| sum += amount);
        sum
    }
}

impl fmt::Display for Amount {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let noun = if self.bodies == 1 { "body" } else { "bodies" };
        write!(f, "{} {noun} ({})", self.bodies, ByteSize(self.bytes))
    }
}

/// The size of each of the project's archive files.
pub type ArchivedMonths = BTreeMap<Month, u64>;

/// Some of the archive's lines. The journal stores this.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Extract {
    /// The first and the last month.
    pub months: (Month, Month),
    /// If set, only the lines that the prune at this time wrote.
    pub archived_at: Option<Timestamp>,
}

impl Extract {
    /// Whether `month` is within its range.
    pub fn covers(&self, month: &Month) -> bool {
        (&self.months.0..=&self.months.1).contains(&month)
    }
}

/// What one month's file could give back to rows that lack their body.
#[derive(Debug, Clone, Default)]
pub struct Restorable {
    pub amount: Amount,
    /// Whether part of the file is damaged, and some pruned row of that month is not in the
    /// readable part.
    pub damaged: bool,
}
