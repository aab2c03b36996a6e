//! Reads a journal store by replaying it into a scratch database, so that each query exists once.

use std::path::Path;

use anyhow::Result;
use rusqlite::Connection;
use serde::de::IgnoredAny;

use super::{Scope, schema};
use crate::adapters::anti_hall::files::each_line;
use crate::sys::progress;

/// A file, and the statements that each of its records goes through as `?1`.
type Replay = (&'static str, &'static [&'static str]);

const ROSTER: &[Replay] = &[
    (
        "registry.ndjson",
        &[
            "INSERT OR REPLACE INTO registry
             SELECT ?1->>'id', ?1->>'worktreePath', ?1->>'sessionId', ?1->>'inboxPath',
                    ?1->>'cursorPath', ?1->>'nudgeCommand', ?1->>'updatedAt',
                    1 + coalesce((SELECT write_seq FROM registry WHERE id = ?1->>'id'), 0)
             WHERE ?1->>'_op' IS NOT 'remove'",
            "DELETE FROM registry WHERE id = ?1->>'id' AND ?1->>'_op' = 'remove'
               AND (?1->'ifUpdatedAt' IS NULL OR updated_at IS ?1->>'ifUpdatedAt')
               AND (?1->'ifSessionId' IS NULL OR session_id IS ?1->>'ifSessionId')
               AND (?1->>'ifWriteSeq' IS NULL OR write_seq = ?1->>'ifWriteSeq')",
        ],
    ),
    (
        "gates.ndjson",
        &["INSERT OR IGNORE INTO gates (workspace_id, gate_name, value, set_at, set_by)
           VALUES (?1->>'workspaceId', ?1->>'name', ?1->>'value', ?1->>'setAt', ?1->>'setBy')"],
    ),
];

const MAIL: &[Replay] = &[
    (
        "messages.ndjson",
        &["INSERT OR IGNORE INTO messages
           VALUES (NULL, ?1->>'workspaceId', coalesce(?1->>'ts', 0), ?1->>'hash', ?1->>'body',
                   ?1->>'sender', ?1->>'recipient', ?1->>'mtype', ?1->>'urgency',
                   ?1->>'isHeartbeat', ?1->>'needsReply', ?1->>'origHash', ?1->>'instanceNonce',
                   ?1->>'seq')"],
    ),
    (
        "cursors.ndjson",
        &["INSERT OR REPLACE INTO cursors
           SELECT ?1->>'workspaceId', coalesce(?1->>'value', 0), ?1->>'updatedAt'
           WHERE ?1->>'workspaceId' IS NOT NULL"],
    ),
    (
        "broadcast_cursors.ndjson",
        &["INSERT OR REPLACE INTO broadcast_cursors
           SELECT ?1->>'workspaceId', coalesce(?1->>'value', 0), ?1->>'updatedAt'
           WHERE ?1->>'workspaceId' IS NOT NULL"],
    ),
    (
        "reader_cursors.ndjson",
        &["INSERT OR IGNORE INTO reader_cursors
           SELECT it.value->>'partition', it.value->>'ns', it.value->>'reader', it.value->>'value',
                  it.value->>'retiredLine', coalesce(it.value->>'updatedAt', 0)
           FROM json_each(coalesce(?1->'txn', json_array(json(?1)))) AS it WHERE it.type = 'object'
           ON CONFLICT DO UPDATE SET value = max(value, excluded.value), updated_at = excluded.updated_at",
           "UPDATE reader_cursors SET retired_line = it.value->>'retiredLine'
           FROM json_each(coalesce(?1->'txn', json_array(json(?1)))) AS it
           WHERE it.type = 'object' AND it.value->'retiredLine' IS NOT NULL
             AND (partition, ns, reader) = (it.value->>'partition', it.value->>'ns', it.value->>'reader')"],
    ),
];

/// Replays the journal in `folder` into a scratch database, as far as `scope` needs.
pub fn load(folder: &Path, scope: Scope) -> Result<Connection> {
    let _task = progress::task("reading the journal store");
    let db = schema::in_memory()?;
    db.execute_batch("BEGIN")?;
    for (file, statements) in ROSTER.iter().chain(if scope == Scope::Mail { MAIL } else { &[] }) {
        each_line(&folder.join(file), |line| {
            // A line that a crash cut short is skipped. No read position counts it.
            if serde_json::from_str::<IgnoredAny>(line).is_ok() {
                for statement in *statements {
                    db.prepare_cached(statement)?.execute([line])?;
                }
            }
            Ok(())
        })?;
    }
    Ok(db)
}
