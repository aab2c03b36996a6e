//! Messages from the app's own queue: reading them out of a batch, and storing each once.

use std::collections::HashSet;
use std::path::Path;

use anyhow::Result;
use jiff::Timestamp;
use reconcilers::names::{WorkspaceId, sha256_hex};
use rusqlite::params;
use serde_json::{Deserializer, Value, json};

use super::wal::append_lines;
use crate::adapters::anti_hall::files::each_line;
use crate::adapters::anti_hall::registry::rows::{self, UNCLAIMED};
use crate::adapters::anti_hall::{Writer, now_ms};
use crate::adapters::project::mesh_id;
use crate::sys::crash_point;
use crate::sys::redact::redact;
use crate::sys::sqlite::begin_writing;

/// One message as the app printed it.
pub struct Native(Value);

/// What one read printed.
pub struct Parsed {
    pub messages: Vec<Native>,
    /// False if part of the output could not be read as messages.
    pub whole: bool,
}

/// Reads the messages out of the output of one read.
pub fn parse(raw: &str) -> Parsed {
    let mut parsed = Parsed { messages: Vec::new(), whole: true };
    for value in Deserializer::from_str(&without_lone_surrogates(raw)).into_iter::<Value>() {
        let value = value.unwrap_or_default();
        let list =
            [&value, &value["messages"], &value["data"]].into_iter().find_map(Value::as_array);
        for item in list.map_or(std::slice::from_ref(&value), Vec::as_slice) {
            match ["message", "fromBranch", "toBranch"].iter().any(|key| item.get(key).is_some()) {
                true => parsed.messages.push(Native(item.clone())),
                false => parsed.whole = false,
            }
        }
    }
    parsed
}

/// Replaces unpaired surrogate escapes. JavaScript writes one when it cuts an emoji in half, and it
/// is not valid Unicode.
fn without_lone_surrogates(json: &str) -> String {
    let unit = |text: &str| u16::from_str_radix(text.strip_prefix("\\u")?.get(..4)?, 16).ok();
    let mut mended = String::new();
    let mut rest = json;
    while let Some(at) = rest.find('\\') {
        mended += &rest[..at];
        rest = &rest[at..];
        let (length, is_lone) = match unit(rest) {
            Some(0xd800..0xdc00) if matches!(unit(&rest[6..]), Some(0xdc00..0xe000)) => (12, false),
            Some(0xd800..0xe000) => (6, true),
            _ => (1 + usize::from(rest.starts_with("\\\\")), false),
        };
        mended += if is_lone { "\\ufffd" } else { &rest[..length] };
        rest = &rest[length..];
    }
    mended + rest
}

fn sorted(value: &Value) -> Value {
    match value {
        Value::Array(items) => items.iter().map(sorted).collect(),
        Value::Object(fields) => {
            let mut fields: Vec<_> = fields.iter().collect();
            fields.sort_by(|(a, _), (b, _)| a.encode_utf16().cmp(b.encode_utf16()));
            fields.into_iter().map(|(key, value)| (key, sorted(value))).collect()
        }
        plain => plain.clone(),
    }
}

impl Native {
    fn text(&self, key: &str) -> Option<String> {
        let value = self.0.get(key).filter(|value| !value.is_null())?;
        Some(value.as_str().map_or_else(|| value.to_string(), str::to_owned))
    }

    fn hash(&self, scope: &WorkspaceId) -> String {
        let keys = ["fromBranch", "toBranch", "message", "status", "createdAt"];
        let mut parts = vec![scope.to_string()];
        parts.extend(keys.map(|key| self.text(key).unwrap_or_default()));
        parts.extend(self.0["createdAt"].is_null().then(|| sorted(&self.0).to_string()));
        format!("native:{}", sha256_hex(parts.join("\0")))
    }

    fn body(&self) -> String {
        redact(&self.text("message").unwrap_or_else(|| sorted(&self.0).to_string()))
    }

    fn sent_at(&self) -> i64 {
        let stated = || Some(self.text("createdAt")?.parse::<Timestamp>().ok()?.as_millisecond());
        self.0["createdAt"].as_i64().or_else(stated).unwrap_or_else(now_ms)
    }
}

impl Writer {
    /// Registers the id if need be, and gives a child that has no inbox file the usual one.
    pub fn ensure_inbox(&self, id: &WorkspaceId, at: &Path, session: Option<String>) -> Result<()> {
        let layout = &self.store.layout;
        let enrolled = self.enrol(id, |descriptor, _| {
            let row = &mut descriptor.registration;
            row.worktree_path.get_or_insert_with(|| at.to_owned());
            row.session_id.take_if(|it| it.starts_with(UNCLAIMED) && session.is_some());
            row.session_id.get_or_insert(session.unwrap_or_else(|| format!("{UNCLAIMED}{id}")));
            if *id != self.store.primary {
                row.inbox_path.get_or_insert_with(|| layout.inbox(id));
                row.cursor_path.get_or_insert_with(|| layout.inbox_cursor(id));
            }
        });
        enrolled.map(drop)
    }

