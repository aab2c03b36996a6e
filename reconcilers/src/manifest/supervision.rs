//! What the supervisor may do by itself, and when it considers an agent stuck.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Interval;
use super::values::keyword;

keyword! {
    pub enum Duty {
        /// Run a stale agent's own nudge and escalate commands.
        #[default]
        Nudge = "nudge",
        /// Run `gates.checks` once `done` holds.
        Check = "check",
        /// Run `gates.reviewer` and `gates.land` once every other gate holds.
        Land = "land",
        /// Create declared workspaces that never existed.
        Create = "create",
        /// Archive workspaces that are finished or declared so.
        Archive = "archive",
        /// Archive and prune old message bodies, as `[retention]` says.
        Retention = "retention",
/// Start, wake and stop agents. Each is then refused, without a dialog, what it was not granted.
Agents = "agents",
    }
}

/// When an agent counts as stuck, and how often it is nudged.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Liveness {
    /// An agent with unread mail and no heartbeat, transcript entry or commit for this long is stale.
    pub idle: Interval,
    /// How many nudges a stale agent gets before the Primary is told.
    pub nudges: u8,
    /// How long a nudge has to take effect.
    pub nudge_window: Interval,
    /// The least time between nudges. One that is due sooner escalates instead.
    pub nudge_cooldown: Interval,
    /// After this much silence, hiveform restarts an agent that it runs, and reports any other as `unhealthy` (`6h` at least, if it has no transcript). `0` disables this.
    pub silent: Interval,
    /// How many restarts or wakes an agent gets without committing a change before it is `blocked`. It gets four times as many in all.
    pub restarts: u8,
}

impl Default for Liveness {
    fn default() -> Self {
        Self {
            idle: Interval::minutes(15),
            nudges: 2,
            nudge_window: Interval::minutes(3),
            nudge_cooldown: Interval::minutes(2),
            silent: Interval::minutes(30),
            restarts: 5,
        }
    }
}
