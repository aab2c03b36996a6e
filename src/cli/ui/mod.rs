//! `ui`: the status, live, with the selected workspace's output, diff and mail.

mod detail;
mod draw;
mod edits;
mod keys;

use std::io::{IsTerminal, stdin, stdout};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;
use ratatui::crossterm::event::{self, Event, KeyEventKind};
use ratatui::widgets::TableState;
use reconcilers::report::table::{Row, Rows, Status};
use reconcilers::resources::agent::AgentStatus;

use detail::{Detail, Tab};
use keys::Prompt;

use super::{Exit, Global, events};
use crate::adapters::site::Site;
use crate::engine::status::Look;
use crate::sys::error::refuse;
use crate::sys::interrupt::{interrupted, stop_on_interrupt};
use crate::sys::redact::redact;

/// How long a wait for a key lasts before it looks for other news.
const GLANCE: Duration = Duration::from_millis(200);
/// How often to refresh while agents run, since neither the end of a turn nor an edit in a worktree
/// causes an event.
const WITH_AGENTS: Duration = Duration::from_secs(3);
const WITHOUT_AGENTS: Duration = Duration::from_secs(60);

struct Screen<'a> {
    global: &'a Global,
    site: Site,
    status: Status,
    list: TableState,
    tab: Tab,
    detail: Detail,
    /// How far the detail is from where it starts.
    scroll: usize,
    prompt: Option<Prompt>,
    /// Why the status is old, if the last look failed.
    outdated: Option<String>,
    /// The result of the last key.
    notice: Option<Result<String, String>>,
}

/// Gives the terminal back, however the `ui` ends.
struct Restore;

impl Drop for Restore {
    fn drop(&mut self) {
        let _ = ratatui::try_restore();
        let _ = ratatui::crossterm::execute!(stdout(), ratatui::crossterm::cursor::Show);
    }
}

pub fn run(global: &Global) -> Result<Exit> {
    if !stdin().is_terminal() || !stdout().is_terminal() {
        return Err(refuse("`ui` needs a terminal", "`hiveform status` prints the same"));
    }
    let site = Site::here()?;
    let sketch = Look::open(&site, global.manifest.as_deref())?.sketch(Rows::Usual);
    let status = sketch.folded(Timestamp::now());
    let updates = follow(global.manifest.clone());
    stop_on_interrupt()?;
    exit_with_the_terminal();
    let _restore = Restore;
    let mut terminal = ratatui::try_init()?;
    let list = TableState::new().with_selected(Some(0));
    let mut screen = Screen {
        global,
        site,
        status,
        list,
        tab: Tab::Output,
        detail: Detail::default(),
        scroll: 0,
        prompt: None,
        outdated: None,
        notice: None,
    };
    let mut has_changed = true;
    while !interrupted() {
        has_changed |= updates.try_iter().last().map(|update| screen.update(update)).is_some();
        if screen.load_detail() || has_changed {
            terminal.draw(|frame| screen.draw(frame))?;
        }
        has_changed = event::poll(GLANCE)?;
        if let Some(Event::Key(key)) = has_changed.then(event::read).transpose()?
            && key.kind == KeyEventKind::Press
            && screen.press(key, &mut terminal).is_break()
        {
            break;
        }
    }
    Ok(Exit::Done)
}

fn look(site: &Site, manifest: Option<&Path>) -> Result<Status> {
    Ok(Look::open(site, manifest)?.status(Rows::Usual).folded(Timestamp::now()))
}

/// The wait for a key reads a closed terminal for ever, and never returns. So another thread ends
/// the process, which has no screen left to restore.
fn exit_with_the_terminal() {
    thread::spawn(|| {
        while stdin().is_terminal() && stdout().is_terminal() {
            thread::sleep(GLANCE);
        }
        std::process::exit(Exit::Done as i32);
    });
}

/// Sends a new status after each event.
fn follow(manifest: Option<PathBuf>) -> Receiver<Result<Status>> {
    let (send, updates) = mpsc::channel();
    thread::spawn(move || {
        let manifest = manifest.as_deref();
        let followed = events::follow(manifest, || {
            let status = Site::here().and_then(|site| look(&site, manifest));
            let has_agents = status
                .iter()
                .flat_map(|it| &it.workspaces)
                .any(|row| matches!(row.agent.state, AgentStatus::Busy | AgentStatus::Limited));
            send.send(status).ok().map(|()| if has_agents { WITH_AGENTS } else { WITHOUT_AGENTS })
        });
        followed.unwrap_or_else(|error| _ = send.send(Err(error)));
    });
    updates
}

impl Screen<'_> {
    fn selected(&self) -> Option<&Row> {
        self.status.workspaces.get(self.list.selected()?)
    }

    /// The selection stays on its workspace when the rows change places.
    fn update(&mut self, update: Result<Status>) {
        match update {
            Ok(status) => {
                let place = self.selected().and_then(|row| {
                    status.workspaces.iter().position(|it| it.branch == row.branch)
                });
                self.list.select(place.or(Some(0)));
                self.status = status;
                self.detail.is_outdated = true;
                self.outdated = None;
            }
            Err(error) => self.outdated = Some(redact(&format!("{error:#}"))),
        }
    }
}
