//! The questions put to a workspace, answered or not: one entry for each asker.

use std::cell::OnceCell;
use std::collections::HashMap;
use std::path::Path;

use reconcilers::names::WorkspaceId;
use serde::{Deserialize, Serialize};

use super::Repeats;
use crate::adapters::anti_hall::mail::aliases::Aliases;
use crate::adapters::anti_hall::registry::rows::{Registration, Registry, are_family};
use crate::adapters::project::mesh_id;
use crate::sys::resolver::Resolver;

const CAP: usize = 200;

type Registered<'a> = (&'a WorkspaceId, &'a Registration);

/// One sender's questions, with the time and `seq` of the newest.
#[derive(Clone, Serialize, Deserialize)]
pub struct Asked {
    from: String,
    ts: i64,
    seq: Option<i64>,
    count: u64,
    first_ts: i64,
}

impl Asked {
    pub fn once(from: String, ts: i64, seq: Option<i64>) -> Self {
        Self { from, ts, seq, count: 1, first_ts: ts }
    }

    pub fn add_to(self, all: &mut Vec<Self>) {
        let Some(same) = all.iter_mut().find(|other| other.from == self.from) else {
            return all.push(self);
        };
        (same.ts, same.seq) = (same.ts, same.seq).max((self.ts, self.seq));
        same.count = same.count.saturating_add(self.count);
        same.first_ts = same.first_ts.min(self.first_ts);
    }
}

/// The summary's fields for the questions put to one workspace.
#[derive(Clone, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Questions {
    pub pending_questions: Vec<Question>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pending_questions_truncated: Option<Truncated>,
}

/// One asker's entry in the summary.
#[derive(Clone, Serialize)]
pub struct Question {
    pub from: String,
    pub ts: i64,
    seq: Option<i64>,
    #[serde(flatten)]
    repeats: Option<Repeats>,
}

#[derive(Clone, Serialize)]
struct Truncated {
    cap: usize,
    kept: usize,
    dropped: usize,
}

/// Turns a stored sender, which may be a worktree's mesh id, into an id that takes a reply.
pub struct Senders<'a> {
    registry: &'a Registry,
    aliases: Aliases,
    by_address: OnceCell<HashMap<String, Vec<Registered<'a>>>>,
}

impl<'a> Senders<'a> {
    pub fn new(registry: &'a Registry, alias_file: &Path) -> Self {
        Self { registry, aliases: Aliases::load(alias_file), by_address: OnceCell::new() }
    }

    pub fn alias(&self, sender: &str) -> Option<&WorkspaceId> {
        self.aliases.get(sender)
    }

    pub fn questions(&self, recipient: Registered, asked: &[Asked]) -> Questions {
        let mut merged = Vec::new();
        for asked in asked {
            if let Some(from) = self.resolve(&asked.from, recipient) {
                Asked { from, ..*asked }.add_to(&mut merged);
            }
        }
        let dropped = merged.len().saturating_sub(CAP);
        let listed =
            merged.into_iter().take(CAP).map(|Asked { from, ts, seq, count, first_ts }| Question {
                from,
                ts,
                seq,
                repeats: Repeats::of(count, first_ts, ts),
            });
        let truncated = (dropped > 0).then_some(Truncated { cap: CAP, kept: CAP, dropped });
        Questions { pending_questions: listed.collect(), pending_questions_truncated: truncated }
    }

    /// `None` when the sender has left the registry, so that nobody could take the answer.
    fn resolve(&self, sender: &str, recipient: Registered) -> Option<String> {
        let usable = |id: &&WorkspaceId| self.registry.contains_key(id) && *id != recipient.0;
        if let Some(alias) = self.alias(sender).filter(usable) {
            return Some(alias.to_string());
        }
        let rows = self.by_address.get_or_init(|| self.addresses()).get(sender)?;
        let best =
            rows.iter().filter(|&&row| !are_family(row, recipient)).min_by_key(|(id, row)| {
                let session = row.session_id.as_deref();
                let folder =
                    row.worktree_path.as_deref().and_then(Path::file_name).unwrap_or_default();
                (
                    id.as_str() != sender,
                    session != Some(sender),
                    !row.is_claimed(),
                    !id.as_str().starts_with(&format!("{}-", folder.display())),
                    *id,
                )
            });
        Some(best.map_or(sender, |(id, _)| id.as_str()).to_owned())
    }

    /// A row answers to its own id and to its worktree's mesh id.
    fn addresses(&self) -> HashMap<String, Vec<Registered<'a>>> {
        let (mut rows, mut resolver) = (HashMap::<_, Vec<_>>::new(), Resolver::default());
        for (id, row) in self.registry {
            let by_path =
                row.worktree_path.as_deref().map(|path| mesh_id(&resolver.real_path(path)));
            for address in by_path.iter().chain([id]) {
                rows.entry(address.to_string()).or_default().push((id, row));
            }
        }
        rows
    }
}
