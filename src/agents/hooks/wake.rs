//! `hiveform wake-hook`. Claude Code runs it in the background when a turn ends, and begins a new
//! turn with what it has printed if it exits with 2.

use std::os::unix::process::parent_id;
use std::time::Duration;
use std::{process, thread};

use anyhow::Result;
use reconcilers::manifest::Rule;
use reconcilers::text::count;

use super::protocol::Event;
use super::session::{Role, Session};
use crate::adapters::anti_hall::summary::view;
use crate::adapters::anti_hall::switches;
use crate::agents::mesh::wake::read_command;
use crate::engine::agent::IS_MANAGED;
use crate::sys::env::variable;
use crate::sys::files::{Durability, modified, read_json, read_text, write_atomic};
use crate::sys::remove;

const GLANCE: Duration = Duration::from_millis(200);

/// Waits for a reason to wake the session, and gives the text. None if it is no longer needed.
pub fn wait(project: &str) -> Result<Option<String>> {
    let event = Event::read(Some(project))?;
    // A session with no terminal would wait for this hook before it exits.
    let is_headless = variable("CLAUDE_CODE_ENTRYPOINT").is_some_and(|it| it.starts_with("sdk"));
    let Some(session) =
        Session::of(&event)?.filter(|it| it.is_active && !is_headless && event.agent_id.is_none())
    else {
        return Ok(None);
    };
    let (Some(site), Some(id)) = (&session.site, session.id()) else { return Ok(None) };
    // The plan decides when to wake an agent that hiveform runs.
    let heeds_mail = variable(IS_MANAGED).is_none();
    if heeds_mail
        && (switches::hooks_are_off()
            || !session.obeys(Rule::WakePath)
            || !super::turn::has_seat(&event, &session)?)
    {
        return Ok(None);
    }
    let text = site.state.wake_file(&id);
    let waiter = text.with_extension("waiter");
    let told = text.with_extension("told");
    let own = process::id();
    let parent = parent_id();
    let mut summarised = None;
    // The end of each turn starts another waiter. Writing this file tells the earlier one to exit.
    write_atomic(&waiter, own.to_string(), Durability::Unsynced)?;
    while parent_id() == parent && read_json(&waiter)? == Some(own) {
        if let Some(news) = read_text(&text)? {
            return remove::file(&text).map(|()| Some(news));
        }
        let written = modified(&site.store.summary_file())?;
        if heeds_mail && std::mem::replace(&mut summarised, written) != written {
            let own = view::read(&site.store)?
                .and_then(|mut summary| summary.workspaces.remove(&id))
                .unwrap_or_default();
            if own.unread > 0 && Some(own.total) != read_json(&told)? {
                write_atomic(&told, own.total.to_string(), Durability::Unsynced)?;
                let read = read_command(session.role() == Role::Child);
                return Ok(Some(format!(
                    "hiveform: {}. Run {read}, then the ack command that it prints.",
                    count(own.unread, "unread message")
                )));
            }
        }
        thread::sleep(GLANCE);
    }
    Ok(None)
}