    /// Puts each message in the id's inbox file, if it has one, and in its partition. Returns how
    /// many were new. `sender` says who works on a branch.
    pub fn receive(
        &self,
        (id, worktree): (&WorkspaceId, &Path),
        messages: &[Native],
        sender: impl Fn(&str) -> Option<WorkspaceId>,
    ) -> Result<u64> {
        let _lock = self.lock(id)?;
        self.write(|db| {
            let inbox = rows::get(db, id)?.and_then(|row| row.inbox_path);
            let mut in_inbox = HashSet::new();
            if let Some(inbox) = &inbox {
                each_line(inbox, |line| {
                    let line: Value = serde_json::from_str(line).unwrap_or_default();
                    in_inbox.extend(line["_h"].as_str().map(str::to_owned));
                    Ok(())
                })?;
            }
            let transaction = begin_writing(db)?;
            let mut stored = db.prepare("SELECT 1 FROM messages WHERE hash IN (?, ?)")?;
            let address = mesh_id(worktree);
            let mut lines = String::new();
            let mut imported = 0;
            for message in messages {
                // anti-hall's engine hashes by the worktree's mesh id.
                let own = message.hash(id);
                let engines = message.hash(&address);
                if stored.exists([&own, &engines])? {
                    continue;
                }
                let hash = if in_inbox.contains(&engines) { engines } else { own };
                let from = message.text("fromBranch").and_then(|branch| sender(&branch));
                let from = from.as_ref().map(WorkspaceId::as_str);
                let body = message.body();
                imported += db.execute(
                    "INSERT INTO messages (workspace_id, ts, hash, body, sender)
                     VALUES (?, ?, ?, ?, ?)",
                    params![id.as_str(), message.sent_at(), hash, body, from],
                )? as u64;
                if !in_inbox.contains(&hash) {
                    let Native(it) = message;
                    let line = json!({
                        "_h": hash, "fromBranch": it["fromBranch"], "message": body,
                        "createdAt": it["createdAt"], "status": it["status"], "sender": from,
                    });
                    lines += &format!("{line}\n");
                }
            }
            inbox.map(|inbox| append_lines(&inbox, &lines)).transpose()?;
            crash_point("queue:inbox");
            transaction.commit()?;
            Ok(imported)
        })
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::sample::select;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    const PIECES: &[&str] = &[
        "{\"message\":\"",
        "\"}",
        "[",
        "]",
        ",",
        "\\",
        "\\u",
        "\\ud83d",
        "\\ude00",
        "d8",
        "+",
        "é",
        "😀",
        "{\"data\":",
        "}",
        "null",
        "1e999",
    ];

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn messages_are_read_whatever_follows_them(
            bodies in vec(vec(select(PIECES), 0..6).prop_map(|it| it.concat()), 0..4),
            rest in vec(select(PIECES), 0..16),
        ) {
            let list: Value = bodies.iter().map(|body| json!({"message": body})).collect();
            let parsed = parse(&format!("{list}{}", rest.concat()));
            let found: Vec<_> = parsed.messages.iter().map(Native::body).collect();
            prop_assert!(found.starts_with(&bodies), "{found:?}");
        }
    }

    #[test]
    fn hashes_agree_with_anti_hall() {
        let hash = |raw| parse(raw).messages[0].hash(&"child-1".parse().unwrap());
        let dated = r#"{"fromBranch":"main","toBranch":"fix-cart","message":"hello",
            "status":"unread","createdAt":"2023-11-14T22:13:20.000Z"}"#;
        assert_eq!(
            hash(dated),
            "native:ab215ad81585153877b66aa918a93b6c7cb7b5fc5f4c057f96946cc1c3a05cad"
        );
        assert_eq!(
            hash(r#"{"message":"hi","fromBranch":"main"}"#),
            "native:a6d508af1af3de1049322c1291533ce8ae484818d8bbaa438b77a97506e7d12f"
        );
    }

    #[test]
    fn every_known_envelope_is_read_and_the_rest_is_noticed() {
        for (raw, bodies, whole) in [
            (r#"[{"message":"a"}] {"data":[{"message":"b"}]} {"message":"c"}"#, "a b c", true),
            (r#"{"messages":[]}"#, "", true),
            (r#"{"message":"\ud83d \ud83d\ude00 \\ud83d"}"#, "\u{fffd} \u{1f600} \\ud83d", true),
            (r#"{"message":"a"} [{"message":"cut \"#, "a", false),
            (r#"[{"message":"a"}, 7]"#, "a", false),
            (r#"{"success":false}"#, "", false),
        ] {
            let parsed = parse(raw);
            let found: Vec<_> = parsed.messages.iter().map(Native::body).collect();
            assert_eq!((found.join(" ").as_str(), parsed.whole), (bodies, whole), "{raw}");
        }
    }
}
