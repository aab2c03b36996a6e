//! OpenCode.

use std::path::PathBuf;

use reconcilers::facts::HostAbilities;
use reconcilers::manifest::Host;

use super::{Dialect, Meter, variable_of};
use crate::adapters::env_file::Variables;
use crate::adapters::hosts::driver::{Start, Traces, runs};
use crate::adapters::hosts::words::Words;
use crate::adapters::state::Cursors;
use crate::sys::sqlite;

const PERMISSION: &str = "OPENCODE_PERMISSION";

pub struct OpenCode;

impl Dialect for OpenCode {
    fn abilities(&self) -> &'static HostAbilities {
        &HostAbilities {
            name: "opencode",
            host: Host::Acp,
            converses: true,
            has_sandbox: false,
            reviews_hooks: None,
            login: "log in with `opencode auth login`",
        }
    }

    /// With `run`, it is a program like any other.
    fn recognises(&self, words: &[String]) -> bool {
        runs(words, "opencode") && !words.iter().any(|word| word == "run" || word == "--prompt")
    }

    fn traces(&self) -> &'static Traces {
        &Traces {
            session_variables: &["OPENCODE"],
            folder_variables: &["OPENCODE_CONFIG", "OPENCODE_CONFIG_DIR", "XDG_DATA_HOME"],
            settings: &["opencode.json", "opencode.jsonc"],
            local_files: &[],
        }
    }

    fn prepare(&self, start: &Start, words: &mut Words) -> Variables {
        words.add_unless(&["acp"], &["acp"]);
        // Only its log tells that it is waiting for a limit to end.
        words.add_unless(
            &["--print-logs", "--log-level"],
            &["--print-logs", "--log-level", "ERROR"],
        );
        // Left alone, it asks about nothing.
        let asks = start.permissions.is_some() && variable_of(start, PERMISSION).is_none();
        Vec::from_iter(
            asks.then(|| (PERMISSION.into(), r#"{"bash": "ask", "edit": "ask"}"#.into())),
        )
    }

    fn meter(&self, start: &Start) -> Option<Box<dyn Meter>> {
        let data = variable_of(start, "XDG_DATA_HOME").map(PathBuf::from);
        let data = data.unwrap_or_else(|| start.site.home.join(".local/share"));
        Some(Box::new(Database(data.join("opencode/opencode.db"))))
    }

    fn forgets_failed_turns(&self) -> bool {
        false
    }

    fn retried_error<'a>(&self, text: &'a str) -> Option<&'a str> {
        let is_of_the_turn =
            text.contains(r#"message="stream error""#) && !text.contains("small=true");
        text.split_once("error.error=").filter(|_| is_of_the_turn).map(|(_, error)| error)
    }
}

/// Its database. The protocol has the tokens of only the last request of a turn.
struct Database(PathBuf);

impl Meter for Database {
    fn read_on(&mut self, conversation: &str, cursors: &mut Cursors) -> Option<u64> {
        let sql = "WITH RECURSIVE own (id) AS (
                     SELECT ? UNION SELECT session.id FROM session JOIN own ON parent_id = own.id)
                   SELECT sum(tokens_input + tokens_output + tokens_reasoning + tokens_cache_write)
                   FROM session WHERE id IN own";
        let db = sqlite::open_read_only(&self.0).ok()?;
        let total =
            db.query_row(sql, [conversation], |row| row.get::<_, i64>(0)).ok()?.unsigned_abs();
        let counted = cursors.insert(conversation.into(), total).unwrap_or(0);
        Some(total.saturating_sub(counted))
    }

    fn last_status(&self, conversation: &str) -> Option<i32> {
        let sql = "SELECT data ->> '$.error.data.statusCode' FROM message WHERE session_id = ?
                   ORDER BY time_created DESC LIMIT 1";
        let db = sqlite::open_read_only(&self.0).ok()?;
        db.query_row(sql, [conversation], |row| row.get(0)).ok()
    }
}
